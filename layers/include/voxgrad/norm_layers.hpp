// Each norm but LayerNorm can apply a ReLU or a leaky ReLU in the same pass: InstanceNorm3d(16, {.activation =
// Activation::relu()}).
#pragma once
#include <cstdint>
#include <string>
#include <voxgrad/arguments.hpp>
#include <voxgrad/module.hpp>
#include <voxgrad/normalization.hpp>

namespace voxgrad {

/// What the norms share: a weight of ones and a bias of zeros, both (C), and both undefined unless `affine`.
class NormNd : public Module {
 public:
  Tensor& weight;
  Tensor& bias;

  Tensor forward(const Tensor& x) override { return normalize(x, spec_.options); }
  std::string extra_repr() const override;

 protected:
  struct Spec {
    const char* name;
    std::int64_t channels;
    std::int64_t spatial_axes;  ///< 2 or 3; -1 for any number
    bool affine;
    NormOptions options;
  };
  NormNd(const Spec& spec, const LayerOptions& layer);

  const Spec& spec() const { return spec_; }
  void check_input(const Tensor& x) const;

 private:
  friend struct Fusion;

  /// `forward`, with other options than the layer's own. It is instance norm unless it is overridden.
  virtual Tensor normalize(const Tensor& x, const NormOptions& options);
  static const Spec& checked(const Spec& spec, const LayerOptions& layer);

  Spec spec_;
};

struct InstanceNormOptions {
  double eps = 1e-5;
  bool affine = false;
  Activation activation = {};
};

/// `instance_norm` of volumes (N, C, D, H, W).
class InstanceNorm3d : public NormNd {
 public:
  explicit InstanceNorm3d(std::int64_t num_features, const InstanceNormOptions& options = {},
                          const LayerOptions& layer = {});
};

/// `instance_norm` of images (N, C, H, W).
class InstanceNorm2d : public NormNd {
 public:
  explicit InstanceNorm2d(std::int64_t num_features, const InstanceNormOptions& options = {},
                          const LayerOptions& layer = {});
};

struct GroupNormOptions {
  double eps = 1e-5;
  bool affine = true;
  Activation activation = {};
};

/// `group_norm` of (N, C, ...).
class GroupNorm : public NormNd {
 public:
  GroupNorm(std::int64_t num_groups, std::int64_t num_channels, const GroupNormOptions& options = {},
            const LayerOptions& layer = {});
  std::string extra_repr() const override;

 private:
  Tensor normalize(const Tensor& x, const NormOptions& options) override;

  std::int64_t num_groups_;
};

struct BatchNormOptions {
  double eps = 1e-5;
  double momentum = 0.1;
  bool affine = true;
  bool track_running_stats = true;  ///< false keeps no buffers, and uses the batch's statistics in `eval()` too
  Activation activation = {};
};

/// `batch_norm`. In training mode it uses the batch's statistics and updates the running ones, which `eval()` uses.
class BatchNormNd : public NormNd {
 public:
  std::string extra_repr() const override;

  Tensor& running_mean;
  Tensor& running_var;
  Tensor& num_batches_tracked;

 protected:
  BatchNormNd(const char* name, std::int64_t num_features, std::int64_t spatial_axes, const BatchNormOptions& options,
              const LayerOptions& layer);

 private:
  Tensor normalize(const Tensor& x, const NormOptions& options) override;

  double momentum_;
};

/// For volumes (N, C, D, H, W).
class BatchNorm3d : public BatchNormNd {
 public:
  explicit BatchNorm3d(std::int64_t num_features, const BatchNormOptions& options = {}, const LayerOptions& layer = {})
      : BatchNormNd("BatchNorm3d", num_features, 3, options, layer) {}
};

/// For images (N, C, H, W).
class BatchNorm2d : public BatchNormNd {
 public:
  explicit BatchNorm2d(std::int64_t num_features, const BatchNormOptions& options = {}, const LayerOptions& layer = {})
      : BatchNormNd("BatchNorm2d", num_features, 2, options, layer) {}
};

/// For features (N, C) or (N, C, ...).
class BatchNorm1d : public BatchNormNd {
 public:
  explicit BatchNorm1d(std::int64_t num_features, const BatchNormOptions& options = {}, const LayerOptions& layer = {})
      : BatchNormNd("BatchNorm1d", num_features, -1, options, layer) {}
};

struct LayerNormOptions {
  double eps = 1e-5;
  bool elementwise_affine = true;
};

/// `layer_norm` over the last axes: `LayerNorm(64)` or `LayerNorm({8, 8, 8})`.
class LayerNorm : public Module {
 public:
  explicit LayerNorm(const OneOrMany<std::int64_t>& normalized_shape, const LayerNormOptions& options = {},
                     const LayerOptions& layer = {});
  Tensor forward(const Tensor& x) override;
  std::string extra_repr() const override;

  Tensor& weight;  ///< ones at first; undefined unless `elementwise_affine`
  Tensor& bias;    ///< zeros at first

 private:
  Shape shape_;
  double eps_;
};

}  // namespace voxgrad

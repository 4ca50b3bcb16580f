// Layers that call one op with settings fixed when they are made. See the op of the same name for what each means.
#pragma once
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <voxgrad/interpolate.hpp>
#include <voxgrad/module.hpp>
#include <voxgrad/planar.hpp>
#include <voxgrad/pooling.hpp>

namespace voxgrad {

/// Any function of one tensor as a layer without parameters: `Lambda([](const Tensor& x) { return x * x; })`.
class Lambda : public Module {
 public:
  using Function = std::function<Tensor(const Tensor& x)>;
  /// `settings` is what printing shows.
  explicit Lambda(Function function, std::string settings = {});

  Tensor forward(const Tensor& x) override { return function_(x); }
  std::string extra_repr() const override { return settings_; }

 private:
  Function function_;
  std::string settings_;
};

// ---- Activations

struct ReLU : Lambda {
  ReLU();
};
struct LeakyReLU : Lambda {
  explicit LeakyReLU(double negative_slope = 0.01);
  double negative_slope() const { return negative_slope_; }

 private:
  double negative_slope_;
};
struct ELU : Lambda {
  explicit ELU(double alpha = 1);
};
struct GELU : Lambda {
  GELU();
};
struct SiLU : Lambda {
  SiLU();
};
struct Sigmoid : Lambda {
  Sigmoid();
};
struct Tanh : Lambda {
  Tanh();
};
struct Softmax : Lambda {
  explicit Softmax(std::int64_t axis);
};
struct LogSoftmax : Lambda {
  explicit LogSoftmax(std::int64_t axis);
};

/// `prelu` with one learned slope, or one for each channel, all `init` at first.
class PReLU : public Module {
 public:
  explicit PReLU(std::int64_t num_parameters = 1, double init = 0.25, const LayerOptions& layer = {});
  Tensor forward(const Tensor& x) override;
  std::string extra_repr() const override;

  Tensor& weight;
};

// ---- Pooling

struct MaxPool3d : Lambda {
  explicit MaxPool3d(Int3 kernel_size, const MaxPoolOptions& options = {});
};
struct AvgPool3d : Lambda {
  explicit AvgPool3d(Int3 kernel_size, const AvgPoolOptions& options = {});
};
struct AdaptiveAvgPool3d : Lambda {
  explicit AdaptiveAvgPool3d(Int3 output_size);
};
struct AdaptiveMaxPool3d : Lambda {
  explicit AdaptiveMaxPool3d(Int3 output_size);
};
struct MaxPool2d : Lambda {
  explicit MaxPool2d(Int2 kernel_size, const MaxPool2dOptions& options = {});
};
struct AvgPool2d : Lambda {
  explicit AvgPool2d(Int2 kernel_size, const AvgPool2dOptions& options = {});
};
struct AdaptiveAvgPool2d : Lambda {
  explicit AdaptiveAvgPool2d(Int2 output_size);
};
struct AdaptiveMaxPool2d : Lambda {
  explicit AdaptiveMaxPool2d(Int2 output_size);
};

// ---- Changing the shape

/// `interpolate`
struct Upsample : Lambda {
  explicit Upsample(const InterpolateOptions& options);
};
/// `flatten`, but by default it keeps the batch axis.
struct Flatten : Lambda {
  explicit Flatten(std::int64_t start_axis = 1, std::int64_t end_axis = -1);
};
/// Splits one axis into several of these sizes, one of which may be -1.
struct Unflatten : Lambda {
  Unflatten(std::int64_t axis, const Shape& sizes);
};

// ---- Dropout: active in training mode alone, and drawn from the calling thread's default generator

class Dropout : public Module {
 public:
  explicit Dropout(double p = 0.5);
  Tensor forward(const Tensor& x) override;
  std::string extra_repr() const override;

  double p() const { return p_; }

 private:
  double p_;
};

struct Dropout3d : Dropout {
  using Dropout::Dropout;
  Tensor forward(const Tensor& x) override;
};
struct Dropout2d : Dropout {
  using Dropout::Dropout;
  Tensor forward(const Tensor& x) override;
};

}  // namespace voxgrad

#pragma once
#include <optional>
#include <voxgrad/dtype.hpp>

namespace voxgrad {

/// While this lives, convolutions and matrix products on this thread give their results in a half-precision dtype, and
/// so the activations after them take half the memory. Parameters, their gradients and losses stay float32.
/// Float16 has a narrow range, and needs a `GradScaler`. Float64 tensors are left as they are.
class Autocast {
 public:
  /// With `enabled = false` it turns an outer Autocast off.
  [[nodiscard]] explicit Autocast(DType dtype = DType::BFloat16, bool enabled = true);
  ~Autocast();
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;

  /// The dtype that is in force on this thread, if any.
  static std::optional<DType> current();

 private:
  std::optional<DType> outer_;
};

}  // namespace voxgrad

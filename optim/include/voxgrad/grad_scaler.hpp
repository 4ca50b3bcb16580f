#pragma once
#include <cstdint>
#include <map>
#include <voxgrad/optimizer.hpp>

namespace voxgrad {

struct GradScalerOptions {
  double init_scale = 65536;
  double growth_factor = 2;
  double backoff_factor = 0.5;
  std::int64_t growth_interval = 2000;  ///< steps without an overflow after which the scale grows
  bool enabled = true;                  ///< false scales nothing and skips no step
};

/// Keeps small gradients from rounding to zero in float16. The loss is multiplied by a large number before backward,
/// and the gradients are divided by it afterwards. A step whose gradients overflow is skipped, and the number shrinks.
///
///   tape.backward(scaler.scale(loss));
///   scaler.step(optimizer);
///   scaler.update();
class GradScaler {
 public:
  explicit GradScaler(const GradScalerOptions& options = {});

  Tensor scale(const Tensor& loss) const;
  /// Divides the optimizer's gradients by the scale now, so that they can be clipped. `step` then does not do it again.
  void unscale_(Optimizer& optimizer);
  /// Steps the optimizer, unless a gradient is NaN or infinite. Returns whether it did.
  bool step(Optimizer& optimizer);
  /// Chooses the scale for the next step. Call it once, after all optimizers have stepped.
  void update();

  double get_scale() const { return options_.enabled ? scale_ : 1; }

  StateDict state_dict() const;
  void load_state_dict(const StateDict& state);

 private:
  struct Progress {
    bool is_finite = true;
    bool has_stepped = false;
  };

  GradScalerOptions options_;
  double scale_;
  std::int64_t good_steps_ = 0;
  std::map<const Optimizer*, Progress> unscaled_;  // since the last update
};

}  // namespace voxgrad

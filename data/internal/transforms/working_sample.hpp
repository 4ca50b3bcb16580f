#pragma once
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <voxgrad/transform.hpp>

#include "fail.hpp"
#include "voxels/label_index.hpp"
#include "voxels/warp.hpp"

namespace voxgrad::detail {

/// The kinds of target that lie on the image's grid. See `Sample::labels`.
inline bool is_on_grid(const Tensor& labels) { return labels.defined() && labels.dim() >= 3; }
inline bool is_mask(const Tensor& labels) { return is_on_grid(labels) && !is_floating_point(labels.dtype()); }

/// The target after its image has changed its grid: by `change_mask` if it is a mask, and by `change_image`, which
/// takes (C, D, H, W), if it is a volume of floats. Any other target stays.
Tensor move_target(const Tensor& labels, const std::function<Tensor(const Tensor&)>& change_mask,
                   const std::function<Tensor(const Tensor&)>& change_image);

/// A sample on its way through a transform. It saves work in two ways.
///
/// A spatial step only adds to a pending `Warp`, which is carried out when a later step needs voxels, or at the end. So
/// a crop, a rotation and an elastic deformation cost one interpolation, of just the patch.
///
/// The sample that it starts from is borrowed, often from a cache, and is copied only if a step changes it in place.
class WorkingSample {
 public:
  /// Checks the sample, and converts it to the usual shapes and dtypes. `index`, if given, is that of its labels.
  explicit WorkingSample(const Sample& sample, const data::LabelIndex* index = nullptr);

  /// Runs every step, and returns a sample that owns its voxels.
  Sample run(const Transform& transform, Generator& generator);

  // ---- These describe or change the sample as it will be after the pending warp. They touch no voxel.

  Int3 size() const { return warp_.size; }
  const VolumeGeometry& geometry() const { return sample_.geometry; }
  /// Voxel (d, h, w) of the new grid is to show the position `to_current` * (d, h, w, 1) of the current one.
  void remap(Int3 new_size, const Affine& to_current);
  /// Makes the box the new grid. Where it reaches past the current one, it holds zeros.
  void take_box(const data::Box& box);
  /// Each voxel is to show the position that lies at this displacement from it. See `WarpStage`.
  void displace(Tensor displacement, double step);
  /// A merged warp has only one pair of modes. The last step that sets them decides, unless it only suggests them.
  void set_modes(GridSamplePadMode padding_mode, LabelMode label_mode);
  void suggest_modes(GridSamplePadMode padding_mode, LabelMode label_mode);

  // ---- These carry out the pending warp first.

  /// The voxels, which must not be changed.
  const Sample& view();
  const data::LabelIndex& label_index();
  /// The image, to be changed in place.
  Tensor& own_image();
  /// The whole sample, to be changed in place.
  Sample& own_sample();
  /// Puts another sample in its place, and checks that as the constructor does.
  void replace(const Sample& sample);

 private:
  void adopt(const Sample& sample);
  void carry_out();

  Sample sample_;
  data::Warp warp_;
  bool has_modes_ = false;
  bool owns_image_ = false;
  bool owns_labels_ = false;
  std::optional<data::LabelIndex> index_;
};

using StepFunction = std::function<void(WorkingSample&, Generator&)>;

/// A step that draws no random numbers. A disk cache knows it by its `identity`, so that must hold every setting.
TransformStep fixed_step(std::string identity, std::function<void(WorkingSample&)> run);

/// The text of one setting: a number, an enumerator, a triple, an optional one of those, or a list.
template <class T>
std::string setting_text(const T& value) {
  if constexpr (requires { value.has_value(); }) {
    return value ? setting_text(*value) : "none";
  } else if constexpr (requires { value.d; }) {
    return fmt::format("({} {} {})", value.d, value.h, value.w);
  } else if constexpr (requires { value.begin(); }) {
    std::string items;
    for (const auto& item : value) items += setting_text(item) + ' ';
    return '[' + items + ']';
  } else {
    return fmt::format("{}", static_cast<double>(value));
  }
}

/// An identity for `fixed_step`, such as "Spacing (1 1 2) 1 0".
template <class... Settings>
std::string identify(std::string name, const Settings&... settings) {
  ((name += ' ' + setting_text(settings)), ...);
  return name;
}

/// How many random steps this thread has run on its `default_generator()`. A cache must not keep what those made.
std::int64_t random_steps_run();

/// A step that is taken with the probability `prob`. `name` starts the message if that is no probability.
TransformStep random_step(std::string_view name, double prob, StepFunction run);

/// Throws "NAME: expected WHAT" unless the condition holds. Write it so that NaN fails it.
void require(bool condition, std::string_view name, std::string_view what);
/// Requires that each of the three is 1 or more.
void require_size(std::string_view name, Int3 size);
/// Requires that both ends are finite, and that `least` <= low <= high.
void require_interval(std::string_view name, std::string_view option, Interval interval, double least);

}  // namespace voxgrad::detail

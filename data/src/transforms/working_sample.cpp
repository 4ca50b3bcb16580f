#include <algorithm>
#include <cmath>
#include <utility>
#include <voxgrad/tape.hpp>

#include "checks.hpp"
#include "transforms/working_sample.hpp"
#include "voxels/affine.hpp"

namespace voxgrad::detail {

using namespace data;

namespace {

Tensor as_image(const Tensor& image) {
  check_defined("a sample", "image", image);
  if ((image.dim() != 3 && image.dim() != 4) || image.numel() == 0) {
    fail("a sample's image must be (C, D, H, W) or (D, H, W), and not empty, but is {}", to_string(image.shape()));
  }
  const Tensor values = image.detach().to(DType::Float32).contiguous();
  return values.dim() == 3 ? values.unsqueeze(0) : values;
}

Tensor as_labels(const Tensor& labels, Int3 size) {
  if (!labels.defined()) return {};
  const bool is_float = is_floating_point(labels.dtype());
  const Tensor values = labels.detach().to(is_float ? DType::Float32 : DType::Int32).contiguous();
  const bool has_channels = values.dim() == 4 && (is_float || values.size(0) == 1);
  const bool fits_grid = (values.dim() == 3 || has_channels) && spatial_size(values.shape()) == size;
  if (values.numel() == 0 || (values.dim() > 1 && !fits_grid)) {
    fail(
        "a sample's labels must be {}, as its image is, or be one number or a vector, but are {} {}; only floats may "
        "have channels",
        to_string(size), to_string(labels.dtype()), to_string(labels.shape()));
  }
  return has_channels && !is_float ? values.squeeze(0) : values;
}

thread_local std::int64_t random_step_count = 0;

}  // namespace

Tensor move_target(const Tensor& labels, const std::function<Tensor(const Tensor&)>& change_mask,
                   const std::function<Tensor(const Tensor&)>& change_image) {
  if (!is_on_grid(labels)) return labels;
  if (is_mask(labels)) return change_mask(labels);
  return labels.dim() == 4 ? change_image(labels) : change_image(labels.unsqueeze(0)).squeeze(0);
}

WorkingSample::WorkingSample(const Sample& sample, const LabelIndex* index) {
  adopt(sample);
  if (!sample_.original) sample_.original = {size(), sample_.geometry};
  if (index != nullptr) index_ = *index;
}

void WorkingSample::adopt(const Sample& sample) {
  Sample checked = sample;
  checked.image = as_image(sample.image);
  checked.labels = as_labels(sample.labels, spatial_size(checked.image.shape()));
  sample_ = std::move(checked);
  warp_ = {.size = spatial_size(sample_.image.shape())};
  has_modes_ = owns_image_ = owns_labels_ = false;
  index_.reset();
}

void WorkingSample::replace(const Sample& sample) {
  const Sample before = {.geometry = sample_.geometry, .name = sample_.name, .original = sample_.original};
  const Int3 size_before = size();
  adopt(sample);
  if (sample_.name.empty()) sample_.name = before.name;
  if (!sample_.original) sample_.original = before.original;
  // A function that changes the size and not the geometry has left no way to tell where the voxels came from.
  const bool is_lost = size() != size_before && sample_.geometry.affine() == before.geometry.affine();
  if (sample_.original && is_lost) sample_.original->is_reachable = false;
}

Sample WorkingSample::run(const Transform& transform, Generator& generator) {
  const NoGrad no_grad;
  for (const TransformStep& step : transform.steps()) {
    if (step.is_random && &generator == &default_generator()) ++random_step_count;
    step.run(*this, generator);
  }
  return own_sample();
}

void WorkingSample::remap(Int3 new_size, const Affine& to_current) {
  if (new_size == size() && to_current == identity_affine) return;
  const Affine to_world = reverse_inputs(multiply(reverse_inputs(sample_.geometry.affine()), to_current));
  sample_.geometry = VolumeGeometry::from_affine(to_world);
  if (warp_.stages.empty() || warp_.stages.front().displacement.defined()) warp_.stages.emplace(warp_.stages.begin());
  warp_.stages.front().matrix = multiply(warp_.stages.front().matrix, to_current);
  warp_.size = new_size;
}

void WorkingSample::take_box(const Box& box) {
  bool overhangs = false;
  for (int axis = 0; axis < 3; ++axis) overhangs |= box.begin[axis] < 0 || box.end[axis] > size()[axis];
  if (overhangs) warp_.stages.insert(warp_.stages.begin(), {.bounds = size()});
  remap(box.size(), translation({1.0 * box.begin.d, 1.0 * box.begin.h, 1.0 * box.begin.w}));
}

void WorkingSample::displace(Tensor displacement, double step) {
  if (warp_.stages.empty() || warp_.stages.front().displacement.defined()) warp_.stages.emplace(warp_.stages.begin());
  warp_.stages.front().displacement = std::move(displacement);
  warp_.stages.front().displacement_step = step;
  if (sample_.original) sample_.original->is_reachable = false;
}

void WorkingSample::set_modes(GridSamplePadMode padding_mode, LabelMode label_mode) {
  warp_.padding_mode = padding_mode;
  warp_.label_mode = label_mode;
  has_modes_ = true;
}

void WorkingSample::suggest_modes(GridSamplePadMode padding_mode, LabelMode label_mode) {
  if (!has_modes_) set_modes(padding_mode, label_mode);
}

void WorkingSample::carry_out() {
  if (!warp_.stages.empty()) {
    // A mask shares the image's pass over the positions.
    const Voxels warped = apply_warp({sample_.image, is_mask(sample_.labels) ? sample_.labels : Tensor()}, warp_);
    sample_.image = warped.image;
    sample_.labels = move_target(
        sample_.labels, [&](const Tensor&) { return warped.labels; },
        [&](const Tensor& volume) { return apply_warp({.image = volume}, warp_).image; });
    owns_image_ = true;
    owns_labels_ |= is_on_grid(sample_.labels);
    index_.reset();
  }
  warp_ = {.size = size()};
  has_modes_ = false;
}

const Sample& WorkingSample::view() {
  carry_out();
  return sample_;
}

const LabelIndex& WorkingSample::label_index() {
  carry_out();
  if (!index_) index_ = index_labels(sample_.labels);
  return *index_;
}

Tensor& WorkingSample::own_image() {
  carry_out();
  if (!std::exchange(owns_image_, true)) sample_.image = sample_.image.clone();
  return sample_.image;
}

Sample& WorkingSample::own_sample() {
  own_image();
  if (!std::exchange(owns_labels_, true) && sample_.labels.defined()) sample_.labels = sample_.labels.clone();
  index_.reset();
  return sample_;
}

TransformStep fixed_step(std::string identity, std::function<void(WorkingSample&)> run) {
  return {[run = std::move(run)](WorkingSample& work, Generator& /*generator*/) { run(work); }, /*is_random=*/false,
          std::move(identity)};
}

std::int64_t random_steps_run() { return random_step_count; }

TransformStep random_step(std::string_view name, double prob, StepFunction run) {
  require(prob >= 0 && prob <= 1, name, fmt::format("a prob from 0 to 1, but got {}", prob));
  const auto maybe = [prob, run = std::move(run)](WorkingSample& work, Generator& generator) {
    if (generator.uniform() < prob) run(work, generator);
  };
  return {maybe, /*is_random=*/true};
}

void require(bool condition, std::string_view name, std::string_view what) {
  if (!condition) fail("{}: expected {}", name, what);
}

void require_size(std::string_view name, Int3 size) {
  require(std::min({size.d, size.h, size.w}) >= 1, name, "sizes of 1 or more, but got " + to_string(size));
}

void require_interval(std::string_view name, std::string_view option, Interval interval, double least) {
  require(least <= interval.low && interval.low <= interval.high && std::isfinite(interval.high - interval.low), name,
          fmt::format("{} to be finite, with {} <= low <= high, but got {} and {}", option, least, interval.low,
                      interval.high));
}

}  // namespace voxgrad::detail

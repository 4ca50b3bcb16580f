#include <cmath>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/tape.hpp>
#include <voxgrad/transform.hpp>

#include "checks.hpp"
#include "transforms/working_sample.hpp"
#include "voxels/affine.hpp"

namespace voxgrad {

using namespace data;

Transform::Transform(const std::vector<Transform>& transforms) {
  for (const Transform& transform : transforms) {
    steps_.insert(steps_.end(), transform.steps_.begin(), transform.steps_.end());
  }
}

detail::TransformStep Transform::from_function(std::function<Sample(Sample, Generator&)> function, bool is_random) {
  const auto run = [function = std::move(function)](detail::WorkingSample& work, Generator& generator) {
    work.replace(function(work.own_sample(), generator));
  };
  return {run, is_random};
}

Sample Transform::operator()(const Sample& sample, Generator& generator) const {
  return detail::WorkingSample(sample).run(*this, generator);
}

LabeledBatch collate(const std::vector<Sample>& samples) {
  if (samples.empty()) fail("collate: expected at least one sample");
  const Sample& first = samples.front();
  std::vector<Tensor> images;
  std::vector<Tensor> labels;
  std::vector<std::string> names;
  for (const Sample& sample : samples) {
    check_defined("collate", "image", sample.image);
    if (sample.image.shape() != first.image.shape()) {
      fail("collate: the samples of a batch must have one shape, but \"{}\" is {} and \"{}\" is {}; crop or pad them",
           first.name, to_string(first.image.shape()), sample.name, to_string(sample.image.shape()));
    }
    if (sample.labels.defined() != first.labels.defined()) {
      fail(R"(collate: only one of "{}" and "{}" has labels)", first.name, sample.name);
    }
    if (sample.labels.defined() &&
        (sample.labels.shape() != first.labels.shape() ||
         is_floating_point(sample.labels.dtype()) != is_floating_point(first.labels.dtype()))) {
      fail(
          R"(collate: the labels of a batch must be of one kind, but those of "{}" are {} {} and those of "{}" are {} {})",
          first.name, to_string(first.labels.dtype()), to_string(first.labels.shape()), sample.name,
          to_string(sample.labels.dtype()), to_string(sample.labels.shape()));
    }
    names.push_back(sample.name);
    images.push_back(sample.image);
    if (sample.labels.defined()) labels.push_back(sample.labels);
  }
  return {.images = stack(images).contiguous(),
          .labels = labels.empty() ? Tensor() : stack(labels).contiguous(),
          .names = std::move(names)};
}

Volume to_original_grid(const Tensor& prediction, const Sample& sample) {
  constexpr std::string_view op = "to_original_grid";
  check_defined(op, "prediction", prediction);
  check_defined(op, "the sample's image", sample.image);
  if (sample.image.dim() < 3 || (prediction.dim() != 3 && prediction.dim() != 4) ||
      spatial_size(prediction.shape()) != spatial_size(sample.image.shape())) {
    fail("{}: expected a prediction (C, D, H, W) or (D, H, W) of the size of the sample's image, {}, but got {}", op,
         to_string(sample.image.shape()), to_string(prediction.shape()));
  }
  const Int3 size = spatial_size(prediction.shape());
  const OriginalGrid original = sample.original.value_or(OriginalGrid{size, sample.geometry});
  if (!original.is_reachable) {
    fail(
        "{}: \"{}\" cannot be taken back, because it was deformed, or resized by a function that did not update its "
        "geometry",
        op, sample.name);
  }

  // Both grids know their place in the world, so the way from one to the other needs no record of the transforms.
  const Affine matrix =
      multiply(invert(reverse_inputs(sample.geometry.affine())), reverse_inputs(original.geometry.affine()));
  WarpStage stage = {.matrix = without_rounding_noise(matrix), .bounds = size};
  // A voxel of the scan gets a value if any part of it, and not only its centre, lies in the sample.
  for (int axis = 0; axis < 3; ++axis) {
    stage.slack[axis] = 0.499 * (std::abs(matrix[axis][0]) + std::abs(matrix[axis][1]) + std::abs(matrix[axis][2]));
  }
  const Warp warp = {original.size, {stage}, GridSamplePadMode::Border};
  const NoGrad no_grad;
  const Tensor channels = prediction.dim() == 3 ? prediction.unsqueeze(0) : prediction;
  if (is_floating_point(prediction.dtype())) {
    return {apply_warp({.image = channels.to(DType::Float32).contiguous()}, warp).image.to(prediction.dtype()),
            original.geometry};
  }
  std::vector<Tensor> masks(channels.size(0));
  for (std::int64_t c = 0; c < channels.size(0); ++c) {
    masks[c] = apply_warp({.labels = channels.select(0, c).to(DType::Int32).contiguous()}, warp).labels;
  }
  return {stack(masks).to(prediction.dtype()), original.geometry};
}

}  // namespace voxgrad

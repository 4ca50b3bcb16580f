// A transform changes a sample's image and labels together. Transforms have MONAI's names, and compose:
//
//   const vg::Compose augment{vg::RandSpatialCrop(32), vg::RandFlip({.prob = 0.5}), vg::RandGaussianNoise()};
//   const vg::Sample patch = augment(sample);
//
// Sizes, lengths and axes are in the order of the tensor's own axes, D, H and W.
#pragma once
#include <concepts>
#include <functional>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>
#include <voxgrad/random.hpp>
#include <voxgrad/sample.hpp>

namespace voxgrad {

/// A real number for each of depth, height and width. One number stands for all three.
struct Double3 {
  double d = 0;
  double h = 0;
  double w = 0;

  constexpr Double3() = default;
  constexpr Double3(double all) : d(all), h(all), w(all) {}
  constexpr Double3(double depth, double height, double width) : d(depth), h(height), w(width) {}

  constexpr double operator[](std::int64_t axis) const { return axis == 0 ? d : axis == 1 ? h : w; }
};

/// A range that a random value is drawn from, uniformly.
struct Interval {
  double low = 0;
  double high = 0;
};

namespace detail {
class WorkingSample;

struct TransformStep {
  std::function<void(WorkingSample&, Generator&)> run;
  bool is_random = false;
  /// The name and every setting of a built-in step that is not random. A function of the user's has none.
  std::string identity = {};
};
}  // namespace detail

/// A list of steps that a sample goes through. Spatial steps that follow each other are merged, so that the image is
/// interpolated only once, and only the voxels of the result are computed. Threads may share a transform.
class Transform {
 public:
  /// Changes nothing.
  Transform() = default;
  /// Each of these in turn.
  Transform(std::initializer_list<Transform> transforms) : Transform(std::vector<Transform>(transforms)) {}
  explicit Transform(const std::vector<Transform>& transforms);

  /// A random transform of your own: `Sample f(Sample, Generator&)`. It gets its own copy of the voxels, and draws
  /// its random numbers from the generator.
  template <std::invocable<Sample, Generator&> Function>
  requires(!std::derived_from<Function, Transform>) Transform(Function function)
      : Transform(from_function(std::move(function), /*is_random=*/true)) {}

  /// The same for one that is not random, so that a cache may keep its result: `Sample f(Sample)`.
  template <std::invocable<Sample> Function>
  requires(!std::invocable<Function, Sample, Generator&>) Transform(Function function)
      : Transform(from_function([function](Sample sample, Generator&) { return function(std::move(sample)); },
                                /*is_random=*/false)) {}

  /// Returns a new sample that shares no memory with the one that it was given. Nothing is recorded on a tape.
  Sample operator()(const Sample& sample, Generator& generator = default_generator()) const;

  /// For the library's own use.
  explicit Transform(detail::TransformStep step) { steps_.push_back(std::move(step)); }
  const std::vector<detail::TransformStep>& steps() const { return steps_; }

 private:
  static detail::TransformStep from_function(std::function<Sample(Sample, Generator&)> function, bool is_random);

  std::vector<detail::TransformStep> steps_;
};

/// MONAI's name for a list of transforms.
using Compose = Transform;

}  // namespace voxgrad

#include "datasets/preparation.hpp"

#include "fail.hpp"
#include "transforms/working_sample.hpp"

namespace voxgrad::data {
namespace {

/// A function that takes no generator counts as not random. This holds it to that.
Transform refusing_draws(const detail::TransformStep& step) {
  const auto run = [step](detail::WorkingSample& work, Generator& generator) {
    Generator before = default_generator();
    step.run(work, generator);
    if (before.next() != Generator(default_generator()).next()) {
      fail(
          "a transform that takes no generator has drawn random numbers, and a cache would keep that one draw for "
          "ever; "
          "write it as Sample f(Sample, Generator&)");
    }
  };
  return Transform(detail::TransformStep{run});
}

}  // namespace

Preparation::Preparation(const Dataset& dataset, const Transform& transform) : parts_(Dataset(dataset, transform)) {
  for (const detail::TransformStep& step : parts_.transform.steps()) {
    if (step.is_random || !rest_.steps().empty()) {
      rest_ = {rest_, Transform(step)};
      continue;
    }
    kept_steps_ = {kept_steps_, refusing_draws(step)};
    if (step.identity.empty()) steps_identity_.reset();
    if (steps_identity_) *steps_identity_ += step.identity + '\n';
  }
}

Sample Preparation::get(std::int64_t index, const Transform& steps) const {
  const detail::SeededScope seeded(index);
  const std::int64_t random_steps = detail::random_steps_run();
  Sample sample = untransformed_.get(index, steps);
  if (detail::random_steps_run() != random_steps) {
    fail(
        "sample {}: the dataset's function runs a random transform, and a cache would keep that one draw for ever; "
        "give "
        "the transform to the cache or to the loader instead",
        sample.name);
  }
  return sample;
}

}  // namespace voxgrad::data

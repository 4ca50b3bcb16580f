#pragma once
#include <cstdint>
#include <optional>
#include <string>

#include "datasets/sample_source.hpp"

namespace voxgrad::data {

/// A dataset with all its transforms, cut in two before the first random step. A cache keeps what the first part makes.
class Preparation {
 public:
  Preparation(const Dataset& dataset, const Transform& transform);

  /// A sample before any transform. If the dataset draws random numbers, they depend on the index alone, and not on
  /// the thread.
  Sample read(std::int64_t index) const { return get(index, {}); }
  /// The sample to keep.
  Sample prepare(std::int64_t index) const { return get(index, kept_steps_); }

  const detail::SampleSource& source() const { return parts_.source; }
  /// What tells the kept steps from any others. There is nothing that does if one of them is a function of the user's.
  const std::optional<std::string>& steps_identity() const { return steps_identity_; }
  /// The same cases, with `get_kept` as the way to the kept samples, followed by the rest of the transforms.
  Dataset cached(decltype(detail::SampleSource::get) get_kept) const {
    return detail::DatasetParts::join({source().size, std::move(get_kept), source().files, source().original_index},
                                      rest_);
  }

 private:
  Sample get(std::int64_t index, const Transform& steps) const;

  detail::DatasetParts parts_;
  Dataset untransformed_ = detail::DatasetParts::join(parts_.source);
  Transform kept_steps_;
  Transform rest_;
  std::optional<std::string> steps_identity_ = "";
};

}  // namespace voxgrad::data

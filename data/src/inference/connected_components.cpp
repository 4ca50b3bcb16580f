#include <limits>
#include <map>
#include <utility>
#include <voxgrad/connected_components.hpp>

#include "checks.hpp"
#include "inference/components.hpp"

namespace voxgrad {
namespace {

using namespace data;

using Visit = std::function<void(std::int32_t label, std::span<const std::int32_t> offsets)>;

/// A contiguous copy of the mask. It is Int16 where that is sure to hold the labels, and otherwise Int32.
Tensor checked_copy(std::string_view op, const Tensor& mask, const ConnectedComponentsOptions& options) {
  check_defined(op, "mask", mask);
  if (is_floating_point(mask.dtype())) {
    fail("{}: expected whole numbers or Bool, but got {}; take the argmax of logits", op, to_string(mask.dtype()));
  }
  if (mask.dim() < 3 || spatial_size(mask.shape()).product() != mask.numel() ||
      mask.numel() > std::numeric_limits<std::int32_t>::max()) {
    fail("{}: expected one mask (D, H, W) of fewer than 2^31 voxels, but got {}", op, to_string(mask.shape()));
  }
  if (options.connectivity < 1 || options.connectivity > 3) {
    fail("{}: expected a connectivity of 1, 2 or 3, but got {}", op, options.connectivity);
  }
  const bool is_wide = mask.dtype() == DType::Int32 || mask.dtype() == DType::UInt16;
  return empty(mask.shape(), is_wide ? DType::Int32 : DType::Int16).copy_(mask);
}

template <class Label>
void visit_components(const Label* labels, Int3 size, const ConnectedComponentsOptions& options, const Visit& visit) {
  // Labels come in long runs, so the last answer is kept.
  const std::vector<std::int32_t>& applied = options.applied_labels;
  const auto look_up = [&](Label label) {
    return applied.empty() ? label != 0 : std::ranges::count(applied, label) > 0;
  };
  Label last = 0;
  bool last_is_wanted = look_up(last);
  const auto is_wanted = [&](Label label) {
    if (std::exchange(last, label) != label) last_is_wanted = look_up(label);
    return last_is_wanted;
  };
  for_each_component(labels, size, options.connectivity, is_wanted, visit);
}

template <class Label>
void keep_largest(Label* labels, Int3 size, const ConnectedComponentsOptions& options) {
  std::map<std::int32_t, std::vector<std::int32_t>> largest;
  visit_components(labels, size, options, [&](std::int32_t label, std::span<const std::int32_t> offsets) {
    std::vector<std::int32_t>& kept = largest[label];
    const bool is_larger = offsets.size() > kept.size();
    for (const std::int32_t offset : is_larger ? std::span<const std::int32_t>(kept) : offsets) labels[offset] = 0;
    if (is_larger) kept.assign(offsets.begin(), offsets.end());
  });
}

}  // namespace

ConnectedComponents connected_components(const Tensor& mask, const ConnectedComponentsOptions& options) {
  const Tensor labels = checked_copy("connected_components", mask, options).to(DType::Int32);
  ConnectedComponents found = {.numbers = zeros(mask.shape(), DType::Int32)};
  std::int32_t* numbers = found.numbers.data<std::int32_t>();
  const auto number = [&](std::int32_t label, std::span<const std::int32_t> offsets) {
    found.labels.push_back(label);
    found.sizes.push_back(std::ssize(offsets));
    for (const std::int32_t offset : offsets) numbers[offset] = std::ssize(found.sizes);
  };
  visit_components(labels.data<std::int32_t>(), spatial_size(mask.shape()), options, number);
  return found;
}

Tensor keep_largest_connected_component(const Tensor& mask, const ConnectedComponentsOptions& options) {
  Tensor labels = checked_copy("keep_largest_connected_component", mask, options);
  const Int3 size = spatial_size(mask.shape());
  labels.dtype() == DType::Int32 ? keep_largest(labels.data<std::int32_t>(), size, options)
                                 : keep_largest(labels.data<std::int16_t>(), size, options);
  return labels.to(mask.dtype());
}

}  // namespace voxgrad

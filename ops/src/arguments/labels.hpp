#pragma once
#include <cstdint>
#include <optional>
#include <string_view>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// `labels` as Int32. Throws if they are floats, or if one is neither in [0, classes) nor `ignored`.
Tensor checked_labels(std::string_view op, const Tensor& labels, std::int64_t classes,
                      std::optional<std::int64_t> ignored = {});

}  // namespace voxgrad

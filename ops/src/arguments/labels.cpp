#include "arguments/labels.hpp"

#include "checks.hpp"
#include "kernels/classes.hpp"

namespace voxgrad {

Tensor checked_labels(std::string_view op, const Tensor& labels, std::int64_t classes,
                      std::optional<std::int64_t> ignored) {
  check_defined(op, "labels", labels);
  if (is_floating_point(labels.dtype())) {
    fail("{}: labels must be whole numbers such as int32, but are {}; convert them with to()", op,
         to_string(labels.dtype()));
  }
  Tensor whole = labels.to(DType::Int32);
  if (const auto stray = kernels::find_stray_label(whole, classes, ignored)) {
    fail("{}: with {} classes, labels must be from 0 to {}{}, but one is {}", op, classes, classes - 1,
         ignored ? fmt::format(" or the ignore_index {}", *ignored) : "", *stray);
  }
  return whole;
}

}  // namespace voxgrad

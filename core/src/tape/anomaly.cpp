#include <algorithm>
#include <voxgrad/anomaly.hpp>
#include <voxgrad/name_scope.hpp>

#include "fail.hpp"
#include "kernels/copy.hpp"
#include "tape/anomaly_check.hpp"
#include "tape/recording.hpp"

namespace voxgrad {
namespace {

thread_local int detectors = 0;

/// The index of the first tensor that holds a NaN or an infinity, or -1.
std::int64_t first_bad(const std::vector<Tensor>& tensors) {
  const auto bad =
      std::ranges::find_if(tensors, [](const Tensor& t) { return t.defined() && !kernels::all_finite(t); });
  return bad == tensors.end() ? -1 : bad - tensors.begin();
}

}  // namespace

DetectAnomaly::DetectAnomaly() { ++detectors; }
DetectAnomaly::~DetectAnomaly() { --detectors; }

std::string anomaly::describe(const std::string& op, const std::string& scope) {
  return scope.empty() ? op : op + " in " + scope;
}

void anomaly::check_forward(const std::string& op, const std::vector<Tensor>& inputs,
                            const std::vector<Tensor>& outputs) {
  if (detectors == 0 || Recording::is_in_backward()) return;
  const std::int64_t output = first_bad(outputs);
  if (output < 0) return;
  const std::int64_t input = first_bad(inputs);
  fail("{}: NaN or infinity in its output {}, {}", describe(op, NameScope::current()),
       to_string(outputs[output].shape()),
       input < 0 ? "from finite inputs" : fmt::format("and already in its input {}", input));
}

void anomaly::check_backward(const TapeEntry& entry, const std::vector<Tensor>& dy, const std::vector<Tensor>& dx) {
  const std::int64_t input = detectors == 0 ? -1 : first_bad(dx);
  if (input < 0) return;
  fail("{}, backward: NaN or infinity in the gradient {} of its input {}, {}", describe(entry.name, entry.scope),
       to_string(dx[input].shape()), input, first_bad(dy) < 0 ? "from a finite dy" : "and already in its dy");
}

}  // namespace voxgrad

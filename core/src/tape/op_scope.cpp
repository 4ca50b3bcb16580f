#include "tape/op_scope.hpp"

#include <algorithm>
#include <voxgrad/anomaly.hpp>
#include <voxgrad/name_scope.hpp>

#include "anomaly_mode.hpp"
#include "fail.hpp"
#include "kernels/copy.hpp"
#include "op_timing.hpp"
#include "storage/tensor_impl.hpp"

namespace voxgrad {
namespace {

/// The outermost op that has begun on this thread and has not yet called `record`.
struct RunningOp {
  const OpScope* scope = nullptr;
  std::string name = {};
  double start = 0;
};

thread_local RunningOp running;
thread_local int hooks_running = 0;
thread_local int detectors = 0;

/// The index of the first tensor that holds a NaN or an infinity, or -1.
std::int64_t first_bad(const std::vector<Tensor>& tensors) {
  const auto bad =
      std::ranges::find_if(tensors, [](const Tensor& t) { return t.defined() && !kernels::all_finite(t); });
  return bad == tensors.end() ? -1 : bad - tensors.begin();
}

void check_outputs(const std::string& op, const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs) {
  const std::int64_t output = first_bad(outputs);
  if (output < 0) return;
  const std::int64_t input = first_bad(inputs);
  fail("{}: NaN or infinity in its output {}, {}", describe_op(op, NameScope::current()),
       to_string(outputs[output].shape()),
       input < 0 ? "from finite inputs" : fmt::format("and already in its input {}", input));
}

}  // namespace

OpScope::OpScope(std::string_view name) {
  if (!is_inside_op()) running = {.scope = this, .name = std::string(name), .start = profile::now()};
}

OpScope::~OpScope() {
  if (running.scope == this) running.scope = nullptr;
}

HookScope::HookScope() { ++hooks_running; }
HookScope::~HookScope() { --hooks_running; }

DetectAnomaly::DetectAnomaly() { ++detectors; }
DetectAnomaly::~DetectAnomaly() { --detectors; }
bool is_detecting_anomalies() { return detectors > 0; }

bool is_inside_op() { return hooks_running > 0 || running.scope != nullptr; }

void end_op(const std::string& op, const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs) {
  if (hooks_running > 0 || (running.scope != nullptr && running.name != op)) return;
  const double start = running.scope != nullptr ? running.start : 0;
  running.scope = nullptr;

  // A view does no work, so it gets no row in a profile.
  const auto is_view = [&](const Tensor& output) { return index_of_base(output, inputs) >= 0; };
  if (profile::is_on() && !std::ranges::all_of(outputs, is_view)) {
    const double bytes = profile::bytes_of(inputs) + profile::bytes_of(outputs);
    profile::count(op, NameScope::current(), /*backward=*/false, start, bytes);
  }
  if (detectors > 0) check_outputs(op, inputs, outputs);
}

void check_for_anomaly(const TapeEntry& entry, const std::vector<Tensor>& dy, const std::vector<Tensor>& dx) {
  const std::int64_t input = detectors == 0 ? -1 : first_bad(dx);
  if (input < 0) return;
  fail("{}, backward: NaN or infinity in the gradient {} of its input {}, {}", describe_op(entry.name, entry.scope),
       to_string(dx[input].shape()), input, first_bad(dy) < 0 ? "from a finite dy" : "and already in its dy");
}

std::string describe_op(const std::string& op, const std::string& scope) {
  return scope.empty() ? op : op + " in " + scope;
}

}  // namespace voxgrad

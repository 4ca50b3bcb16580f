#include <algorithm>
#include <voxgrad/anomaly.hpp>
#include <voxgrad/name_scope.hpp>

#include "fail.hpp"
#include "kernels/copy.hpp"
#include "observer.hpp"

namespace voxgrad {

/// The index of the first tensor that holds a NaN or an infinity, or -1.
static std::int64_t first_bad(const std::vector<Tensor>& tensors) {
  const auto bad =
      std::ranges::find_if(tensors, [](const Tensor& t) { return t.defined() && !kernels::all_finite(t); });
  return bad == tensors.end() ? -1 : bad - tensors.begin();
}

struct DetectAnomaly::Detector : Observer {
  void on_op(const OpCall& call, bool is_step) override {
    const std::int64_t output = is_step || call.is_view() ? -1 : first_bad(call.results);
    if (output < 0) return;
    const std::int64_t input = first_bad(call.inputs);
    fail("{}: NaN or infinity in its output {}, {}", describe_op(call.name, NameScope::current()),
         to_string(call.results[output].shape()),
         input < 0 ? "from finite inputs" : fmt::format("and already in its input {}", input));
  }

  void on_hook(const HookCall& call) override {
    const std::int64_t input = first_bad(call.dx);
    if (input < 0) return;
    fail("{}, backward: NaN or infinity in the gradient {} of its input {}, {}", describe_op(call.entry),
         to_string(call.dx[input].shape()), input,
         first_bad(call.dy) < 0 ? "from a finite dy" : "and already in its dy");
  }
};

DetectAnomaly::DetectAnomaly() : detector_(std::make_unique<Detector>()) {}
DetectAnomaly::~DetectAnomaly() = default;

}  // namespace voxgrad

// The class Engine, as playground/worker.js sees it. A tensor goes over as {shape, values}, and "none" as null.
#include <emscripten/bind.h>

#include "inspection.hpp"

namespace playground {
namespace {

using emscripten::val;

TrainingPlan plan_from(const val& settings) {
  TrainingPlan plan = {.hollow = settings["hollow"].as<bool>(),
                       .one_volume = settings["oneVolume"].as<bool>(),
                       .rate = settings["rate"].as<double>(),
                       .momentum = settings["momentum"].as<double>(),
                       .seed = settings["seed"].as<int>()};
  for (const val& layer : emscripten::vecFromJSArray<val>(settings["layers"])) {
    plan.layers.push_back({.name = layer["name"].as<std::string>(),
                           .kind = layer["kind"].as<std::string>(),
                           .in = layer["in"].as<int>(),
                           .out = layer["out"].as<int>(),
                           .stride = layer["stride"].as<int>(),
                           .norm = layer["norm"].as<bool>(),
                           .skip = layer["skip"].as<std::string>(),
                           .table = layer["table"].as<std::string>()});
  }
  return plan;
}

val object_of(std::initializer_list<std::pair<const char*, val>> members) {
  val object = val::object();
  for (const auto& [name, value] : members) object.set(name, value);
  return object;
}

val to_js(const vg::Shape& shape) { return val::array(std::vector<int>(shape.begin(), shape.end())); }

val to_js(const vg::Tensor& tensor) {
  if (!tensor.defined()) return val::null();
  const std::vector<float> values = tensor.to_vector<float>();
  const val copy = val::global("Float32Array").new_(emscripten::typed_memory_view(values.size(), values.data()));
  return object_of({{"shape", to_js(tensor.shape())}, {"values", copy}});
}

/// Of a volume (1, C, D, H, W), the slice (C, H, W) that lies at depth `d` of the image. Anything else stays whole.
val slice_to_js(const vg::Tensor& tensor, int d) {
  if (!tensor.defined() || tensor.dim() != 5) return to_js(tensor);
  return to_js(tensor.select(0, 0).select(1, d * tensor.size(2) / volume_size));
}

val to_js(const InspectedOp& op, int d, bool with_weights) {
  const val slope = op.dweight.defined() ? val(vg::mean(vg::abs(op.dweight)).item()) : val::null();
  return object_of({{"name", val(op.entry.name)},
                    {"scope", val(op.entry.scope)},
                    {"inputShape", to_js(op.x.shape())},
                    {"shape", to_js(op.y.shape())},
                    {"x", slice_to_js(op.x, d)},
                    {"y", slice_to_js(op.y, d)},
                    {"dx", slice_to_js(op.dx, d)},
                    {"dy", slice_to_js(op.dy, d)},
                    {"weight", with_weights ? to_js(op.weight) : val::null()},
                    {"dweight", with_weights ? to_js(op.dweight) : val::null()},
                    {"meanSlope", slope}});
}

class Engine {
 public:
  explicit Engine(const val& settings) : training_(plan_from(settings)) {}

  val describe() {
    return object_of({{"image", to_js(training_.unseen().images)},
                      {"labels", to_js(training_.unseen().labels)},
                      {"parameters", val(static_cast<double>(training_.network().num_parameters()))}});
  }

  double step() { return training_.step(); }

  /// `wanted` is {voxel: [d, h, w], layer: the one whose weights to send, backward, influence}.
  val look(const val& wanted) {
    const std::vector<int> voxel = emscripten::vecFromJSArray<int>(wanted["voxel"]);
    InspectOptions options = {.backward = wanted["backward"].as<bool>()};
    if (wanted["influence"].as<bool>()) options.voxel = vg::Int3{voxel[0], voxel[1], voxel[2]};
    const Inspection found = inspect(training_.network(), training_.unseen(), options);

    const auto layer = wanted["layer"].as<std::string>();
    val ops = val::array();
    for (const InspectedOp& op : found.ops) {
      ops.call<void>("push", to_js(op, voxel[0], op.entry.scope.substr(0, op.entry.scope.find('.')) == layer));
    }
    const vg::Tensor answer = vg::argmax(found.logits, 1);
    const vg::Tensor at_voxel = found.logits.select(2, voxel[0]).select(2, voxel[1]).select(2, voxel[2]);
    return object_of({{"loss", val(found.loss)},
                      {"dice", val(vg::mean_dice(answer, training_.unseen().labels, classes))},
                      {"answer", to_js(answer)},
                      {"probabilities", to_js(vg::softmax(at_voxel, 1))},
                      {"influence", to_js(found.influence)},
                      {"ops", ops}});
  }

 private:
  Training training_;
};

EMSCRIPTEN_BINDINGS(playground) {
  emscripten::class_<Engine>("Engine")
      .constructor<const val&>()
      .function("describe", &Engine::describe)
      .function("step", &Engine::step)
      .function("look", &Engine::look);
}

}  // namespace
}  // namespace playground

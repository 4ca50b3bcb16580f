#include "predict/model.hpp"

#include <algorithm>
#include <utility>
#include <voxgrad/activation.hpp>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/connected_components.hpp>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/safetensors.hpp>
#include <voxgrad/tape.hpp>

#include "dataset/label_map.hpp"
#include "fail.hpp"
#include "plan/normalization.hpp"
#include "plan/run_folder.hpp"

namespace voxgrad::segment {
namespace {

UNet3d make_network(const Plan& plan, std::uint64_t seed) {
  Generator generator(~seed);  // not the stream that patches are drawn from
  return UNet3d(plan.network(), {.generator = &generator});
}

/// Each set of axes that a patch (1, C, D, H, W) can be mirrored along, but for the empty one.
std::vector<Shape> mirrorings(Int3 patch) {
  std::vector<Shape> sets = {{}};
  for (int axis = 0; axis < 3; ++axis) {
    for (std::size_t i = 0, count = patch[axis] > 1 ? sets.size() : 0; i < count; ++i) {
      sets.push_back(sets[i]);
      sets.back().push_back(2 + axis);
    }
  }
  return {sets.begin() + 1, sets.end()};
}

template <class T>
Tensor labels_as(const Tensor& classes, const std::vector<PlanClass>& plan_classes) {
  std::vector<T> table;
  for (const PlanClass& item : plan_classes) {
    if (!std::in_range<T>(item.label)) return {};
    table.push_back(static_cast<T>(item.label));
  }
  return look_up(classes, table);
}

}  // namespace

Model::Model(Plan its_plan, std::uint64_t seed) : plan(std::move(its_plan)), net(make_network(plan, seed)) {}

SlidingWindow Model::windows(Int3 size, const Lengths& spacing, const std::string& name) const {
  return {.grid = plan.grid_size(size, spacing, name),
          .patch = plan.patch_size,
          .overlap = plan.overlap,
          .classes = std::ssize(plan.classes)};
}

Model load_model(const Path& run) {
  const RunFolder folder(run);
  folder.check_is_run();
  if (!std::filesystem::exists(folder.weights)) fail("{}: has no weights yet; resume its training", run.string());
  Model model(read_plan(folder.plan), 0);
  model.training_scans = folder.read_training_scans(model.plan);
  const StateDict weights = load_safetensors(folder.weights);
  try {
    model.net.load_state_dict(weights);
  } catch (const Error& error) {
    fail("{}: does not fit {}: {}", folder.weights.string(), folder.plan.string(), error.what());
  }
  return model;
}

ClassMap classify(std::span<Model* const> models, Scan& scan, const std::string& name, const ClassifyOptions& options) {
  const Plan& plan = models[0]->plan;
  if (scan.data.size(0) != std::ssize(plan.channels)) {
    fail("{}: has {} channels, but the model takes {}", name, scan.data.size(0), plan.channels.size());
  }
  const SlidingWindow cover = models[0]->windows(spatial_size(scan.data.shape()), scan.spacing, name);
  const std::vector<Shape> mirrors = options.mirror ? mirrorings(plan.patch_size) : std::vector<Shape>();
  normalize(scan.data, plan.channels);
  const NoGrad no_grad;
  double done = 0;
  const PatchNetwork votes = [&](const Tensor& patch) {
    // A very large scan is done in blocks, and a window that lies in two of them runs twice.
    options.before_window(std::min(done++ / cover.count(), 0.99));
    Tensor sum;
    for (Model* model : models) {
      const Tensor own = softmax(model->net(patch), 1);
      sum = sum.defined() ? sum + own : own;
      for (const Shape& axes : mirrors) sum = sum + flip(softmax(model->net(flip(patch, axes)), 1), axes);
    }
    return sum;
  };
  return predict_classes(scan.data, cover, votes, options.probabilities);
}

Tensor keep_largest_pieces(const Tensor& classes, const std::vector<PlanClass>& plan_classes) {
  ConnectedComponentsOptions one_piece;
  for (std::size_t i = 1; i < plan_classes.size(); ++i) {
    if (plan_classes[i].keep_largest) one_piece.applied_labels.push_back(i);
  }
  return one_piece.applied_labels.empty() ? classes : keep_largest_connected_component(classes, one_piece);
}

Tensor labels_of(const Tensor& classes, const std::vector<PlanClass>& plan_classes) {
  if (Tensor labels = labels_as<std::uint8_t>(classes, plan_classes); labels.defined()) return labels;
  if (Tensor labels = labels_as<std::int16_t>(classes, plan_classes); labels.defined()) return labels;
  return labels_as<std::int32_t>(classes, plan_classes);
}

}  // namespace voxgrad::segment

#include "predict/model.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <voxgrad/activation.hpp>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/connected_components.hpp>
#include <voxgrad/rearrange.hpp>
#include <voxgrad/safetensors.hpp>
#include <voxgrad/tape.hpp>

#include "dataset/label_map.hpp"
#include "fail.hpp"
#include "fingerprint.hpp"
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

/// Roughly how long a window takes, in the unit of `SlidingWindow::window_cost`. It only paces the progress bar.
double cost_of_window(const Plan& plan) {
  constexpr double multiplications_per_unit = 200;
  double voxels = plan.patch_size.product();
  double cost = 2 * voxels * std::ssize(plan.classes);  // the head, the softmax and the blending
  for (std::size_t stage = 0; stage < plan.widths.size(); ++stage) {
    voxels /= plan.strides[stage].product();
    // A stage has about five convolutions' worth of its own width, counting the way down and the way up.
    cost += 5 * voxels * plan.kernels[stage].product() * std::pow(plan.widths[stage], 2) / multiplications_per_unit;
  }
  return cost;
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

Model::Model(Plan its_plan, std::uint64_t seed)
    : plan(std::move(its_plan)), net(make_network(plan, seed)), labelling(plan.labelling()) {}

std::string Model::fingerprint() const {
  Fingerprint all;
  all.add_text(to_json(plan));
  for (const auto& [key, values] : net.state_dict()) all.add_tensor(values);
  return all.text();
}

SlidingWindow Model::windows(Int3 size, const Lengths& spacing, const std::string& name) const {
  return {.grid = plan.grid_size(size, spacing, name),
          .patch = plan.patch_size,
          .overlap = plan.overlap,
          .classes = std::ssize(plan.classes)};
}

Model load_model(const Path& run) {
  const RunFolder folder(run);
  folder.check_has_model();
  Model model(read_plan(folder.plan), 0);
  const ModelNotes notes = folder.read_notes(model.plan);
  model.training_scans = notes.training_scans;
  model.labelling.fill_from(notes.labels);
  const StateDict weights = load_safetensors(folder.weights);
  // A flipped bit makes a weight NaN, or so large that the layers after it overflow. Either would blank every mask.
  constexpr float largest_weight = 1e9;
  for (const auto& [key, values] : weights) {
    for (const float value : values.to_vector<float>()) {
      if (std::abs(value) < largest_weight) continue;
      fail("{}: {} holds {}; the file is damaged, or the training diverged", folder.weights.string(), key, value);
    }
  }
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
  SlidingWindow cover = models[0]->windows(spatial_size(scan.data.shape()), scan.spacing, name);
  const std::vector<Shape> mirrors = options.mirror ? mirrorings(plan.patch_size) : std::vector<Shape>();
  normalize(scan.data, plan.channels);
  const NoGrad no_grad;
  cover.window_cost = 0;
  for (const Model* model : models) cover.window_cost += (1 + std::ssize(mirrors)) * cost_of_window(model->plan);
  cover.on_progress = options.on_progress;
  const PatchNetwork votes = [&](const Tensor& patch) {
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

MaskOrigin origin_of(const Scan& scan, const std::string& models) {
  return {scan.fingerprint, Fingerprint().add_text(fmt::format("{} {}", models, scan.geometry.affine())).text()};
}

void write_predicted(const Path& path, Volume mask, const Labelling& labelling, const VolumeIO& io) {
  LabelNames structures = labelling.names;
  structures.erase(labelling.background.value_or(0));
  mask.geometry.time_step = 0;
  // Segments can only be the labels above 0, on a background of 0.
  const bool are_segments = labelling.background == 0 && !structures.empty() && structures.begin()->first > 0;
  write_labels(path, mask, are_segments ? structures : LabelNames(), io);
}

}  // namespace voxgrad::segment

#include "predict/model.hpp"

#include <algorithm>
#include <utility>
#include <voxgrad/connected_components.hpp>
#include <voxgrad/tape.hpp>

#include "dataset/label_map.hpp"
#include "fail.hpp"
#include "plan/normalization.hpp"

namespace voxgrad::segment {
namespace {

UNet3d make_network(const Plan& plan, std::uint64_t seed) {
  Generator generator(~seed);  // not the stream that patches are drawn from
  return UNet3d(plan.network(), {.generator = &generator});
}

template <class T>
Tensor labels_as(const Tensor& classes, const Plan& plan) {
  std::vector<T> table;
  for (const PlanClass& item : plan.classes) {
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

Tensor Model::classify(Scan& scan, const std::string& name, const std::function<void(double)>& before_window) {
  if (scan.data.size(0) != std::ssize(plan.channels)) {
    fail("{}: has {} channels, but the model takes {}", name, scan.data.size(0), plan.channels.size());
  }
  const SlidingWindow cover = windows(spatial_size(scan.data.shape()), scan.spacing, name);
  normalize(scan.data, plan.channels);
  const NoGrad no_grad;
  double done = 0;
  Tensor classes = predict_classes(scan.data, cover, [&](const Tensor& patch) {
    // A very large scan is done in blocks, and a window that lies in two of them runs twice.
    before_window(std::min(done++ / cover.count(), 0.99));
    return net(patch);
  });

  ConnectedComponentsOptions one_piece;
  for (std::size_t i = 1; i < plan.classes.size(); ++i) {
    if (plan.classes[i].keep_largest) one_piece.applied_labels.push_back(i);
  }
  return one_piece.applied_labels.empty() ? classes : keep_largest_connected_component(classes, one_piece);
}

Tensor Model::labels_of(const Tensor& classes) const {
  if (Tensor labels = labels_as<std::uint8_t>(classes, plan); labels.defined()) return labels;
  if (Tensor labels = labels_as<std::int16_t>(classes, plan); labels.defined()) return labels;
  return labels_as<std::int32_t>(classes, plan);
}

}  // namespace voxgrad::segment

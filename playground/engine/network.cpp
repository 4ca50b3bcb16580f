#include "network.hpp"

#include <map>
#include <utility>

namespace playground {
namespace {

vg::Sequential conv_layer(const LayerPlan& plan) {
  vg::ConvOptions options = {.stride = plan.stride, .padding = 1};
  if (!plan.table.empty()) options.connections = vg::ConnectionTable::parse(plan.table);
  vg::Sequential layer(vg::Conv3d(plan.in, plan.out, 3, options));
  if (plan.norm) layer.append(vg::InstanceNorm3d(plan.out, {.affine = true}));
  layer.append(vg::ReLU());
  return layer;
}

}  // namespace

Network::Network(std::vector<LayerPlan> plan) : plan_(std::move(plan)) {
  for (const LayerPlan& layer : plan_) {
    if (layer.kind == "conv") {
      layers_.push_back(&add(layer.name, conv_layer(layer)));
    } else if (layer.kind == "up") {
      layers_.push_back(&add(layer.name, vg::ConvTranspose3d(layer.in, layer.out, 2, {.stride = 2})));
    } else if (layer.kind == "head") {
      layers_.push_back(&add(layer.name, vg::Conv3d(layer.in, layer.out, 1)));
    } else {
      throw vg::Error("Network: expected a layer of kind conv, up or head, but got " + layer.kind);
    }
  }
}

vg::Tensor Network::forward(const vg::Tensor& x) {
  std::map<std::string, vg::Tensor> results;
  vg::Tensor y = x;
  for (std::size_t i = 0; i < plan_.size(); ++i) {
    if (!plan_[i].skip.empty()) y = vg::cat({y, results.at(plan_[i].skip)}, 1);
    y = results[plan_[i].name] = (*layers_[i])(y);
  }
  return y;
}

}  // namespace playground

#include "inspection.hpp"

#include <map>

namespace playground {
namespace {

/// The gradient of one voxel's highest logit, less the mean of its logits. Where all of the last ReLUs are off, that is
/// zero, and the answer is the head's bias. Then it is the gradient of how far below zero their inputs are.
vg::Tensor influence_on(vg::Int3 voxel, const vg::Tensor& logits, const vg::Tensor& before_relu,
                        const vg::Tensor& image, vg::Tape& tape) {
  const auto at_voxel = [&](const vg::Tensor& t) {
    return t.detach().select(0, 0).select(1, voxel.d).select(1, voxel.h).select(1, voxel.w);
  };
  const bool is_silent = before_relu.defined() && vg::max(at_voxel(before_relu)).item() <= 0;
  const vg::Tensor& y = is_silent ? before_relu : logits;
  const vg::Tensor dy = vg::zeros(y.shape());
  at_voxel(dy).fill_(-1.0 / classes);
  const auto answer = static_cast<std::int64_t>(vg::argmax(at_voxel(logits)).item());
  if (!is_silent) at_voxel(dy).select(0, answer).fill_(1 - 1.0 / classes);

  // Winograd's rounding would leave traces on voxels that are out of reach.
  vg::set_winograd_enabled(false);
  vg::Tensor influence = tape.grad(y, {image}, {.dy = dy}).front();
  vg::set_winograd_enabled(true);
  return influence;
}

}  // namespace

Inspection inspect(Network& network, const vg::LabeledBatch& volume, const InspectOptions& options) {
  vg::Tape tape;
  std::map<std::int64_t, vg::Tensor> tensors;  // by their ids on the tape, which itself keeps only what backward needs
  vg::Tensor before_relu;                      // of the last layer that has one

  // Each layer without children records one entry.
  std::vector<std::function<void()>> hooks;
  for (const auto& [name, module] : network.named_modules()) {
    if (!module->named_children().empty()) continue;
    hooks.push_back(module->register_forward_hook([&](vg::Module& layer, const vg::Tensor& x, const vg::Tensor& y) {
      const vg::TapeEntry& entry = tape.entries().back();
      tensors[entry.inputs[0]] = x.detach();
      tensors[entry.outputs[0]] = y.detach();
      if (entry.name == "relu") before_relu = x;
      if (const auto* conv = dynamic_cast<vg::ConvNd*>(&layer)) tensors[entry.inputs[1]] = conv->weight.detach();
    }));
  }
  const vg::Tensor image = volume.images.detach().set_requires_grad();
  const vg::Tensor logits = network(image);
  for (const auto& remove : hooks) remove();
  const vg::Tensor loss = loss_of(logits, volume.labels);

  Inspection found = {.logits = logits.detach(), .loss = loss.item()};
  std::map<std::int64_t, std::size_t> made_by;
  const auto tensor_of = [&](std::int64_t id) {
    const vg::TapeValue& value = tape.values()[id];
    return value.shape.empty() ? vg::full({}, value.elements[0]) : tensors[id];
  };
  for (const vg::TapeEntry& entry : tape.entries()) {
    InspectedOp op = {.entry = entry, .x = tensor_of(entry.inputs[0]), .y = tensor_of(entry.outputs[0])};
    if (entry.name.starts_with("conv")) op.weight = tensors[entry.inputs[1]];
    made_by[entry.outputs[0]] = found.ops.size();
    found.ops.push_back(std::move(op));
  }

  if (options.voxel) found.influence = influence_on(*options.voxel, logits, before_relu, image, tape);
  if (options.backward) {
    tape.watch([&](const vg::TapeEntry& entry, const std::vector<vg::Tensor>& dy, const std::vector<vg::Tensor>& dx) {
      InspectedOp& op = found.ops[made_by.at(entry.outputs[0])];
      op.dy = dy[0].clone();
      op.dx = dx[0].clone();
      if (op.weight.defined()) op.dweight = dx[1].clone();
    });
    tape.backward(loss);
  }
  return found;
}

}  // namespace playground

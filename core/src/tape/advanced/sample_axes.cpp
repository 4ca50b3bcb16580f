// The samples enter along axis 0 of the data. From there each op's name and settings say where that axis goes in its
// output. An op that is not listed here is still handled, more slowly: see `PerSamplePass::run_unknown`.
#include "tape/advanced/sample_axes.hpp"

#include <algorithm>
#include <map>
#include <sstream>

#include "fail.hpp"
#include "layout.hpp"
#include "op_settings.hpp"
#include "tape/op_scope.hpp"

namespace voxgrad {
namespace {

// What `output_axis` gives if the output has no such axis.
constexpr std::int64_t mixed = -1;
constexpr std::int64_t summed = -2;

enum class Family { Unknown, Elementwise, Layer, Spatial, Matmul, Reshape, Permute, AlongAxes, Pad, ClassLoss };

Family family_of(const Recording& tape, std::int64_t index) {
  static const std::map<std::string, Family> families = [] {
    std::map<std::string, Family> all;
    const auto list = [&](Family family, const char* names) {
      std::istringstream words(names);
      for (std::string name; words >> name;) all[name] = family;
    };
    list(Family::Elementwise,
         "add sub mul div neg maximum minimum where exp log sqrt pow abs clamp sin cos floor round relu leaky_relu elu "
         "gelu silu sigmoid tanh softplus dropout dropout2d dropout3d to contiguous channels_last clone expand "
         "mse_loss l1_loss binary_cross_entropy_with_logits");
    list(Family::Layer, "conv3d conv_transpose3d linear instance_norm group_norm batch_norm prelu add_bias");
    list(Family::Spatial, "max_pool3d avg_pool3d adaptive_max_pool3d adaptive_avg_pool3d interpolate grid_sample");
    list(Family::Matmul, "matmul");
    list(Family::Reshape, "reshape squeeze unsqueeze");
    list(Family::Permute, "permute");
    list(Family::AlongAxes,
         "sum mean var amax amin max min softmax log_softmax cat split slice slice_scatter flip cumsum gather");
    list(Family::Pad, "pad");
    list(Family::ClassLoss, "cross_entropy nll_loss focal_loss");
    return all;
  }();
  // A user's op may have any name, but every built-in one can be differentiated twice.
  const auto found = families.find(tape.entries[index].name);
  return found != families.end() && tape.steps[index].higher_order ? found->second : Family::Unknown;
}

// After a reshape the samples lie on the axis that has as many elements in front of it as before.
std::int64_t reshaped_axis(const Shape& in, const Shape& out, std::int64_t axis, std::int64_t samples) {
  const std::int64_t in_front = count_elements({in.begin(), in.begin() + axis});
  for (std::int64_t place = 0, product = 1; place < std::ssize(out); product *= out[place++]) {
    if (product == in_front && out[place] % samples == 0) return place;
  }
  return mixed;
}

// The ops that a total may pass through and still be a sum of one term for each sample.
bool is_linear(const TapeEntry& entry, Family family, const std::vector<std::int64_t>& total_inputs) {
  if (entry.name == "mul") return total_inputs.size() == 1;
  if (entry.name == "div") return total_inputs == Shape{0};
  const auto names = {"add", "sub", "neg", "sum", "mean", "to", "clone", "contiguous", "cat", "slice"};
  return family == Family::Reshape || (family != Family::Unknown && std::ranges::count(names, entry.name) > 0);
}

}  // namespace

SampleAxes::SampleAxes(const Recording& tape, std::int64_t root, const std::vector<bool>& needed)
    : tape_(tape), roles_(tape.values.size()), makes_weight_(tape.values.size()) {
  std::vector<bool> reached(tape.values.size());
  std::vector<bool> behind(tape.entries.size());
  reached[root] = true;
  for (std::int64_t index = std::ssize(behind) - 1; index >= 0; --index) {
    const TapeEntry& entry = tape.entries[index];
    behind[index] = std::ranges::any_of(entry.outputs, [&](std::int64_t id) -> bool { return reached[id]; });
    for (std::size_t i = 0; behind[index] && i < entry.inputs.size(); ++i) {
      if (entry.inputs[i] < 0) continue;
      reached[entry.inputs[i]] = true;
      const bool is_weight = i > 0 && family_of(tape, index) == Family::Layer;
      if (is_weight || makes_weight_[entry.outputs[0]]) makes_weight_[entry.inputs[i]] = true;
    }
  }
  count_samples(behind, needed);
  if (samples_ == 1) return;
  for (std::int64_t index = 0; index < std::ssize(behind) && samples_ > 0; ++index) {
    if (!behind[index]) continue;
    const SampleRole role = role_of_outputs(index, needed);
    for (const std::int64_t id : tape.entries[index].outputs) roles_[id] = role;
  }
  if (roles_[root].kind != SampleRole::Total) {
    fail(
        "per_sample_grads: the loss must be a sum or a mean over samples that lie along axis 0 of the data, but no "
        "such samples lead to it");
  }
}

// The batch is axis 0 of the data, which is what a layer is first given that does not depend on the parameters. Failing
// that, the data is the largest float constant, or else the first layer's input, as after looking up embeddings.
void SampleAxes::count_samples(const std::vector<bool>& behind, const std::vector<bool>& needed) {
  std::int64_t most_elements = 0;
  for (std::int64_t index = 0; index < std::ssize(behind); ++index) {
    if (!behind[index]) continue;
    const bool is_layer = family_of(tape_, index) == Family::Layer;
    for (const std::int64_t id : tape_.entries[index].inputs) {
      if (id < 0 || makes_weight_[id] || tape_.values[id].shape.empty()) continue;
      const Shape& shape = tape_.values[id].shape;
      if (is_layer && (!needed[id] || samples_ == 0)) samples_ = shape[0];
      if (is_layer && !needed[id]) return;
      if (needed[id] || !is_floating_point(tape_.values[id].dtype) || count_elements(shape) <= most_elements) continue;
      samples_ = shape[0];
      most_elements = count_elements(shape);
    }
  }
}

bool SampleAxes::is_known(std::int64_t index) const { return family_of(tape_, index) != Family::Unknown; }

// Whether the samples enter the tape at this input: as a layer's input, or as a constant with one row for each.
bool SampleAxes::brings_data(std::int64_t index, std::int64_t i) const {
  const TapeEntry& entry = tape_.entries[index];
  const TapeValue& value = tape_.values[entry.inputs[i]];
  if (value.shape.empty() || value.shape[0] != samples_) return false;
  if (family_of(tape_, index) == Family::Layer) return i == 0 && value.shape.size() > 1;
  return !value.requires_grad && !makes_weight_[entry.outputs[0]] && output_axis(index, i, 0) == 0;
}

SampleRole SampleAxes::role_of_outputs(std::int64_t index, const std::vector<bool>& needed) const {
  const TapeEntry& entry = tape_.entries[index];
  Shape axes;    // of the output, by way of each batched input
  Shape totals;  // the inputs that are totals
  bool has_data = false;
  bool has_parameters = false;
  for (std::int64_t i = 0; i < std::ssize(entry.inputs); ++i) {
    if (entry.inputs[i] < 0) continue;
    const SampleRole& input = roles_[entry.inputs[i]];
    if (input.kind == SampleRole::Batched) axes.push_back(output_axis(index, i, input.axis));
    if (input.kind == SampleRole::Total) totals.push_back(i);
    has_data |= input.kind == SampleRole::Shared && brings_data(index, i);
    has_parameters |= input.kind == SampleRole::Shared && needed[entry.inputs[i]];
  }

  if (!totals.empty()) {
    const SampleRole& total = roles_[entry.inputs[totals[0]]];
    const TapeEntry& adder = tape_.entries[total.summed_by];
    if (!axes.empty() || !is_linear(entry, family_of(tape_, index), totals)) {
      fail("per_sample_grads: {} adds the samples up, and {} then mixes them, so they have no gradients of their own",
           describe_op(adder.name, adder.scope), describe_op(entry.name, entry.scope));
    }
    if (has_parameters) {
      fail(
          "per_sample_grads: {} joins the loss with a term that belongs to no sample, such as a weight penalty; take "
          "that term's gradient with tape.grad",
          describe_op(entry.name, entry.scope));
    }
    return total;
  }
  if (axes.empty() && has_data) axes.push_back(family_of(tape_, index) == Family::Layer ? output_axis(index, 0, 0) : 0);
  if (axes.empty()) return {};
  if (axes[0] == mixed || std::ranges::count(axes, axes[0]) != std::ssize(axes)) refuse_mixing(index);
  if (axes[0] == summed) return {.kind = SampleRole::Total, .summed_by = index};
  return {.kind = SampleRole::Batched, .axis = axes[0]};
}

std::int64_t SampleAxes::output_axis(std::int64_t index, std::int64_t i, std::int64_t axis) const {
  const TapeEntry& entry = tape_.entries[index];
  const Shape& in = tape_.values[entry.inputs[i]].shape;
  const Shape& out = tape_.values[entry.outputs[0]].shape;
  const std::int64_t rank = std::ssize(in);
  const std::int64_t from_the_end = axis + std::ssize(out) - rank;  // as broadcasting lines axes up

  switch (family_of(tape_, index)) {
    case Family::Elementwise: return from_the_end;
    case Family::Layer:
      if (i > 0 || setting_or(entry, "training", false)) return mixed;
      return (entry.name == "linear" ? axis < rank - 1 : axis == 0) ? axis : mixed;
    case Family::Spatial: return axis == 0 ? 0 : mixed;
    case Family::Matmul: return axis < rank - (i == 0 ? 1 : 2) ? from_the_end : mixed;
    case Family::Reshape: return reshaped_axis(in, out, axis, samples_);
    case Family::Permute: {
      const Shape order = setting_or<Shape>(entry, "axes", {});
      return std::ranges::find(order, axis) - order.begin();
    }
    case Family::AlongAxes: {
      const auto* const only = find_setting<std::int64_t>(entry, "axis");
      const Shape along = only != nullptr ? Shape{*only} : setting_or<Shape>(entry, "axes", {});  // none means all
      if (along.empty() || std::ranges::count(along, axis) > 0) {
        return entry.name == "sum" || entry.name == "mean" ? summed : mixed;
      }
      const auto dropped = std::ranges::count_if(along, [&](std::int64_t other) { return other < axis; });
      return std::ssize(out) == rank ? axis : axis - dropped;
    }
    case Family::Pad: {
      Shape amounts = setting_or<Shape>(entry, "amounts", {});  // two for each axis, from the last
      amounts.resize(2 * rank);
      return amounts[2 * (rank - 1 - axis)] == 0 && amounts[2 * (rank - 1 - axis) + 1] == 0 ? axis : mixed;
    }
    case Family::ClassLoss: return axis != 0 ? mixed : out.empty() ? summed : 0;
    case Family::Unknown: break;
  }
  const auto keeps_axis = [&](std::int64_t id) {
    const Shape& shape = tape_.values[id].shape;
    return axis < std::ssize(shape) && shape[axis] == in[axis];
  };
  return std::ranges::all_of(entry.outputs, keeps_axis) ? axis : mixed;
}

std::int64_t SampleAxes::input_axis(std::int64_t index, std::int64_t i) const {
  const TapeEntry& entry = tape_.entries[index];
  const std::int64_t id = entry.inputs[i];
  if (id < 0) return -1;
  if (roles_[id].kind == SampleRole::Batched) return roles_[id].axis;
  const Shape& shape = tape_.values[id].shape;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] > 1 && output_axis(index, i, axis) == roles_[entry.outputs[0]].axis) return axis;
  }
  return -1;
}

void SampleAxes::refuse_mixing(std::int64_t index) const {
  const TapeEntry& entry = tape_.entries[index];
  const char* advice = entry.name == "batch_norm"  ? "; use GroupNorm or InstanceNorm3d, or call eval()"
                       : entry.name == "dice_loss" ? "; give it {.batch = false}"
                                                   : "";
  fail("per_sample_grads: {} mixes the samples of the batch, so they have no gradients of their own{}",
       describe_op(entry.name, entry.scope), advice);
}

}  // namespace voxgrad

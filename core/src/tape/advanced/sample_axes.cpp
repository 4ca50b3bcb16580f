// The samples enter along axis 0 of the data. From there each op's descriptor and settings say where that axis goes in
// its output. An op that does not say is still handled, more slowly: see `PerSamplePass::run_unknown`.
#include "tape/advanced/sample_axes.hpp"

#include <algorithm>

#include "fail.hpp"
#include "layout.hpp"
#include "op_descriptor.hpp"
#include "op_settings.hpp"
#include "tape/backward_pass.hpp"

namespace voxgrad {
namespace {

// What `output_axis` gives if the output has no such axis.
constexpr std::int64_t mixed = -1;
constexpr std::int64_t summed = -2;

Batch batch_of(const TapeEntry& entry) {
  return entry.descriptor != nullptr ? entry.descriptor->batch : Batch::Unknown;
}

bool is_layer(const TapeEntry& entry) { return batch_of(entry) == Batch::Layer || batch_of(entry) == Batch::Dense; }

// After a reshape the samples lie on the axis that has as many elements in front of it as before.
std::int64_t reshaped_axis(const Shape& in, const Shape& out, std::int64_t axis, std::int64_t samples) {
  const std::int64_t in_front = count_elements({in.begin(), in.begin() + axis});
  for (std::int64_t place = 0, product = 1; place < std::ssize(out); product *= out[place++]) {
    if (product == in_front && out[place] % samples == 0) return place;
  }
  return mixed;
}

// Whether the totals among an op's inputs give a result that is still a sum of one term for each sample.
bool is_linear(const TapeEntry& entry, const Shape& totals) {
  const LinearIn inputs = entry.descriptor != nullptr ? entry.descriptor->linear_in : LinearIn::None;
  return inputs == LinearIn::All || (inputs == LinearIn::Either && totals.size() == 1) ||
         (inputs == LinearIn::First && totals == Shape{0});
}

[[noreturn]] void refuse_to_guess(const std::string& doubt) {
  fail(
      "per_sample_grads: it is not clear where the samples are, since {}. Call set_requires_grad() on the tensor that "
      "has them along axis 0, before the forward pass, and pass it as {{.batch = x}}",
      doubt);
}

}  // namespace

SampleAxes::SampleAxes(const Recording& tape, std::int64_t root, const std::vector<bool>& needed, std::int64_t batch)
    : tape_(tape), roles_(tape.values.size()), data_inputs_(tape.entries.size(), -1) {
  const std::vector<bool> reached = values_before(tape, root);
  std::vector<std::int64_t> indices;  // of the entries that the root depends on
  for (std::int64_t index = 0; index < std::ssize(tape.entries); ++index) {
    const auto is_reached = [&](std::int64_t id) -> bool { return reached[id]; };
    if (std::ranges::any_of(tape.entries[index].outputs, is_reached)) indices.push_back(index);
  }
  if (batch < 0) {
    count_samples(find_doors(indices, needed));
  } else if (reached[batch]) {
    samples_ = tape.values[batch].shape[0];
    roles_[batch] = {.kind = SampleRole::Batched, .axis = 0};
  }
  if (samples_ == 1) return;
  for (const std::int64_t index : samples_ > 0 ? indices : Shape()) {
    const SampleRole role = role_of_outputs(index, needed);
    for (const std::int64_t id : tape.entries[index].outputs) {
      if (id != batch) roles_[id] = role;
    }
    if (batch < 0) check_is_not_repeated(tape.entries[index]);
  }
  if (roles_[root].kind != SampleRole::Total) refuse_to_guess("the loss is no sum or mean over axis 0 of any data");
}

// Data comes in as a constant, or as a layer's input that does not depend on the parameters or was looked up in them.
// What meets data that is on the tape already, as labels do, is no door, and neither is a constant that goes into a
// weight.
std::vector<SampleAxes::Door> SampleAxes::find_doors(const Shape& indices, const std::vector<bool>& needed) const {
  std::vector<bool> makes_weight(tape_.values.size());
  for (auto index = indices.rbegin(); index != indices.rend(); ++index) {
    const TapeEntry& entry = tape_.entries[*index];
    const bool has_weights =
        is_layer(entry) || (batch_of(entry) == Batch::Matmul && output_axis(*index, 1, 0) == mixed);
    for (std::size_t i = 0; i < entry.inputs.size(); ++i) {
      if (entry.inputs[i] >= 0 && (makes_weight[entry.outputs[0]] || (has_weights && i > 0))) {
        makes_weight[entry.inputs[i]] = true;
      }
    }
  }

  std::vector<Door> doors;
  std::vector<bool> has_data(tape_.values.size());
  std::vector<bool> is_looked_up(tape_.values.size());
  for (const std::int64_t index : indices) {
    const TapeEntry& entry = tape_.entries[index];
    bool reads_data = std::ranges::any_of(entry.inputs, [&](std::int64_t id) { return id >= 0 && has_data[id]; });
    bool looks_up = false;
    const bool may_be_door = !reads_data && (is_layer(entry) || !makes_weight[entry.outputs[0]]);
    for (std::int64_t i = 0; i < std::ssize(entry.inputs); ++i) {
      const std::int64_t id = entry.inputs[i];
      if (id < 0) continue;
      const TapeValue& value = tape_.values[id];
      looks_up = looks_up || is_looked_up[id] || value.dtype == DType::Int32;
      const bool is_data = is_layer(entry) ? !needed[id] || is_looked_up[id] : !value.requires_grad;
      if (!may_be_door || !is_data || value.shape.empty()) continue;
      if (output_axis(index, i, 0) != 0 && !(i == 0 && batch_of(entry) == Batch::Mixed)) continue;
      doors.push_back({index, i});
      reads_data = reads_data || value.shape[0] > 1;
    }
    for (const std::int64_t id : entry.outputs) {
      has_data[id] = reads_data;
      is_looked_up[id] = looks_up;
    }
  }
  return doors;
}

// The first door gives the number of samples. The others must agree, or have one row that all samples share.
void SampleAxes::count_samples(const std::vector<Door>& doors) {
  std::string first;
  for (const auto& [index, i] : doors) {
    const std::int64_t id = tape_.entries[index].inputs[i];
    const std::int64_t rows = tape_.values[id].shape[0];
    const std::string given =
        fmt::format("{} is given {}", describe_op(tape_.entries[index]), to_string(tape_.values[id].shape));
    if (tape_.notes.moved_first_axes.contains(id))
      refuse_to_guess(given + ", whose first axis a permute or a reshape has made");
    if (first.empty()) {
      first = given;
      samples_ = rows;
    }
    if (rows != samples_ && rows != 1) refuse_to_guess(fmt::format("{} and {}", first, given));
    if (rows == samples_) data_inputs_[index] = i;
  }
}

// A bank of atlases that is encoded first passes for the batch. If the real samples then come as a constant, they show
// only in that the bank is broadcast over them, along an axis in front of its own.
void SampleAxes::check_is_not_repeated(const TapeEntry& entry) const {
  if (batch_of(entry) != Batch::Elementwise && batch_of(entry) != Batch::Matmul) return;
  const auto copies = [&](std::int64_t id) -> std::int64_t {
    if (id < 0 || roles_[id].kind == SampleRole::Shared) return 0;
    const Shape& shape = tape_.values[id].shape;
    const bool is_total = roles_[id].kind == SampleRole::Total;
    return count_elements({shape.begin(), is_total ? shape.end() : shape.begin() + roles_[id].axis});
  };
  const std::int64_t before = copies(std::ranges::max(entry.inputs, {}, copies));
  if (before == 0 || copies(entry.outputs[0]) <= before) return;
  refuse_to_guess(fmt::format("{} repeats the first data along a new axis in front, to {}", describe_op(entry),
                              to_string(tape_.values[entry.outputs[0]].shape)));
}

bool SampleAxes::is_known(std::int64_t index) const { return batch_of(tape_.entries[index]) != Batch::Unknown; }

SampleRole SampleAxes::role_of_outputs(std::int64_t index, const std::vector<bool>& needed) const {
  const TapeEntry& entry = tape_.entries[index];
  Shape axes;    // of the output, by way of each batched input
  Shape totals;  // the inputs that are totals
  bool has_parameters = false;
  for (std::int64_t i = 0; i < std::ssize(entry.inputs); ++i) {
    if (entry.inputs[i] < 0) continue;
    const SampleRole& input = roles_[entry.inputs[i]];
    if (input.kind == SampleRole::Batched) axes.push_back(output_axis(index, i, input.axis));
    if (input.kind == SampleRole::Total) totals.push_back(i);
    has_parameters |= input.kind == SampleRole::Shared && needed[entry.inputs[i]];
  }

  if (!totals.empty()) {
    const SampleRole& total = roles_[entry.inputs[totals[0]]];
    const TapeEntry& adder = tape_.entries[total.summed_by];
    if (!axes.empty() || !is_linear(entry, totals)) {
      fail("per_sample_grads: {} adds the samples up, and {} then mixes them, so they have no gradients of their own",
           describe_op(adder), describe_op(entry));
    }
    if (has_parameters) {
      fail(
          "per_sample_grads: {} joins the loss with a term that belongs to no sample, such as a weight penalty; take "
          "that term's gradient with tape.grad",
          describe_op(entry));
    }
    return total;
  }
  if (axes.empty() && data_inputs_[index] >= 0) axes.push_back(output_axis(index, data_inputs_[index], 0));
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

  switch (batch_of(entry)) {
    case Batch::Elementwise: return from_the_end;
    case Batch::Layer: return i == 0 && axis == 0 ? 0 : mixed;
    case Batch::Dense: return i == 0 && axis < rank - 1 ? axis : mixed;
    case Batch::Mixed: return mixed;
    case Batch::FirstAxis: return axis == 0 ? 0 : mixed;
    case Batch::Matmul: return axis < rank - (i == 0 ? 1 : 2) ? from_the_end : mixed;
    case Batch::Attention: {
      const bool keeps_rows = i != 1 && i != 2 && !setting_or(entry, "is_causal", false);
      return axis < rank - (keeps_rows ? 1 : 2) ? from_the_end : mixed;
    }
    case Batch::Reshape: return reshaped_axis(in, out, axis, samples_);
    case Batch::Permute: {
      const Shape order = setting_or<Shape>(entry, "axes", {});
      return std::ranges::find(order, axis) - order.begin();
    }
    case Batch::AlongAxes:
    case Batch::Sum: {
      const Shape along = axes_of(entry);
      if (std::ranges::count(along, axis) > 0) return batch_of(entry) == Batch::Sum ? summed : mixed;
      const auto dropped = std::ranges::count_if(along, [&](std::int64_t other) { return other < axis; });
      return std::ssize(out) == rank ? axis : axis - dropped;
    }
    case Batch::Pad: {
      Shape amounts = setting_or<Shape>(entry, "amounts", {});  // two for each axis, from the last
      amounts.resize(2 * rank);
      return amounts[2 * (rank - 1 - axis)] == 0 && amounts[2 * (rank - 1 - axis) + 1] == 0 ? axis : mixed;
    }
    case Batch::ClassLoss: return axis != 0 ? mixed : out.empty() ? summed : 0;
    case Batch::Unknown: break;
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
  const char* const advice = entry.descriptor != nullptr ? entry.descriptor->advice : nullptr;
  fail("per_sample_grads: {} mixes the samples of the batch, so they have no gradients of their own{}{}",
       describe_op(entry), advice ? "; " : "", advice ? advice : "");
}

}  // namespace voxgrad

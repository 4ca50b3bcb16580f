#include <algorithm>
#include <voxgrad/rearrange.hpp>

#include "checks.hpp"
#include "layout.hpp"
#include "op_descriptor.hpp"
#include "spatial/blend.hpp"

namespace voxgrad {
namespace {

constexpr OpDescriptor pad_op = {"pad", Batch::Pad, Window::Pad};
constexpr std::int64_t largest_amount = std::int64_t{1} << 24;

// dx is dy padded by the opposite amounts: what was added is cut off, and what was cut off gets zeros.
Tensor pad_with_value(const Tensor& x, const Shape& amounts, const Shape& shape, double value) {
  const OpScope scope(pad_op);
  Tensor y = empty_in_order(shape, memory_order(x), x.dtype());
  Tensor source = x.detach();
  Tensor middle = y;
  for (std::int64_t i = 0; i < std::ssize(amounts) / 2; ++i) {
    const std::int64_t axis = x.dim() - 1 - i;
    const std::int64_t front = amounts[2 * i];
    const std::int64_t begin = std::clamp<std::int64_t>(front, 0, shape[axis]);
    const std::int64_t end = std::clamp<std::int64_t>(front + x.size(axis), 0, shape[axis]);
    middle.slice(axis, 0, begin).fill_(value);
    middle.slice(axis, end, shape[axis]).fill_(value);
    middle = middle.slice(axis, begin, end);
    source = source.slice(axis, begin - front, end - front);
  }
  middle.copy_(source);
  const OpSettings settings = {{"amounts", amounts}, {"mode", "constant", false}, {"value", value, value != 0}};
  return record(pad_op, {x}, y, {.settings = settings}, [amounts](Backward& back) {
    Shape opposite = amounts;
    for (std::int64_t& amount : opposite) amount = -amount;
    back.give(0, pad(back.dy(), opposite));
  });
}

// Each output copies one input voxel.
Tensor pad_from_edges(const Tensor& x, Shape amounts, PadMode mode) {
  if (amounts.size() > 6)
    fail("pad: only the Constant mode pads more than 3 axes, but got amounts {}", to_string(amounts));
  if (x.dim() == 4 || x.dim() == 5) {  // all of an image's or a volume's axes, so that its channels stay channels
    amounts.resize(std::max<std::size_t>(amounts.size(), 2 * (x.dim() - 2)));
  }
  std::vector<kernels::AxisWindows> axes;
  for (std::int64_t i = std::ssize(amounts) / 2 - 1; i >= 0; --i) {
    const std::int64_t axis = x.dim() - 1 - i;
    const std::int64_t last = x.size(axis) - 1;
    const std::int64_t most = std::max(amounts[2 * i], amounts[2 * i + 1]);
    // A circle is made of what is left after cropping.
    const std::int64_t first = std::max<std::int64_t>(-amounts[2 * i], 0);
    const std::int64_t circle = last + 1 - first + std::min<std::int64_t>(amounts[2 * i + 1], 0);
    if (last < 0 || (mode == PadMode::Reflect && most > last) || (mode == PadMode::Circular && most > circle)) {
      fail("pad: axis {} of input {} is too short to take {} more from its own elements", axis, to_string(x.shape()),
           most);
    }
    kernels::AxisWindows& windows = axes.emplace_back(kernels::AxisWindows{.input_size = last + 1});
    for (std::int64_t position = -amounts[2 * i]; position <= last + amounts[2 * i + 1]; ++position) {
      const std::int64_t edge = std::clamp<std::int64_t>(position, 0, last);
      windows.taps.push_back({{mode == PadMode::Replicate ? edge
                               : mode == PadMode::Reflect ? 2 * edge - position
                                                          : first + (position - first + circle) % circle}});
    }
  }
  const char* name = mode == PadMode::Replicate ? "replicate" : mode == PadMode::Reflect ? "reflect" : "circular";
  return blend(pad_op, x, axes, {{"amounts", amounts}, {"mode", name}});
}

}  // namespace

Tensor pad(const Tensor& x, const Shape& amounts, const PadOptions& options) {
  check_defined("pad", "input", x);
  if (amounts.size() % 2 != 0 || std::ssize(amounts) > 2 * x.dim()) {
    fail("pad: expected two amounts for each of up to {} axes of input {}, but got {}", x.dim(), to_string(x.shape()),
         to_string(amounts));
  }
  if (std::ranges::any_of(amounts,
                          [](std::int64_t amount) { return amount > largest_amount || amount < -largest_amount; })) {
    fail("pad: amounts must be within {} of 0, but are {}", largest_amount, to_string(amounts));
  }
  Shape shape = x.shape();
  for (std::size_t i = 0; i < amounts.size(); ++i) shape[shape.size() - 1 - i / 2] += amounts[i];
  if (std::ranges::any_of(shape, [](std::int64_t size) { return size < 0; })) {
    fail("pad: amounts {} crop more than input {} has", to_string(amounts), to_string(x.shape()));
  }
  if (options.mode == PadMode::Constant) return pad_with_value(x, amounts, shape, options.value);
  if (options.value != 0) fail("pad: only the Constant mode takes a value, but got {}", options.value);
  return pad_from_edges(x, amounts, options.mode);
}

}  // namespace voxgrad

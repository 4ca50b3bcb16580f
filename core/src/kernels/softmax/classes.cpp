#include "kernels/classes.hpp"

#include <utility>

#include "kernels/axis_split.hpp"
#include "kernels/copy.hpp"
#include "kernels/dispatch.hpp"
#include "kernels/reader.hpp"
#include "kernels/runs.hpp"
#include "kernels/simd/classes.hpp"
#include "kernels/simd/last_axis.hpp"
#include "layout.hpp"
#include "precision.hpp"

namespace voxgrad::kernels {
namespace {

// A power costs several times a copy, so tasks are smaller than elsewhere.
constexpr std::int64_t blocks_per_task = 8;

// How x is cut into blocks of voxels with all their classes. Voxels are numbered in x's order in memory.
struct Cut {
  Cut(const Tensor& x, std::int64_t axis) : order(memory_order(x)), split(split_at(x.shape(), order, axis)) {
    for (const std::int64_t other : order) {
      if (other != axis) voxel_order.push_back(other < axis ? other : other - 1);
    }
    stretch = split.inner == 1 ? split.outer : split.inner;
    if (x.numel() == 0) return;
    // Classes that lie apart are each read on their own, which pays only for longer stretches.
    const std::int64_t elements = split.inner == 1 ? elements_per_block : 4 * elements_per_block;
    pitch = simd::round_up_to_vectors(std::min({stretch, divide_up(elements, split.size), elements_per_block / 2}));
    blocks_per_stretch = divide_up(stretch, pitch);
    blocks = split.outer * split.inner / stretch * blocks_per_stretch;
  }

  std::int64_t tasks() const { return divide_up(blocks, blocks_per_task); }

  Shape order;
  Shape voxel_order;  // the same for a tensor that lacks the class axis
  AxisSplit split;
  std::int64_t stretch = 0;  // voxels that follow each other evenly; no block crosses the end of one
  std::int64_t pitch = 0;
  std::int64_t blocks_per_stretch = 0;
  std::int64_t blocks = 0;
};

// One block, as a task sees it.
template <class T>
struct Planes {
  void load(Reader<T>& reader, T* planes) const {
    const std::int64_t classes = block.classes;
    if (split.inner == 1) return loops.split(reader.read(first_voxel * classes, block.voxels * classes), block, planes);
    for (std::int64_t c = 0; c < classes; ++c) {
      std::copy_n(reader.read(start_of_plane(c), block.voxels), block.voxels, planes + c * block.pitch);
    }
  }

  // Writes block.x to its place in a dense result.
  void store(T* result) const {
    if (split.inner == 1) return loops.merge(block, result + first_voxel * block.classes);
    for (std::int64_t c = 0; c < block.classes; ++c) {
      std::copy_n(block.x + c * block.pitch, block.voxels, result + start_of_plane(c));
    }
  }

  std::int64_t start_of_plane(std::int64_t c) const {
    return (first_voxel / split.inner * split.size + c) * split.inner + first_voxel % split.inner;
  }

  simd::ClassLoops<T> loops;
  AxisSplit split;
  simd::ClassBlock<T> block;
  std::int64_t task = 0;
  std::int64_t first_voxel = 0;
  const T* dterms = nullptr;
};

// The inputs of a pass. All but x may be undefined.
struct Inputs {
  Tensor x = {};
  Tensor dy = {};
  Tensor labels = {};
  std::int64_t ignored = 0;
  Tensor dterms = {};
};

// Calls `body(planes)` for each block, with the inputs loaded.
template <class T, class Body>
void for_each_block(const Cut& cut, const Inputs& inputs, const Body& body) {
  const Walk x(inputs.x, cut.order);
  const Walk dy = inputs.dy.defined() ? Walk(inputs.dy, cut.order) : x;
  const Walk labels = inputs.labels.defined() ? Walk(inputs.labels, cut.voxel_order) : x;
  const Walk dterms = inputs.dterms.defined() ? Walk(inputs.dterms, cut.voxel_order) : x;
  const std::int64_t planes_size = cut.split.size * cut.pitch;

  parallel_for(cut.tasks(), [&](std::int64_t task) {
    Reader<T> x_reader(x);
    Reader<T> dy_reader(dy);
    Reader<T> label_reader(labels);
    Reader<T> dterm_reader(dterms);
    const auto scratch = allocate_scratch<T>(2 * planes_size + cut.pitch);
    std::fill_n(scratch.get(), 2 * planes_size, T(0));
    Planes<T> planes = {.loops = std::get<simd::ClassLoops<T>>(simd::class_loops()),
                        .split = cut.split,
                        .block = {.classes = cut.split.size,
                                  .pitch = cut.pitch,
                                  .x = scratch.get(),
                                  .other = scratch.get() + planes_size,
                                  .ignored = static_cast<T>(inputs.ignored)},
                        .task = task};
    simd::ClassBlock<T>& block = planes.block;
    for (std::int64_t i = task * blocks_per_task; i < std::min(cut.blocks, (task + 1) * blocks_per_task); ++i) {
      const std::int64_t start = i % cut.blocks_per_stretch * cut.pitch;
      planes.first_voxel = i / cut.blocks_per_stretch * cut.stretch + start;
      block.voxels = std::min(cut.pitch, cut.stretch - start);
      planes.load(x_reader, block.x);
      if (inputs.dy.defined()) planes.load(dy_reader, block.other);
      if (inputs.labels.defined()) block.labels = label_reader.read_vectors(planes.first_voxel, block.voxels);
      if (inputs.dterms.defined()) planes.dterms = dterm_reader.read_vectors(planes.first_voxel, block.voxels);
      body(planes);
    }
  });
}

Tensor result_like(const Tensor& x) { return empty_in_order(x.shape(), memory_order(x), working_dtype(x.dtype())); }

// Fills a result that is like x with what `body(planes)` leaves in each block's x.
template <class Body>
Tensor map_blocks(const Inputs& inputs, std::int64_t axis, Tensor result, const Body& body) {
  const Cut cut(inputs.x, axis);
  with_float_type(result.dtype(), [&]<class T>() {
    T* const first = elements_to_write<T>(result);
    for_each_block<T>(cut, inputs, [&](const Planes<T>& planes) {
      body(planes);
      planes.store(first);
    });
  });
  return result;
}

// The `count` sums that `body(planes, sums)` adds to. Each task has its own, and they are added in order.
template <class T, class Body>
std::vector<double> sum_blocks(const Cut& cut, const Inputs& inputs, std::int64_t count, const Body& body) {
  std::vector<double> parts(cut.tasks() * count);
  for_each_block<T>(cut, inputs, [&](const Planes<T>& planes) { body(planes, &parts[planes.task * count]); });
  std::vector<double> sums(count);
  for (std::size_t i = 0; i < parts.size(); ++i) sums[i % count] += parts[i];
  return sums;
}

template <class T>
simd::Entropy<T> in_lanes(const Entropy& entropy, const Tensor& weight) {
  return {elements_of<T>(weight), static_cast<T>(entropy.gamma), static_cast<T>(entropy.smoothing),
          entropy.from_logits};
}

// Many classes that lie side by side fill vectors as they are, and need no planes.
bool has_long_rows(const Tensor& x, std::int64_t axis) {
  return x.size(axis) >= 2 * simd::max_lanes && split_at(x.shape(), memory_order(x), axis).inner == 1;
}

// The same with `body(loops, rows, x, dy, result)`, for a few long rows at a time.
template <class Body>
Tensor map_rows(const Tensor& x, const Tensor& dy, std::int64_t length, Tensor result, const Body& body) {
  const Shape order = memory_order(x);
  const Walk x_walk(x, order);
  const Walk dy_walk = dy.defined() ? Walk(dy, order) : x_walk;
  const Partition tasks = Partition::at_most(x.numel() / length, blocks_per_task * elements_per_block / length);
  with_float_type(result.dtype(), [&]<class T>() {
    const auto loops = std::get<simd::LastAxisLoops<T>>(simd::last_axis_loops());
    T* const first = elements_to_write<T>(result);
    parallel_for(tasks.parts, [&](std::int64_t task) {
      const std::int64_t begin = tasks.begin(task) * length;
      const std::int64_t count = tasks.length(task) * length;
      Reader<T> x_reader(x_walk);
      Reader<T> dy_reader(dy_walk);
      body(loops, simd::DenseRows{tasks.length(task), length}, x_reader.read(begin, count),
           dy.defined() ? dy_reader.read(begin, count) : nullptr, first + begin);
    });
  });
  return result;
}

}  // namespace

Tensor softmax(const Tensor& x, std::int64_t axis, bool take_log, const Tensor& into) {
  const Tensor result = into.defined() ? into : result_like(x);
  if (has_long_rows(x, axis)) {
    return map_rows(x, {}, x.size(axis), result,
                    [&](const auto& loops, simd::DenseRows rows, auto* logits, auto* /*dy*/, auto* y) {
                      loops.softmax(rows, logits, y, take_log);
                    });
  }
  return map_blocks({.x = x}, axis, result, [&](const auto& planes) { planes.loops.softmax(planes.block, take_log); });
}

Tensor softmax_grad(const Tensor& y, const Tensor& dy, std::int64_t axis, bool took_log) {
  if (has_long_rows(y, axis)) {
    return map_rows(y, dy, y.size(axis), result_like(y),
                    [&](const auto& loops, simd::DenseRows rows, auto* p, auto* dp, auto* dx) {
                      loops.softmax_grad(rows, p, dp, dx, took_log);
                    });
  }
  return map_blocks({.x = y, .dy = dy}, axis, result_like(y),
                    [&](const auto& planes) { planes.loops.softmax_grad(planes.block, took_log); });
}

std::optional<std::int64_t> find_stray_label(const Tensor& labels, std::int64_t classes,
                                             std::optional<std::int64_t> ignored) {
  const Runs<1> runs({without_repeats(labels)});
  const auto* const first = elements_of<std::int32_t>(labels);
  const std::int64_t step = runs.steps()[0];
  // Compared as unsigned 32-bit numbers, negative labels are large, and the loop vectorises.
  const auto limit = static_cast<std::uint32_t>(std::min<std::int64_t>(classes, std::int64_t{1} << 31));
  const bool can_ignore = ignored && std::in_range<std::int32_t>(*ignored);
  const auto skipped = static_cast<std::int32_t>(can_ignore ? *ignored : 0);  // 0 is a class anyway
  const auto is_stray = [=](std::int32_t label) {
    return static_cast<int>(static_cast<std::uint32_t>(label) >= limit && label != skipped);
  };

  std::vector<std::optional<std::int64_t>> strays(runs.tasks());
  parallel_for(runs.tasks(), [&](std::int64_t task) {
    runs.for_each_in(task, [&](const Runs<1>::Offsets& offsets, std::int64_t length) {
      const std::int32_t* run = first + offsets[0];
      int any = 0;
      for (std::int64_t i = 0; i < length; ++i) any |= is_stray(run[i * step]);
      for (std::int64_t i = 0; any != 0 && !strays[task]; ++i) {
        if (is_stray(run[i * step]) != 0) strays[task] = run[i * step];
      }
    });
  });
  const auto found = std::ranges::find_if(strays, [](const auto& stray) { return stray.has_value(); });
  return found == strays.end() ? std::nullopt : *found;
}

EntropyTerms entropy_terms(const Entropy& entropy, const Tensor& x, const Tensor& labels, bool wants_terms) {
  const Cut cut(x, 1);
  Tensor terms = wants_terms ? empty_in_order(labels.shape(), cut.voxel_order, working_dtype(x.dtype())) : Tensor();
  const Tensor weight = tensor_of(entropy.weight, {x.size(1)}, working_dtype(x.dtype()));
  const std::vector<double> sums = with_float_type(x.dtype(), [&]<class T>() {
    T* const first = wants_terms ? elements_to_write<T>(terms) : nullptr;
    const Inputs inputs = {.x = x, .labels = labels, .ignored = entropy.ignored};
    return sum_blocks<T>(cut, inputs, 2, [&](const Planes<T>& planes, double* task_sums) {
      std::array<T, elements_per_block> block_terms;
      planes.loops.entropy(planes.block, in_lanes<T>(entropy, weight), block_terms.data(), task_sums);
      if (wants_terms) std::copy_n(block_terms.data(), planes.block.voxels, first + planes.first_voxel);
    });
  });
  return {terms, sums[0], sums[1]};
}

Tensor entropy_grad(const Entropy& entropy, const Tensor& x, const Tensor& labels, const Tensor& dterms) {
  const Tensor weight = tensor_of(entropy.weight, {x.size(1)}, working_dtype(x.dtype()));
  const Inputs inputs = {.x = x, .labels = labels, .ignored = entropy.ignored, .dterms = dterms};
  return map_blocks(inputs, 1, result_like(x), [&]<class T>(const Planes<T>& planes) {
    planes.loops.entropy_grad(planes.block, in_lanes<T>(entropy, weight), planes.dterms);
  });
}

Tensor dice_sums(const Tensor& x, const Tensor& labels, std::int64_t ignored) {
  Tensor sums = empty({x.size(1), 2}, DType::Float64);
  const std::vector<double> values = with_float_type(x.dtype(), [&]<class T>() {
    const auto add = [](const Planes<T>& planes, double* own) { planes.loops.dice_sums(planes.block, own); };
    return sum_blocks<T>(Cut(x, 1), {.x = x, .labels = labels, .ignored = ignored}, sums.numel(), add);
  });
  std::ranges::copy(values, elements_to_write<double>(sums));
  return sums;
}

Tensor dice_sums_grad(const Tensor& x, const Tensor& labels, std::int64_t ignored, const Tensor& dsums) {
  const Tensor factors = dense_in(dsums, logical_order(dsums.dim()), working_dtype(x.dtype()));
  const Inputs inputs = {.x = x, .labels = labels, .ignored = ignored};
  return map_blocks(inputs, 1, result_like(x), [&]<class T>(const Planes<T>& planes) {
    planes.loops.dice_grad(planes.block, elements_of<T>(factors));
  });
}

}  // namespace voxgrad::kernels

// Walking several tensors of one shape together, whatever their strides.
#pragma once
#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>
#include <voxgrad/parallel.hpp>
#include <voxgrad/tensor.hpp>

#include "layout.hpp"
#include "partition.hpp"

namespace voxgrad::kernels {

/// Elements in one task of a loop that does little with each: enough to hide the cost of waking a thread.
constexpr std::int64_t elements_per_task = 1 << 15;

/// The same for a loop over this many elements in all. Smaller loops take smaller tasks, down to a point, so that many
/// threads each get several. It is a multiple of 1024, and depends on nothing but its argument.
constexpr std::int64_t task_size(std::int64_t elements) {
  return std::clamp<std::int64_t>(round_up(elements / 128, 1024), elements_per_task / 8, elements_per_task);
}

/// Cuts `K` tensors of one shape into runs: stretches along which each tensor has one constant step.
/// The walk follows the first tensor's memory, and axes that are adjacent in every tensor are merged, so that
/// tensors laid out alike make one long run. The cut into tasks depends on the shape and strides alone.
template <std::size_t K>
class Runs {
 public:
  using Offsets = std::array<std::int64_t, K>;

  /// If each element stands for the `work` of many, such as a whole line to sort, tasks have that many times fewer.
  explicit Runs(const std::array<Tensor, K>& tensors, std::int64_t work = 1)
      : elements_(tensors[0].numel()), per_task_(divide_up(task_size(elements_ * work), work)) {
    // Most loops are over contiguous tensors, and many are so short that finding their runs would take the most time.
    if (std::ranges::all_of(tensors, [&](const Tensor& t) { return t.strides() == tensors[0].strides(); }) &&
        tensors[0].is_contiguous()) {
      axes_ = {{elements_, {}}, {}};
      axes_[0].steps.fill(1);
      return;
    }
    Shape order = memory_order(tensors[0]);
    std::ranges::reverse(order);
    for (const std::int64_t axis : order) {
      Axis next{tensors[0].shape()[axis], {}};
      for (std::size_t k = 0; k < K; ++k) next.steps[k] = tensors[k].strides()[axis];
      if (next.size == 1) continue;
      if (!axes_.empty() && axes_.back().leads_into(next)) {
        axes_.back().size *= next.size;
      } else {
        axes_.push_back(next);
      }
    }
    axes_.resize(std::max<std::size_t>(axes_.size(), 2));
  }

  /// Each tensor's step along a run, in elements.
  const Offsets& steps() const { return axes_[0].steps; }

  std::int64_t tasks() const { return divide_up(elements_, per_task_); }

  /// Each tensor's step from one run of a stack to the next.
  const Offsets& stack_steps() const { return axes_[1].steps; }

  /// Calls `body(offsets, runs, length)` for each stack of evenly spaced runs of one task, in order.
  template <class Body>
  void for_each_stack_in(std::int64_t task, const Body& body) const {
    const Axis& inner = axes_[0];
    const Axis& outer = axes_[1];
    const std::int64_t end = std::min(elements_, (task + 1) * per_task_);
    for (std::int64_t done = task * per_task_; done < end;) {
      const Offsets offsets = offsets_of(done);
      if (const std::int64_t left = inner.size - done % inner.size; left < inner.size || end - done < inner.size) {
        const std::int64_t length = std::min(left, end - done);
        body(offsets, 1, length);
        done += length;
        continue;
      }
      // Whole runs, up to the end of the next axis, need no more divisions.
      const std::int64_t runs = std::min(outer.size - done / inner.size % outer.size, (end - done) / inner.size);
      body(offsets, runs, inner.size);
      done += runs * inner.size;
    }
  }

  /// Calls `body(offsets, length)` for each run of one task, in order.
  template <class Body>
  void for_each_in(std::int64_t task, const Body& body) const {
    for_each_stack_in(task, [&](Offsets offsets, std::int64_t runs, std::int64_t length) {
      for (std::int64_t run = 0; run < runs; ++run) {
        body(offsets, length);
        for (std::size_t k = 0; k < K; ++k) offsets[k] += stack_steps()[k];
      }
    });
  }

  /// Calls `body(offsets, length)` for every run, on all threads.
  template <class Body>
  void for_each(const Body& body) const {
    parallel_for(tasks(), [&](std::int64_t task) { for_each_in(task, body); });
  }

 private:
  struct Axis {
    std::int64_t size = 1;
    Offsets steps = {};

    bool leads_into(const Axis& outer) const {
      for (std::size_t k = 0; k < K; ++k) {
        if (outer.steps[k] != size * steps[k]) return false;
      }
      return true;
    }
  };

  Offsets offsets_of(std::int64_t element) const {
    Offsets offsets = {};
    for (const Axis& axis : axes_) {
      for (std::size_t k = 0; k < K; ++k) offsets[k] += element % axis.size * axis.steps[k];
      element /= axis.size;
    }
    return offsets;
  }

  std::int64_t elements_;
  std::int64_t per_task_;
  std::vector<Axis> axes_;  // innermost first
};

}  // namespace voxgrad::kernels

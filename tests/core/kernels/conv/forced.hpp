// Running a form of Winograd's algorithm on a plan of the test's choosing.
#pragma once
#include "core/kernels/conv/layer.hpp"
#include "kernels/conv/problem/grid.hpp"
#include "kernels/conv/problem/resolved.hpp"
#include "kernels/conv/problem/workspace.hpp"
#include "runtime/pool.hpp"

inline kernels::View<float> view_of(vg::Tensor t) {
  const vg::Shape& step = t.strides();
  return {t.strided_data<float>(),    t.size(0), t.size(1), {t.size(2), t.size(3), t.size(4)}, step[0], step[1],
          {step[2], step[3], step[4]}};
}

/// The result of `algorithm(problem, *plan_of(problem), workspace)`, for a layer that is not transposed.
vg::Tensor run_planned(const auto& plan_of, const auto& algorithm, const Operands& operands, Pass pass,
                       int threads = 1) {
  vg::Tensor result = operands.blank(pass);
  const kernels::Problem<float> problem = {.conv = vg::ResolvedConv::of(operands.geometry),
                                           .pass = pass,
                                           .x = view_of(pass == Pass::InputGrad ? result : operands.x),
                                           .y = view_of(pass == Pass::Output ? result : operands.dy),
                                           .weight = view_of(pass == Pass::WeightGrad ? result : operands.weight),
                                           .bias = pass == Pass::Output ? operands.bias.data<float>() : nullptr,
                                           .threads = threads};
  const auto plan = plan_of(problem).value();
  kernels::Workspace measuring;
  algorithm(problem, plan, measuring);
  const vg::PooledBytes shared(measuring.shared_bytes());
  const vg::PooledBytes own(measuring.own_bytes(), problem.threads);
  const vg::PooledBytes weights(measuring.weight_bytes());
  std::fill_n(own.data(), own.size(), std::byte{0xff});  // NaN, should scratch memory be read before it is written
  kernels::Workspace workspace(shared.data(), {own.data(), own.worker_step()}, weights.data(), /*has_weights=*/false);
  algorithm(problem, plan, workspace);
  return result;
}

/// A layer that needs the scheme for `served` along `axis`, and has a kernel of 1 along the others.
inline Layer layer_for(const kernels::GridAxis& served, int axis, vg::Int3 size) {
  Layer layer = {.inputs = 3, .outputs = 5, .size = size, .kernel = 1, .options = {}};
  vg::Int3 padding = 0;
  layer.size[axis] = 21;
  layer.kernel[axis] = served.kernel;
  layer.options.stride[axis] = served.down * served.up;
  padding[axis] =
      served.up == 1 ? served.kernel / 2 * (served.kernel == served.down ? 0 : 1) : served.kernel - 1 - served.pad;
  layer.options.padding = padding;
  return layer;
}

/// A scheme with a stride serves only one direction.
inline std::vector<Pass> passes_for(const kernels::GridAxis& served) {
  if (served.up > 1) return {Pass::InputGrad};
  return served.down > 1 ? std::vector{Pass::Output, Pass::WeightGrad}
                         : std::vector(all_passes.begin(), all_passes.end());
}

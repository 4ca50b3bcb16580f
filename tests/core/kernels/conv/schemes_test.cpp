// Each of Winograd's schemes, forced along each axis, whether or not the planner would ever choose it there.
#include "kernels/conv/winograd/schemes.hpp"

#include "core/kernels/conv/layer.hpp"
#include "kernels/conv/problem/resolved.hpp"
#include "kernels/conv/winograd/winograd.hpp"
#include "runtime/pool.hpp"

namespace {

kernels::View<float> view_of(vg::Tensor t) {
  const vg::Shape& step = t.strides();
  return {t.strided_data<float>(),    t.size(0), t.size(1), {t.size(2), t.size(3), t.size(4)}, step[0], step[1],
          {step[2], step[3], step[4]}};
}

vg::Tensor run_with(const kernels::SchemeChoice& forced, const Operands& operands, Pass pass) {
  vg::Tensor result = operands.blank(pass);
  const kernels::Problem<float> problem = {.conv = vg::ResolvedConv::of(operands.geometry),
                                           .pass = pass,
                                           .x = view_of(pass == Pass::InputGrad ? result : operands.x),
                                           .y = view_of(pass == Pass::Output ? result : operands.dy),
                                           .weight = view_of(pass == Pass::WeightGrad ? result : operands.weight),
                                           .bias = pass == Pass::Output ? operands.bias.data<float>() : nullptr};
  const kernels::WinogradPlan plan = kernels::plan_winograd(problem, forced).value();
  EXPECT_EQ(plan.schemes, forced);
  kernels::Workspace measuring;
  kernels::winograd(problem, plan, measuring);
  const vg::PooledBytes shared(measuring.shared_bytes());
  const vg::PooledBytes own(measuring.own_bytes(), problem.threads);
  const vg::PooledBytes weights(measuring.weight_bytes());
  kernels::Workspace workspace(shared.data(), {own.data(), own.worker_step()}, weights.data(), /*has_weights=*/false);
  kernels::winograd(problem, plan, workspace);
  return result;
}

TEST(Kernels, AgreeOnEveryWinogradScheme) {
  ASSERT_EQ(kernels::schemes[0].axis.kernel, 1) << "the other two axes use this scheme";
  for (int index = 0; index < std::ssize(kernels::schemes); ++index) {
    const kernels::GridAxis& served = kernels::schemes[index].axis;
    for (int axis = 0; axis < 3; ++axis) {
      Layer layer = {.inputs = 3, .outputs = 5, .size = {2, 3, 2}, .kernel = 1, .options = {}};
      vg::Int3 padding = 0;
      layer.size[axis] = 21;
      layer.kernel[axis] = served.kernel;
      layer.options.stride[axis] = served.down * served.up;
      padding[axis] = served.up == 1 ? served.kernel / 2 : served.kernel - 1 - served.pad;
      layer.options.padding = padding;
      const Operands operands(layer.geometry());
      kernels::SchemeChoice forced = {};
      forced[axis] = index;

      for (const Pass pass : all_passes) {
        if ((pass == Pass::InputGrad ? served.down : served.up) != 1) continue;  // a scheme for the other direction
        const vg::Tensor want = operands.in_double(pass, Algorithm::Reference);
        for_each_conv_target([&] {
          EXPECT_LT(relative_error(run_with(forced, operands, pass), want), 2e-6)
              << "scheme " << index << " along axis " << axis << " in pass " << static_cast<int>(pass);
        });
      }
    }
  }
}

}  // namespace

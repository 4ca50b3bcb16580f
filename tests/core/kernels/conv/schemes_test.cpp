// Each of Winograd's schemes, forced along each axis, whether or not the planner would ever choose it there.
#include "kernels/conv/winograd/schemes.hpp"

#include "core/kernels/conv/forced.hpp"
#include "kernels/conv/winograd/winograd.hpp"

namespace {

TEST(Kernels, AgreeOnEveryWinogradScheme) {
  ASSERT_EQ(kernels::schemes[0].axis.kernel, 1) << "the other two axes use this scheme";
  for (int index = 0; index < std::ssize(kernels::schemes); ++index) {
    const kernels::GridAxis& served = kernels::schemes[index].axis;
    for (int axis = 0; axis < 3; ++axis) {
      const Operands operands(layer_for(served, axis, {2, 3, 2}).geometry());
      kernels::SchemeChoice forced = {};
      forced[axis] = index;
      const auto plan_of = [&](const kernels::Problem<float>& problem) {
        const std::optional<kernels::WinogradPlan> plan = kernels::plan_winograd(problem, forced);
        EXPECT_EQ(plan.value().schemes, forced);
        return plan;
      };
      for (const Pass pass : passes_for(served)) {
        const vg::Tensor want = operands.in_double(pass, Algorithm::Reference);
        for_each_conv_target([&] {
          EXPECT_LT(relative_error(run_planned(plan_of, kernels::winograd, operands, pass), want), 2e-6)
              << "scheme " << index << " along axis " << axis << " in pass " << static_cast<int>(pass);
        });
      }
    }
  }
}

}  // namespace

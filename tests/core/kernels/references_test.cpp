// The fast norm and softmax kernels against the plain ones, in both layouts and on every SIMD target.
#include <voxgrad/random.hpp>

#include "kernels/classes.hpp"
#include "kernels/norm/reference.hpp"
#include "kernels/softmax/reference.hpp"
#include "support/expect.hpp"
#include "support/machine.hpp"

namespace {

namespace kernels = vg::kernels;

void expect_near(const vg::Tensor& got, const std::vector<double>& want) {
  EXPECT_LT(relative_error(got, vg::tensor(want, got.shape())), 2e-6);
}

void expect_norm_agrees(const kernels::Norm& norm, std::int64_t channels, std::int64_t voxels) {
  const vg::Tensor x = vg::randn({2, channels, voxels});
  const vg::Tensor dy = vg::randn(x.shape());
  const vg::Tensor weight = vg::randn({channels});
  const vg::Tensor bias = vg::randn({channels});
  kernels::ReferenceNorm want(norm, x.to_vector<double>(), voxels, weight.to_vector<double>(),
                              bias.to_vector<double>());
  want.backward(dy.to_vector<double>());
  for_each_simd_target([&] {
    for (const vg::Tensor& input : {x, x.channels_last()}) {
      const auto [y, statistics] = kernels::norm_output(norm, input, weight, bias, {});
      const kernels::NormGrads grads = kernels::norm_grads(norm, {input, false, weight, bias, statistics}, dy, true);
      expect_near(y, want.y);
      expect_near(grads.dx, want.dx);
      expect_near(grads.dweight, want.dweight);
      expect_near(grads.dbias, want.dbias);
    }
  });
}

TEST(Kernels, NormsAgreeWithThePlainOne) {
  vg::manual_seed(1);
  for (const std::int64_t channels : {6, 16, 34}) {
    for (const std::int64_t voxels : {5, 1031}) {
      expect_norm_agrees({.slope = 0.01}, channels, voxels);
      expect_norm_agrees({.channels_per_group = 2}, channels, voxels);
      expect_norm_agrees({.over_batch = true, .slope = 0}, channels, voxels);
    }
  }
}

TEST(Kernels, SoftmaxAgreesWithThePlainOne) {
  for (const std::int64_t classes : {2, 3, 4, 7, 17}) {
    const vg::Tensor x = vg::randn({531, classes});
    const vg::Tensor dp = vg::randn(x.shape());
    std::vector<double> p;
    std::vector<double> dx;
    for (std::int64_t voxel = 0; voxel < x.size(0); ++voxel) {
      const std::vector<double> own = kernels::reference_softmax(x.select(0, voxel).to_vector<double>());
      const std::vector<double> grad = kernels::reference_softmax_grad(own, dp.select(0, voxel).to_vector<double>());
      p.insert(p.end(), own.begin(), own.end());
      dx.insert(dx.end(), grad.begin(), grad.end());
    }
    for_each_simd_target([&] {
      for (const vg::Tensor& input : {x, x.transpose(0, 1).contiguous().transpose(0, 1)}) {
        const vg::Tensor got = kernels::softmax(input, 1, /*take_log=*/false);
        expect_near(got, p);
        expect_near(kernels::softmax_grad(got, dp, 1, /*took_log=*/false), dx);
      }
    });
  }
}

}  // namespace

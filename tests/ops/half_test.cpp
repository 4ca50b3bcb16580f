// Float16 and BFloat16: conversions, promotion, convolutions and Autocast. every_op_test.cpp has the other ops.
#include <bit>
#include <cmath>
#include <sstream>
#include <voxgrad/kernels.hpp>
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"
#include "support/machine.hpp"
#include "support/scratch_folder.hpp"

namespace {

using enum vg::DType;
using vg::Tensor;

// Every finite value survives, a float just beside the midpoint of two neighbours goes to the nearer, and the midpoint
// itself to the even one. That holds one number at a time, and in vectors.
template <class Half>
void expect_rounding_to_even(int infinity_bits) {
  const auto value_of = [](int bits) -> double { return std::bit_cast<Half>(static_cast<std::uint16_t>(bits)); };
  std::vector<float> given;
  std::vector<Half> wanted;
  for (int bits = 0; bits < infinity_bits; ++bits) {
    const double gap =
        bits + 1 < infinity_bits ? value_of(bits + 1) - value_of(bits) : value_of(bits) - value_of(bits - 1);
    const auto middle = static_cast<float>(value_of(bits) + gap / 2);
    const std::array<std::pair<float, int>, 4> cases = {{{static_cast<float>(value_of(bits)), bits},
                                                         {std::nextafter(middle, 0.0F), bits},
                                                         {middle, bits + bits % 2},
                                                         {std::nextafter(middle, INFINITY), bits + 1}}};
    for (const auto& [value, result] : cases) {
      const bool is_negative = bits % 3 == 0;
      given.push_back(is_negative ? -value : value);
      wanted.push_back(std::bit_cast<Half>(static_cast<std::uint16_t>(result | (is_negative ? 0x8000 : 0))));
      ASSERT_EQ(Half(given.back()).bits, wanted.back().bits) << given.back();
    }
  }
  const Tensor halves = vg::tensor(wanted);
  const Tensor floats = vg::tensor(std::vector<float>(wanted.begin(), wanted.end()));
  for_each_simd_target([&] {
    EXPECT_TRUE(is_identical(vg::tensor(given).to(halves.dtype()), halves));
    EXPECT_TRUE(is_identical(halves.to(Float32), floats));
    EXPECT_EQ(vg::sum(vg::isnan(vg::full({17}, NAN).to(halves.dtype()))).item(), 17);
  });
}

TEST(Half, RoundsToNearestEven) {
  expect_rounding_to_even<vg::Float16>(0x7c00);
  expect_rounding_to_even<vg::BFloat16>(0x7f80);
  EXPECT_EQ(vg::Float16(65504).bits, 0x7bff);
  EXPECT_EQ(vg::Float16(0.1F).bits, 0x2e66);
  EXPECT_EQ(vg::BFloat16(0.1F).bits, 0x3dcd);
}

TEST(Half, IsMadeConvertedPrintedAndPromoted) {
  const Tensor h = vg::tensor({0.1, -2.5}, Float16);
  const Tensor b = h.to(BFloat16);
  EXPECT_EQ((std::ostringstream() << b).str(), "[0.1001,   -2.5]  (2) bfloat16");
  EXPECT_EQ(h.to_vector<std::int32_t>(), (std::vector{0, -2}));
  EXPECT_EQ(vg::sum(h == 0.1).item(), 1);
  EXPECT_EQ(vg::sum(vg::ones({4096}, BFloat16)).item(), 4096);  // a running sum in bfloat16 would stop at 256
  EXPECT_LT(vg::max(vg::rand({4096}, BFloat16)).item(), 1);
  EXPECT_EQ((h * 100000).at({0}), 10000);  // the number itself is never rounded to float16
  const std::vector<std::pair<Tensor, vg::DType>> results = {{h + b, Float32},
                                                             {h * vg::ones({2}), Float32},
                                                             {h * vg::ones({}), Float16},
                                                             {vg::ones({}, Float64) - b, BFloat16},
                                                             {h / vg::arange(2), Float16},
                                                             {vg::cat({h, h.to(Float64)}), Float64},
                                                             {vg::ones({2}) + h.to(Float64), Float64},
                                                             {vg::mse_loss(h, b), Float32}};
  for (std::size_t i = 0; i < results.size(); ++i) EXPECT_EQ(results[i].first.dtype(), results[i].second) << i;
}

TEST(Half, FilesKeepTheTypeOnRequest) {
  const ScratchFolder folder;
  for (const vg::DType dtype : {Float16, BFloat16}) {
    const Tensor x = vg::randn({1, 2, 3, 4}, dtype);
    vg::save_safetensors(folder / "x.safetensors", {{"x", x}});
    vg::save_npy(folder / "x.npy", x);
    vg::write_nifti(folder / "x.nii", x);
    EXPECT_TRUE(is_identical(vg::load_safetensors(folder / "x.safetensors", {.keep_half = true}).at("x"), x));
    EXPECT_TRUE(is_identical(vg::load_safetensors(folder / "x.safetensors").at("x"), x.to(Float32)));
    EXPECT_TRUE(
        is_identical(vg::load_npy(folder / "x.npy", {.keep_half = true}), dtype == Float16 ? x : x.to(Float32)));
    EXPECT_TRUE(is_identical(vg::load_npy(folder / "x.npy"), x.to(Float32)));
    EXPECT_TRUE(is_identical(vg::read_nifti(folder / "x.nii", dtype).data, x));
  }
}

TEST(Half, AConvolutionIsTheFloat32OneRounded) {
  struct Case {
    bool transposed;
    vg::Shape input;
    vg::Shape weight;
    vg::ConvOptions options;
  };
  std::vector<bool> interleaved(64 * 64);
  for (int cell = 0; cell < 64 * 64; ++cell) interleaved[cell] = cell / 64 % 4 == cell % 4;
  const std::vector<Case> cases = {
      {false, {1, 16, 11, 6, 7}, {16, 16, 3, 1, 1}, {.padding = {2, 0, 0}, .dilation = 2}},
      {false, {1, 12, 6, 5, 16}, {8, 16, 3, 1, 1}, {.stride = {2, 1, 1}, .data_layout = "NDHWC"}},
      {true, {1, 8, 6, 5, 4}, {8, 16, 4, 1, 1}, {.stride = {2, 1, 2}, .padding = vg::Padding::same()}},
      {false, {5, 16, 1, 9, 8}, {3, 16, 1, 1, 1}, {}},
      {false, {2, 20, 8, 9, 12}, {70, 20, 3, 3, 3}, {.padding = 1}},
      {false, {1, 19, 4, 5, 9}, {19, 1, 3, 3, 3}, {.padding = 1, .groups = 19}},
      {false, {1, 64, 3, 4, 5}, {64, 64, 1, 3, 3}, {.padding = 1, .connections = {64, 64, interleaved}}},
      {false, {1, 1, 16, 16, 16}, {32, 1, 7, 7, 7}, {.stride = 2, .padding = 3}}};
  for (const Case& use : cases) {
    const auto pattern = [](const vg::Shape& shape) {  // small whole numbers, whose sums float32 holds exactly
      return (vg::randint(-1, 2, {shape[0], shape[1], shape[2], 1, 1}) * vg::randint(2, {shape[3], shape[4]}))
          .to(BFloat16);
    };
    const Tensor x = pattern(use.input).set_requires_grad();
    const Tensor w = pattern(use.weight).to(Float32).set_requires_grad();
    const auto convolve = use.transposed ? vg::conv_transpose3d : vg::conv3d;
    vg::Tape tape;
    const Tensor whole = convolve(x.to(Float32), w, {}, use.options).to(BFloat16);
    const vg::Autocast half;
    const Tensor in_half = convolve(x, w, {}, use.options);
    const Tensor dy = pattern(whole.shape());
    const std::vector<Tensor> want = tape.grad(whole, {x, w}, {.dy = dy});
    const std::vector<Tensor> got = tape.grad(in_half, {x, w}, {.dy = dy});
    const vg::NoGrad unrecorded;
    EXPECT_LT(vg::max(vg::abs(in_half - whole)).item(), 0.01);
    EXPECT_LT(vg::max(vg::abs(got[0] - want[0])).item(), 0.01);
    EXPECT_LT(vg::max(vg::abs(got[1] - want[1])).item(), 1e-5 * vg::max(vg::abs(want[1])).item());
  }
}

TEST(Half, TheKernelCoreTakesAnyMixOfFloats) {
  namespace k = vg::kernels;
  const auto geometry = vg::ConvGeometry::conv3d({1, 1, 1, 1, 3}, {1, 1, 1, 1, 2});
  const std::array x = {vg::BFloat16(1), vg::BFloat16(2), vg::BFloat16(3)};
  const std::array weight = {10.0F, 1.0F};
  const vg::Float16 bias(0.5);
  std::array y = {vg::Float16(100), vg::Float16(-1), vg::Float16(200)};
  const k::Buffer every_other(y.data(), k::Strides{0, 0, 0, 0, 2});
  std::vector<std::byte> workspace(k::workspace_size(geometry, k::Pass::Output, Float16));
  k::conv_output(geometry, x.data(), weight.data(), &bias, every_other, {.accumulate = true, .workspace = workspace});
  EXPECT_EQ(std::vector<float>(y.begin(), y.end()), (std::vector<float>{112.5, -1, 223.5}));

  std::array<double, 2> dweight = {};
  k::conv_weight_grad(geometry, y.data(), x.data(), dweight.data());
  EXPECT_EQ(dweight, (std::array<double, 2>{110.5, 222}));
  std::array<float, 3> dx = {};
  k::conv_input_grad(geometry, x.data(), weight.data(), dx.data());
  EXPECT_EQ(dx, (std::array<float, 3>{10, 21, 2}));
  float dbias = 0;
  k::bias_grad(geometry, x.data(), &dbias);
  EXPECT_EQ(dbias, 3);
}

TEST(Autocast, HalvesActivationsAndKeepsParametersAndLossesInFloat32) {
  const auto [images, labels] = vg::make_phantoms(2, 16);
  struct Step {
    Tensor gradient;
    std::int64_t bytes;
  };
  const auto step = [&, x = images, truth = labels](vg::DType dtype, bool checkpoint) {
    vg::manual_seed(0);
    vg::UNet3d net({.classes = 3, .widths = {8, 16}, .checkpoint = checkpoint});
    const std::int64_t before = vg::memory_stats().allocated;
    vg::Tape tape;
    Tensor loss;
    {
      const vg::Autocast autocast(dtype, dtype != Float32);
      const Tensor logits = net(x);
      EXPECT_EQ(logits.dtype(), dtype);
      loss = vg::cross_entropy(logits, truth) + vg::dice_loss(logits, truth);
    }
    EXPECT_EQ(loss.dtype(), Float32);
    const std::int64_t held = vg::memory_stats().allocated - before;
    const Tensor each = tape.per_sample_grads(vg::sum(net(x)), {net.head().bias})[0];
    EXPECT_TRUE(is_close(each, vg::full({2, 3}, 16 * 16 * 16)));
    tape.backward(loss * 1024);
    return Step{net.parameters()[0].grad(), held};
  };
  const Step exact = step(Float32, false);
  for (const vg::DType dtype : {Float16, BFloat16}) {
    const Step half = step(dtype, false);
    EXPECT_EQ(half.gradient.dtype(), Float32);
    EXPECT_LT(relative_error(half.gradient, exact.gradient), dtype == Float16 ? 0.03 : 0.1);
    EXPECT_LT(half.bytes, 0.55 * static_cast<double>(exact.bytes));
    EXPECT_TRUE(is_identical(step(dtype, true).gradient, half.gradient));
  }
  EXPECT_TRUE(throws([] { const vg::Autocast wrong(Float64); }, {"Autocast", "float64"}));
}

TEST(GradScaler, SkipsOverflowsAndSavesSmallGradients) {
  const Tensor w = vg::ones({1, 1}).set_requires_grad();
  vg::SGD sgd({w}, {.lr = 0x1p20});
  vg::GradScaler scaler({.init_scale = 0x1p47, .growth_interval = 2});
  std::vector<double> scales;
  std::vector<bool> stepped;
  for (int step = 0; step < 4; ++step) {
    const vg::Autocast half(Float16);
    vg::Tape tape;
    sgd.zero_grad();
    tape.backward(scaler.scale(vg::sum(vg::linear(vg::ones({1, 1}), w).to(Float32)) * 0x1p-30));  // 0 in float16
    stepped.push_back(scaler.step(sgd));
    EXPECT_TRUE(throws([&] { scaler.unscale_(sgd); }, {"unscaled already"}));
    scaler.update();
    scales.push_back(scaler.get_scale());
  }
  EXPECT_EQ(stepped, (std::vector{false, false, true, true}));
  EXPECT_EQ(scales, (std::vector{0x1p46, 0x1p45, 0x1p45, 0x1p46}));
  EXPECT_EQ(w.item(), 1 - 0x1p-9);
  vg::GradScaler resumed;
  resumed.load_state_dict(scaler.state_dict());
  EXPECT_EQ(resumed.get_scale(), 0x1p46);
}

TEST(GradScaler, UnscalesTheGradientOfAFloat16ParameterIntoFloat32) {
  const Tensor w = vg::ones({1}, Float16).set_requires_grad();
  vg::SGD sgd({w}, {.lr = 0x1p29});
  vg::GradScaler scaler;
  vg::Tape tape;
  tape.backward(scaler.scale(vg::sum(w) * 0x1p-30));
  EXPECT_TRUE(scaler.step(sgd));
  EXPECT_EQ(w.item(), 0.5);
}

TEST(Half, NoReductionOfFloat16LosesWhatFloat32Holds) {
  const Tensor x = vg::full({64, 64, 64}, 512, Float16);
  Tensor spike = vg::zeros_like(x);
  spike.select(0, 0).select(0, 0).select(0, 0).fill_(0x1p-12);
  EXPECT_EQ(vg::sum(x).item(), 0x1p27);
  EXPECT_EQ(vg::norm(x).item(), 0x1p18);
  EXPECT_EQ(vg::cumsum(vg::flatten(x), 0).at({-1}), 0x1p27);
  EXPECT_EQ(vg::var(vg::cat({x, -x}), {}, {.correction = 0}).item(), 0x1p18);
  EXPECT_EQ(vg::mean(spike).item(), 0x1p-30);
  EXPECT_EQ(vg::adaptive_avg_pool3d(x.reshape({1, 1, 64, 64, 64}), 1).dtype(), Float16);
}

TEST(Half, AModuleInHalfPrecisionTrainsWithFloat32State) {
  vg::Sequential net(vg::Conv3d(1, 2, 1), vg::BatchNorm3d(2), vg::PReLU(), vg::Flatten(), vg::Linear(16, 1));
  net.to(BFloat16);
  vg::Adam adam(net.parameters(), {.lr = 0.03});
  const Tensor x = vg::randn({4, 1, 2, 2, 2}, BFloat16);
  double loss = 0;
  for (int step = 0; step < 60; ++step) {
    vg::Tape tape;
    const Tensor error = vg::mse_loss(net(x), vg::full({4, 1}, 3));
    adam.zero_grad();
    tape.backward(error);
    vg::clip_grad_norm(net.parameters(), 1);
    adam.step();
    loss = error.item();
  }
  EXPECT_LT(loss, 0.1);
  EXPECT_EQ(net(x).dtype(), BFloat16);
  EXPECT_EQ(adam.state_dict().at("state.0.exp_avg").dtype(), Float32);
}

}  // namespace

// Cases small enough to work on paper, and the edges where an op could go wrong.
#include <array>
#include <cmath>
#include <limits>
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"
#include "support/machine.hpp"

namespace {

using vg::DType;
using vg::tensor;
using vg::Tensor;

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double NaN = std::numeric_limits<double>::quiet_NaN();

Tensor whole(std::initializer_list<double> values) { return tensor(values, DType::Int32); }

// Values along W, as a volume.
Tensor row(std::initializer_list<double> values) { return tensor(values).reshape({1, 1, 1, 1, -1}); }

// The gradient of sum(f(x)).
Tensor gradient(const Tensor& values, const std::function<Tensor(const Tensor&)>& f) {
  const Tensor x = values.detach().set_requires_grad();
  vg::Tape tape;
  tape.backward(vg::sum(f(x)));
  return x.grad();
}

TEST(Arithmetic, BroadcastsAndSumsTheGradientBack) {
  const Tensor column = tensor({1, 2}, {2, 1});
  const Tensor across = tensor({10, 20, 30});
  EXPECT_TRUE(is_close(column * across, tensor({10, 20, 30, 20, 40, 60}, {2, 3})));
  EXPECT_TRUE(is_close(gradient(column, [&](const Tensor& x) { return x * across; }), tensor({60, 60}, {2, 1})));
  EXPECT_TRUE(is_close(gradient(across, [](const Tensor& x) { return x * x; }), tensor({20, 40, 60})));
}

TEST(Repeat, TilesIntoNewMemoryAndSumsTheGradientBack) {
  const Tensor x = tensor({1, 2}, {1, 2});
  EXPECT_TRUE(is_identical(vg::repeat(x, {2, 2}), tensor({1, 2, 1, 2, 1, 2, 1, 2}, {2, 4})));
  EXPECT_TRUE(is_identical(vg::repeat(whole({1, 2}), {2, 1}), whole({1, 2, 1, 2}).reshape({2, 2})));
  EXPECT_EQ(vg::repeat(x, {3, 0}).shape(), (vg::Shape{3, 0}));
  const auto weighted = [](const Tensor& v) { return vg::repeat(v, {3, 2}) * tensor({1, 2, 10, 20}); };
  EXPECT_TRUE(is_close(gradient(x, weighted), tensor({33, 66}, {1, 2})));

  Tensor rows = vg::repeat(x, {2, 1});
  rows.select(0, 0).fill_(0);
  EXPECT_TRUE(is_identical(rows, tensor({0, 0, 1, 2}, {2, 2})));
  EXPECT_TRUE(is_identical(x, tensor({1, 2}, {1, 2})));
  EXPECT_TRUE(throws([&] { vg::repeat(x, {2}); }, {"repeat", "(1, 2)", "(2)"}));
  EXPECT_TRUE(throws([&] { vg::repeat(x, {1, -1}); }, {"repeat", "(1, -1)"}));
}

TEST(Arithmetic, WholeNumbersAndMasksFollowTheFloatsTheyMeet) {
  const Tensor labels = whole({1, 2, 16777217});
  EXPECT_TRUE(is_identical(labels + 1, whole({2, 3, 16777218})));
  EXPECT_TRUE(is_identical(labels == 16777216, tensor({0, 0, 0}, DType::Bool)));
  EXPECT_TRUE(is_identical(whole({1, 3}) / 2, tensor({0.5, 1.5})));
  EXPECT_TRUE(is_identical(whole({1, 3}) * 0.5, tensor({0.5, 1.5})));
  EXPECT_TRUE(is_identical(tensor({5, 6, 7}) * (labels >= 2), tensor({0, 6, 7})));
  EXPECT_TRUE(is_identical(vg::sum(labels != 2), vg::full({}, 2, DType::Int32)));
  EXPECT_TRUE(is_close(vg::mean(labels < 2), vg::full({}, 1.0 / 3)));
  EXPECT_TRUE(is_identical(tensor({0.1}) == 0.1, tensor({1}, DType::Bool)));
}

TEST(Math, SpecialValuesAreThoseOfTheCLibraryOnEveryTarget) {
  using Pair = std::pair<Tensor (*)(const Tensor&), double (*)(double)>;
  const std::vector<Pair> functions = {
      {vg::exp, std::exp},
      {vg::log, std::log},
      {vg::sqrt, std::sqrt},
      {vg::tanh, std::tanh},
      {vg::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }},
      {vg::relu, [](double x) { return x < 0 ? 0 : x; }},
      {[](const Tensor& x) { return vg::elu(x); }, [](double x) { return x > 0 ? x : std::expm1(x); }},
      {[](const Tensor& x) { return vg::pow(x, -3); }, [](double x) { return std::pow(x, -3); }},
      {[](const Tensor& x) { return vg::pow(x, 0); }, [](double x) { return std::pow(x, 0); }},
      {[](const Tensor& x) { return vg::clamp(x, {}, 1); }, [](double x) { return x > 1 ? 1 : x; }},
  };
  for_each_simd_target([&] {
    for (const DType dtype : {DType::Float32, DType::Float64}) {
      const Tensor x = tensor({NaN, inf, -inf, 0, 1e-30, 1e-4, -1e-4, -2, 30, -30, 88, 200, -200, 1e30, -1e30}, dtype);
      for (std::size_t i = 0; i < functions.size(); ++i) {
        std::vector<double> wanted = x.to_vector<double>();
        for (double& value : wanted) value = functions[i].second(value);
        const double tolerance = dtype == DType::Float32 ? 5e-7 : 2e-15;
        EXPECT_TRUE(is_close(functions[i].first(x), tensor(wanted).to(dtype), tolerance)) << "function " << i;
      }
    }
  });
}

TEST(Math, GradientsAtKinksArePyTorchs) {
  const Tensor x = tensor({-1, 0, 1});
  EXPECT_TRUE(is_close(gradient(x, vg::relu), tensor({0, 0, 1})));
  EXPECT_TRUE(is_close(gradient(x, vg::abs), tensor({-1, 0, 1})));
  EXPECT_TRUE(is_close(gradient(x, [](const Tensor& v) { return vg::clamp(v, 0, 1); }), tensor({0, 1, 1})));
  EXPECT_TRUE(is_close(gradient(x, [](const Tensor& v) { return vg::maximum(v, 0); }), tensor({0, 0.5, 1})));
  EXPECT_TRUE(is_close(gradient(x, [](const Tensor& v) { return vg::pow(v, 0); }), tensor({0, 0, 0})));
}

TEST(Softmax, SurvivesHugeAndMaskedLogits) {
  EXPECT_TRUE(is_close(vg::softmax(tensor({1000, 1000, -inf}), 0), tensor({0.5, 0.5, 0})));
  EXPECT_TRUE(is_close(vg::log_softmax(tensor({1000, 0}), 0), tensor({0, -1000})));
  EXPECT_TRUE(is_close(vg::softmax(tensor({NaN, 1}), 0), tensor({NaN, NaN})));
}

TEST(Reduce, TiesAndNaN) {
  const Tensor x = tensor({3, 1, 3});
  EXPECT_TRUE(is_close(gradient(x, [](const Tensor& v) { return vg::max(v); }), tensor({0.5, 0, 0.5})));
  EXPECT_TRUE(is_close(gradient(x, [](const Tensor& v) { return vg::max(v, 0).values; }), tensor({1, 0, 0})));
  for_each_simd_target([] {
    const Tensor spoilt = tensor({1, 9, 2, NaN, 3, 4, 5, NaN, 6, 7, 8});
    EXPECT_TRUE(std::isnan(vg::max(spoilt).item()) && std::isnan(vg::min(spoilt).item()));
    EXPECT_EQ(vg::argmax(spoilt).item(), 3);
  });
}

TEST(Reduce, ALongFloat32SumKeepsItsDigits) {
  const Tensor tenths = vg::full({1 << 22, 3}, 0.1);
  EXPECT_TRUE(is_close(vg::mean(tenths), vg::full({}, 0.1), 2e-6));
  EXPECT_TRUE(is_close(vg::mean(tenths, 0), vg::full({3}, 0.1), 2e-6));
}

TEST(Norm, ByHand) {  // the mean is 2, and the deviation 1
  const vg::NormOptions options = {.eps = 0, .activation = vg::Activation::leaky_relu(0.1)};
  EXPECT_TRUE(is_close(vg::instance_norm(row({1, 3}), tensor({2}), tensor({1}), options), row({-0.1, 3})));
}

TEST(Norm, AMeanThousandsOfTimesTheDeviationGivesTheRightVariance) {
  vg::manual_seed(0);
  const Tensor x = vg::randn({2, 3, 20, 30, 40}) + 20000;
  const Tensor centred = x.to(DType::Float64) - vg::mean(x.to(DType::Float64), {2, 3, 4}, true);
  const Tensor variance = vg::mean(centred * centred, {2, 3, 4}, true);
  for (const Tensor& input : {x, x.channels_last()}) {
    EXPECT_TRUE(is_close(vg::instance_norm(input), centred / vg::sqrt(variance + 1e-5), 2e-6));
    EXPECT_TRUE(is_close(vg::var(input, {2, 3, 4}, {.correction = 0, .keepdim = true}), variance, 2e-5));
  }
}

TEST(Norm, SavesItsOutputUnlessThatWouldLoseTheInput) {
  vg::manual_seed(0);
  const Tensor values = vg::randn({1, 2, 3, 4, 5});
  const Tensor dy = vg::randn(values.shape());
  const auto weight_gradient = [&](const Tensor& weight, const Tensor& bias, DType dtype, bool overwrite_input) {
    Tensor x = values.to(dtype).clone();
    const Tensor scale = weight.to(dtype).detach().set_requires_grad();
    vg::Tape tape;
    const Tensor y = vg::instance_norm(x, scale, bias.to(dtype), {.activation = vg::Activation::leaky_relu()});
    if (overwrite_input) x.fill_(0);
    tape.backward(y, dy.to(dtype));
    return scale.grad();
  };
  const Tensor bias = tensor({1, -1});
  for (const Tensor& weight : {tensor({1, 0}), tensor({1e-6, 1}), tensor({0.5, -2})}) {
    const bool is_invertible = weight.at({1}) == -2;
    EXPECT_TRUE(is_close(weight_gradient(weight, bias, DType::Float32, is_invertible),
                         weight_gradient(weight, bias, DType::Float64, false), 1e-5));
  }
}

TEST(Pooling, ByHand) {
  const Tensor x = row({1, 5, 5, 2, 4});
  const auto pool = [](const Tensor& v) { return vg::max_pool3d(v, {1, 1, 2}, {.stride = 1}); };
  EXPECT_TRUE(is_close(pool(x), row({5, 5, 5, 4})));
  EXPECT_TRUE(is_close(gradient(x, pool), row({0, 2, 1, 0, 1})));
  EXPECT_TRUE(is_close(vg::avg_pool3d(x, {1, 1, 2}, {.ceil_mode = true}), row({3, 3.5, 4})));
}

TEST(Pooling, AWindowOfNaNOrMinusInfinityStillHasAWinner) {
  for_each_simd_target([] {
    const Tensor x = row({NaN, NaN, -inf, -inf, NaN, 7}).expand({1, 21, 1, 1, 6}).channels_last();
    const auto pool = [](const Tensor& v) { return vg::max_pool3d(v, {1, 1, 2}); };
    EXPECT_TRUE(is_close(pool(x), row({NaN, -inf, NaN}).expand({1, 21, 1, 1, 3})));
    EXPECT_TRUE(is_close(gradient(x, pool), row({0, 1, 1, 0, 1, 0}).expand(x.shape())));
  });
}

TEST(Pooling, AnInfinityReachesOnlyTheWindowsThatHoldIt) {
  const Tensor x = row({inf, 1, 2, 4, inf}).set_requires_grad();
  vg::Tape tape;
  const Tensor y = vg::avg_pool3d(x, {1, 1, 2}, {.ceil_mode = true});
  EXPECT_TRUE(is_close(y, row({inf, 3, inf})));
  tape.backward(vg::avg_pool3d(x, {1, 1, 2}), row({inf, 2}));
  EXPECT_TRUE(is_close(x.grad(), row({inf, inf, 1, 1, 0})));
}

// The gradient of a `cat` is such a slice. One that is also cropped has no even spacing, and is copied.
TEST(Interpolate, ReadsASliceOfChannelsWhereItLies) {
  const vg::Tensor slice = vg::randn({2, 40, 3, 4, 5}).channels_last().slice(1, 7, 28);
  for (const vg::Tensor& x : {slice, slice.slice(3, 0, 3), slice.slice(4, 1, 2)}) {
    for (const auto mode : {vg::InterpolateMode::Nearest, vg::InterpolateMode::Trilinear}) {
      const vg::InterpolateOptions options = {.scale_factor = 2, .mode = mode};
      EXPECT_TRUE(is_identical(vg::interpolate(x, options), vg::interpolate(x.channels_last(), options)));
    }
  }
}

TEST(Interpolate, ByHand) {
  EXPECT_TRUE(is_close(vg::interpolate(row({0, 4}), {.size = {1, 1, 4}, .mode = vg::InterpolateMode::Trilinear}),
                       row({0, 1, 3, 4})));
  const Tensor labels = whole({7, 16777217}).reshape({1, 1, 1, 2});
  EXPECT_TRUE(is_identical(vg::interpolate(labels, {.scale_factor = {1, 2}}),
                           whole({7, 7, 16777217, 16777217}).reshape({1, 1, 1, 4})));
}

TEST(Pad, ByHand) {
  const Tensor x = whole({1, 2, 3});
  EXPECT_TRUE(is_identical(vg::pad(x, {2, 1}, {.value = 9}), whole({9, 9, 1, 2, 3, 9})));
  EXPECT_TRUE(is_identical(vg::pad(x, {2, 1}, {.mode = vg::PadMode::Reflect}), whole({3, 2, 1, 2, 3, 2})));
  EXPECT_TRUE(is_identical(vg::pad(x, {2, -1}, {.mode = vg::PadMode::Replicate}), whole({1, 1, 1, 2})));
  EXPECT_TRUE(is_identical(vg::pad(x, {-4, 3}), whole({0, 0})));
}

TEST(Matmul, ByHand) {
  EXPECT_TRUE(is_close(vg::matmul(tensor({1, 2, 3, 4}, {2, 2}), tensor({5, 6, 7, 8}, {2, 2})),
                       tensor({19, 22, 43, 50}, {2, 2})));
  EXPECT_TRUE(is_close(vg::matmul(tensor({1, 2}), tensor({3, 4})), vg::full({}, 11)));
  EXPECT_TRUE(is_close(vg::matmul(vg::ones({2, 0}), vg::ones({0, 3})), vg::zeros({2, 3})));
}

TEST(Matmul, IsASumOfProductsWhicheverMatrixIsLargestAndHoweverItLies) {
  const auto matrix = [](std::int64_t rows, std::int64_t columns, bool by_rows) {
    return by_rows ? vg::randn({rows, columns}) : vg::randn({columns, rows}).transpose(0, 1);
  };
  for (const auto& [m, k, n] : {std::array{70, 3, 41}, std::array{3, 70, 41}, std::array{41, 70, 3}}) {
    for (const bool by_rows : {true, false}) {
      const Tensor x = matrix(m, k, by_rows);
      const Tensor weight = matrix(n, k, by_rows);
      const Tensor bias = vg::randn({n});
      EXPECT_TRUE(is_close(vg::linear(x, weight, bias), vg::sum(x.unsqueeze(1) * weight, 2) + bias, 2e-5));
    }
  }
}

TEST(Relu, OverwritesNoGradientThatOthersStillRead) {
  const vg::Tensor x = vg::tensor({-1.0F, 2.0F}).set_requires_grad();
  const vg::Tensor dy = vg::tensor({3.0F, 5.0F});
  vg::Tape tape;
  const vg::Tensor skip = x * 2;
  tape.backward(vg::relu(skip + vg::relu(x) + 10) + vg::relu(-x), dy);
  EXPECT_EQ(x.grad().to_vector<float>(), (std::vector<float>{3, 15}));
  EXPECT_EQ(dy.to_vector<float>(), (std::vector<float>{3, 5}));
}

TEST(Dropout, DropsItsShareAndTheSameElementsInAnyLayoutOnAnyThreads) {
  const Tensor x = vg::ones({2, 5, 21, 23, 25});
  const auto drop = [](const Tensor& v) {
    vg::Generator generator(3);
    return vg::dropout(v, 0.2, true, generator);
  };
  const Tensor y = drop(x);
  EXPECT_NEAR(vg::mean(y == 0).item(), 0.2, 0.005);
  EXPECT_EQ(vg::max(y).item(), 1.25);
  EXPECT_TRUE(is_identical(gradient(x, drop), y));
  with_threads(1, [&] { EXPECT_TRUE(is_identical(drop(x.channels_last()), y)); });
  EXPECT_FALSE(is_identical(vg::dropout(x), vg::dropout(x)));
  EXPECT_TRUE(is_identical(vg::dropout(x, 0.5, false), x));
  EXPECT_TRUE(is_identical(vg::dropout(x, 1), vg::zeros_like(x)));
}

TEST(Dropout, OfChannelsKeepsOrDropsEachWhole) {
  vg::manual_seed(0);
  const Tensor y = vg::dropout3d(vg::ones({20, 50, 2, 3, 2}), 0.25);
  EXPECT_TRUE(is_identical(vg::amax(y, {2, 3, 4}), vg::amin(y, {2, 3, 4})));
  EXPECT_NEAR(vg::mean(y == 0).item(), 0.25, 0.05);
}

TEST(ClassLoss, ByHand) {  // both voxels have p = (1/4, 3/4)
  const Tensor logits = vg::log(tensor({1, 3, 1, 3}, {2, 2}));
  const auto entropy = [](const Tensor& x) { return vg::cross_entropy(x, whole({0, 1})); };
  EXPECT_NEAR(entropy(logits).item(), (std::log(4.0) + std::log(4.0 / 3)) / 2, 1e-6);
  EXPECT_TRUE(is_close(gradient(logits, entropy), tensor({-0.375, 0.375, 0.125, -0.125}, {2, 2})));
  EXPECT_NEAR(vg::dice_loss(logits, tensor({0, 1}, DType::UInt8), {.smooth = 0}).item(), 1 - 1.5 / 2.5, 1e-6);
}

TEST(ClassLoss, IgnoringEveryLabelGivesNoLossAndNoGradient) {
  const Tensor logits = tensor({1, 2, NaN, 4}, {2, 2});
  for (const auto loss : {+[](const Tensor& x) {
                            return vg::cross_entropy(x, whole({-100, -100}));
                          },
                          +[](const Tensor& x) {
                            return vg::focal_loss(x, whole({-100, -100}));
                          },
                          +[](const Tensor& x) {
                            return vg::dice_loss(x, whole({-100, -100}));
                          }}) {
    EXPECT_EQ(loss(logits).item(), 0);
    EXPECT_TRUE(is_close(gradient(logits, loss), vg::zeros({2, 2}), 0));
  }
}

TEST(ClassLoss, AClassAbsentFromTruthAndPredictionLeavesAllFinite) {
  const Tensor logits = tensor({200, 0, -inf, 0, 200, -inf}, {2, 3});
  for (const auto loss : {+[](const Tensor& x) {
                            return vg::dice_loss(x, whole({0, 1}));
                          },
                          +[](const Tensor& x) {
                            return vg::dice_loss(x, whole({0, 1}), {.smooth = 0});
                          },
                          +[](const Tensor& x) {
                            return vg::focal_loss(x, whole({0, 1}), {.gamma = 0.5});
                          },
                          +[](const Tensor& x) {
                            return vg::cross_entropy(x, whole({0, 1}));
                          }}) {
    EXPECT_NEAR(loss(logits).item(), 0, 1e-6);
    EXPECT_TRUE(is_close(gradient(logits, loss), vg::zeros({2, 3})));
  }
}

TEST(TargetLoss, BinaryCrossEntropyIsExactForHugeLogits) {
  const Tensor terms = vg::binary_cross_entropy_with_logits(tensor({500, -500, 500}), tensor({1, 1, 0}),
                                                            {.reduction = vg::Reduction::None});
  EXPECT_TRUE(is_close(terms, tensor({0, 500, 500})));
}

using VolumeOp = Tensor (*)(const Tensor&);
const std::vector<VolumeOp> volume_ops = {
    vg::relu,
    [](const Tensor& x) { return vg::sum(x, 1, true) * x; },
    [](const Tensor& x) { return vg::softmax(x, 1); },
    [](const Tensor& x) { return vg::instance_norm(x); },
    [](const Tensor& x) { return vg::batch_norm(x, {}, {}, {}, {}, {.training = true}); },
    [](const Tensor& x) {
      return vg::cat({x, x}, 1);
    },
    [](const Tensor& x) { return vg::flip(x, 2); },
    [](const Tensor& x) {
      return vg::pad(x, {1, 1});
    },
    [](const Tensor& x) {
      return vg::pad(x, {1, 1}, {.mode = vg::PadMode::Reflect});
    },
    [](const Tensor& x) { return vg::dropout(x); },
    [](const Tensor& x) { return vg::max_pool3d(x, 2); },
    [](const Tensor& x) { return vg::avg_pool3d(x, 2); },
    [](const Tensor& x) { return vg::interpolate(x, {.scale_factor = 2}); },
};

TEST(VolumeOps, KeepTheOrderInMemoryOfTheirInput) {
  const Tensor x = vg::randn({2, 3, 4, 4, 4});
  for (std::size_t i = 0; i < volume_ops.size(); ++i) {
    EXPECT_TRUE(volume_ops[i](x).is_contiguous()) << "op " << i;
    EXPECT_EQ(volume_ops[i](x.channels_last().slice(1, 0, 2)).strides()[1], 1) << "op " << i;
  }
}

TEST(VolumeOps, TakeAnEmptyBatch) {
  const Tensor x = vg::zeros({0, 3, 4, 4, 4});
  for (const VolumeOp op : volume_ops) {
    EXPECT_EQ(op(x).size(0), 0);
    EXPECT_EQ(gradient(x, op).shape(), x.shape());
  }
  EXPECT_EQ(vg::cross_entropy(x, vg::zeros({0, 4, 4, 4}, DType::Int32)).item(), 0);
  EXPECT_TRUE(
      is_close(gradient(vg::ones({3}), [&](const Tensor& w) { return vg::instance_norm(x, w); }), vg::zeros({3})));
}

TEST(Loss, AnInfiniteLogitGivesTheFormulasLimit) {
  for_each_simd_target([] {
    const Tensor labels = tensor({0, 1, 1}, DType::Int32);
    const std::vector<std::function<Tensor(const Tensor&)>> losses = {
        [&](const Tensor& x) { return vg::cross_entropy(x, labels); },
        [&](const Tensor& x) { return vg::nll_loss(vg::log_softmax(x, 1), labels); },
        [&](const Tensor& x) { return vg::focal_loss(x, labels, {.gamma = 0.5}); },
        [&](const Tensor& x) { return vg::dice_loss(x, labels); },
        [&](const Tensor& x) {
          return vg::cross_entropy(-x, labels, {.weight = tensor({0, 0}), .label_smoothing = 0.1});
        },
        [&](const Tensor& x) {
          const Tensor odds = x.select(1, 1) - x.select(1, 0);
          return vg::binary_cross_entropy_with_logits(odds, labels, {.pos_weight = tensor({0.3}).set_requires_grad()});
        }};
    for (std::size_t i = 0; i < losses.size(); ++i) {
      const Tensor x = tensor({inf, 0, -inf, inf, -inf, 0}, {3, 2}).set_requires_grad();
      vg::Tape tape;
      const Tensor loss = losses[i](x);
      tape.backward(loss);
      EXPECT_TRUE(is_close(loss, vg::zeros({}))) << i;
      EXPECT_TRUE(is_close(x.grad(), vg::zeros({3, 2}))) << i;
    }
    const Tensor wrong = tensor({-inf, 0}, {1, 2}).set_requires_grad();
    vg::Tape tape;
    const Tensor loss = vg::focal_loss(wrong, tensor({0}, DType::Int32));
    tape.backward(loss);
    EXPECT_EQ(loss.item(), inf);
    EXPECT_TRUE(is_close(wrong.grad(), tensor({-1, 1}, {1, 2})));
  });
}

}  // namespace

// <voxgrad/kernels.hpp>: every algorithm against the reference, on every SIMD target.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <voxgrad/kernels.hpp>
#include <voxgrad/random.hpp>
#include <voxgrad/winograd.hpp>

#include "support/expect.hpp"
#include "support/machine.hpp"

namespace {

namespace kernels = vg::kernels;
using kernels::Algorithm;
using kernels::Pass;
constexpr std::array all_passes = {Pass::Output, Pass::InputGrad, Pass::WeightGrad};

struct Layer {
  std::int64_t inputs = 1;
  std::int64_t outputs = 1;
  vg::Int3 size = 1;
  vg::Int3 kernel = 3;
  vg::ConvOptions options = {.padding = 1};
  bool transposed = false;
  std::int64_t batch = 1;

  vg::ConvGeometry geometry() const {
    const vg::Shape x = {batch, inputs, size.d, size.h, size.w};
    if (!transposed) {
      return vg::ConvGeometry::conv3d(x, {outputs, inputs / options.groups, kernel.d, kernel.h, kernel.w}, options);
    }
    return vg::ConvGeometry::conv_transpose3d(x, {inputs, outputs / options.groups, kernel.d, kernel.h, kernel.w},
                                              options);
  }
};

std::string describe(const vg::ConvGeometry& g) {
  return vg::to_string(g.input_shape()) + (g.is_transposed() ? " transposed with " : " with ") +
         vg::to_string(g.weight_shape()) + ", stride " + vg::to_string(g.stride()) + ", dilation " +
         vg::to_string(g.dilation()) + ", padding " + vg::to_string(g.padding().front());
}

kernels::Strides strides_of(const vg::Tensor& t) {
  kernels::Strides strides = {};
  std::copy(t.strides().begin(), t.strides().end(), strides.begin());
  return strides;
}

/// Random operands for all three passes.
struct Operands {
  explicit Operands(const vg::ConvGeometry& of)
      : geometry(of),
        x(vg::randn(of.input_shape()).channels_last()),
        weight(vg::randn(of.weight_shape())),
        bias(vg::randn({of.out_channels()})),
        dy(vg::randn(of.output_shape()).channels_last()) {}

  /// A result that shows any element left unwritten.
  vg::Tensor blank(Pass pass) const {
    return vg::full_like(pass == Pass::Output ? dy : pass == Pass::InputGrad ? x : weight, NAN);
  }

  template <class T>
  vg::Tensor run(Pass pass, vg::Tensor result, const kernels::Options& options) const {
    const std::array held = {x.to(result.dtype()), weight.to(result.dtype()), bias.to(result.dtype()),
                             dy.to(result.dtype())};
    const auto in = [&](int i) { return kernels::ConstBuffer(held[i].strided_data<T>(), strides_of(held[i])); };
    const kernels::Buffer out(result.strided_data<T>(), strides_of(result));
    if (pass == Pass::Output) kernels::conv_output(geometry, in(0), in(1), in(2), out, options);
    if (pass == Pass::InputGrad) kernels::conv_input_grad(geometry, in(3), in(1), out, options);
    if (pass == Pass::WeightGrad) kernels::conv_weight_grad(geometry, in(3), in(0), out, options);
    return result;
  }

  vg::Tensor in_float(Pass pass, const kernels::Options& options) const {
    return run<float>(pass, blank(pass), options);
  }
  vg::Tensor in_double(Pass pass, Algorithm algorithm) const {
    return run<double>(pass, blank(pass).to(vg::DType::Float64), {.algorithm = algorithm});
  }

  vg::ConvGeometry geometry;
  vg::Tensor x, weight, bias, dy;
};

void expect_agreement(const Operands& operands, const std::vector<Algorithm>& algorithms) {
  SCOPED_TRACE(describe(operands.geometry));
  for (const Pass pass : all_passes) {
    SCOPED_TRACE("pass " + std::to_string(static_cast<int>(pass)));
    const vg::Tensor want = operands.in_double(pass, Algorithm::Reference);
    EXPECT_LT(relative_error(operands.in_double(pass, Algorithm::Gemm), want), 1e-13);
    EXPECT_LT(relative_error(operands.in_float(pass, {.algorithm = Algorithm::Gemm}), want), 3e-6);
    for_each_simd_target([&] {
      for (const Algorithm algorithm : algorithms) {
        const vg::Tensor got = operands.in_float(pass, {.algorithm = algorithm, .threads = 1});
        EXPECT_LT(relative_error(got, want), algorithm == Algorithm::Direct ? 3e-6 : 1e-5) << to_string(algorithm);
        EXPECT_TRUE(is_identical(operands.in_float(pass, {.algorithm = algorithm, .threads = 3}), got));
      }
    });
  }
}

void expect_direct_agrees(const Layer& layer) { expect_agreement(Operands(layer.geometry()), {Algorithm::Direct}); }

void expect_all_agree(const Layer& layer) {
  expect_agreement(Operands(layer.geometry()), {Algorithm::Direct, Algorithm::Winograd});
}

TEST(Kernels, AgreeOnBothSidesOfEachVectorWidth) {
  for (const std::int64_t channels : {1, 2, 3, 7, 8, 9, 15, 16, 17, 24, 33, 48, 65}) {
    expect_all_agree({.inputs = channels, .outputs = 5, .size = {4, 3, 5}});
    expect_all_agree({.inputs = 6, .outputs = channels, .size = {3, 5, 4}});
  }
  expect_all_agree({.inputs = 130, .outputs = 72, .size = {2, 3, 4}});
}

TEST(Kernels, AgreeOnBothSidesOfEachTileEdge) {
  for (const std::int64_t size : {1, 2, 3, 4, 5, 7, 8, 9, 12, 13, 49, 100}) {
    expect_all_agree({.inputs = 3, .outputs = 4, .size = {size, 4, 7}});
    expect_all_agree({.inputs = 3, .outputs = 4, .size = {7, size, 4}});
    expect_all_agree({.inputs = 3, .outputs = 4, .size = {4, 7, size}, .batch = 2});
  }
  expect_all_agree({.inputs = 2, .outputs = 3, .size = {28, 35, 42}});  // many bricks, and many partial sums
}

TEST(Kernels, AgreeOnEveryWinogradScheme) {
  for (const bool transposed : {false, true}) {
    for (const vg::Int3 size : {vg::Int3{4, 5, 6}, vg::Int3{8, 16, 15}}) {
      const auto check = [&](vg::Int3 kernel, const vg::ConvOptions& options) {
        expect_all_agree({2, 3, size, kernel, options, transposed});
      };
      check({1, 3, 3}, {.padding = {0, 1, 1}});
      check({3, 3, 1}, {.padding = 0});
      check(5, {.padding = 2});
      check(3, {.padding = {2, 3, 1}, .dilation = {2, 3, 1}});
      check({1, 3, 3}, {.stride = {1, 2, 2}, .padding = {0, 1, 1}});
      for (const std::int64_t kernel : {3, 4}) {
        check(kernel, {.stride = 2, .padding = 0});
        check(kernel, {.stride = 2, .padding = 1, .flip = true});
      }
    }
  }
}

TEST(Kernels, AgreeOnGroups) {
  expect_all_agree({.inputs = 48, .outputs = 36, .size = {3, 4, 5}, .options = {.padding = 1, .groups = 3}});
  expect_all_agree({.inputs = 40, .outputs = 80, .size = {3, 4, 5}, .options = {.padding = 1, .groups = 40}});
  for (const std::int64_t channels : {2, 8, 20, 70}) {
    const vg::ConvOptions depthwise = {.stride = {1, 2, 1}, .padding = 1, .groups = channels};
    expect_direct_agrees({.inputs = channels, .outputs = channels, .size = {5, 6, 7}, .options = depthwise});
  }
}

TEST(Kernels, AgreeOnConnectionTables) {
  const std::int64_t inputs = 48;
  const std::int64_t outputs = 64;
  const auto check = [&](const auto& is_connected) {
    std::vector<bool> cells;
    for (std::int64_t cell = 0; cell < inputs * outputs; ++cell)
      cells.push_back(is_connected(cell / outputs, cell % outputs));
    const vg::ConvOptions options = {.padding = 1, .connections = {inputs, outputs, cells}};
    for (const bool transposed : {false, true}) expect_all_agree({inputs, outputs, {2, 3, 4}, 3, options, transposed});
  };
  check([](std::int64_t i, std::int64_t o) { return i / 12 == o / 16; });     // blocks
  check([](std::int64_t i, std::int64_t o) { return i % 4 == o % 4; });       // blocks, once reordered
  check([](std::int64_t i, std::int64_t o) { return std::abs(i - o) < 5; });  // a band, and outputs that read nothing
  check([](std::int64_t i, std::int64_t o) { return (i * 7 + o * o) % 5 < 2; });
  check([](std::int64_t, std::int64_t) { return false; });
}

TEST(Kernels, AgreeOnNarrowBlocksOverManyBricks) {
  std::vector<bool> cells(64 * 64);
  for (int cell = 0; cell < 64 * 64; ++cell) cells[cell] = cell / 64 % 4 == cell % 4;
  for (const vg::ConnectionTable& table : {vg::ConnectionTable::grouped(64, 64, 4), {64, 64, cells}}) {
    const Operands operands(Layer{64, 64, {7, 18, 21}, 3, {.padding = 1, .connections = table}}.geometry());
    for (const Pass pass : all_passes) {
      const vg::Tensor got = operands.in_float(pass, {.algorithm = Algorithm::Winograd, .threads = 1});
      EXPECT_LT(relative_error(got, operands.in_float(pass, {.algorithm = Algorithm::Direct})), 1e-5);
      EXPECT_TRUE(is_identical(operands.in_float(pass, {.algorithm = Algorithm::Winograd, .threads = 3}), got));
    }
  }
}

// With fewer outputs than inputs, x and dy trade places in the weight gradient.
TEST(Kernels, AgreeOnFewOutputs) {
  expect_all_agree({32, 3, {4, 5, 6}, 3, {.padding = vg::Padding::sides({2, 0, 1}, {1, 2, 3}), .flip = true}});
  expect_all_agree({32, 2, {5, 6, 7}, {3, 1, 5}, {.padding = {4, 0, 2}, .dilation = {2, 1, 1}, .groups = 2}});
  expect_all_agree({3, 32, {4, 5, 6}, 3, {.padding = 1}, /*transposed=*/true});
}

// The weight gradient reads a tile where it lies if its voxels are evenly spaced, and otherwise through a copy.
TEST(Kernels, AgreeOnPointwiseLayersOfWholeAndCroppedVolumes) {
  for (const std::int64_t margin : {0, 1}) {
    Operands operands(Layer{16, 3, {3, 20, 30}, 1, {}}.geometry());
    operands.x = vg::randn({1, 16, 3, 20, 30 + margin}).channels_last().slice(4, 0, 30);
    expect_agreement(operands, {Algorithm::Direct});
  }
}

Layer random_layer(vg::Generator& random) {
  const auto three = [&](std::int64_t low, std::int64_t high) {
    const auto one = [&] { return low + random.below(high - low + 1); };
    return vg::Int3{one(), one(), one()};
  };
  Layer layer = {1 + random.below(12), 1 + random.below(20), three(1, 7), three(1, 4)};
  layer.options = {.stride = three(1, 3), .dilation = three(1, 3), .flip = random.below(2) == 0};
  layer.options.padding = random.below(4) == 0 ? vg::Padding::same() : vg::Padding::sides(three(0, 4), three(0, 4));
  layer.transposed = random.below(2) == 0;
  layer.batch = 1 + random.below(2);
  try {
    layer.geometry();
    return layer;
  } catch (const vg::Error&) {  // it has no output
    return random_layer(random);
  }
}

TEST(Kernels, AgreeOnRandomGeometriesAndLayouts) {
  vg::Generator random(1);
  for (int i = 0; i < 100; ++i) {
    Operands operands(random_layer(random).geometry());
    if (i % 2 == 0) operands.x = operands.x.contiguous();
    if (i % 3 == 0) operands.dy = operands.dy.contiguous();
    if (i % 5 == 0) operands.weight = operands.weight.channels_last();
    expect_agreement(operands, {Algorithm::Direct, Algorithm::Auto});
  }
}

// A convolution is linear in x and in the weight, so <y, dy> = <x, dx> = <weight, dweight>.
TEST(Kernels, GradientsAreAdjointToTheOutput) {
  const auto inner = [](const vg::Tensor& a, const vg::Tensor& b) {
    const std::vector<double> left = a.to_vector<double>();
    return std::inner_product(left.begin(), left.end(), b.to_vector<double>().begin(), 0.0);
  };
  vg::Generator random(2);
  for (int i = 0; i < 100; ++i) {
    Operands operands(random_layer(random).geometry());
    operands.bias.fill_(0);
    const double want = inner(operands.in_double(Pass::Output, Algorithm::Auto), operands.dy);
    EXPECT_NEAR(inner(operands.in_double(Pass::InputGrad, Algorithm::Auto), operands.x), want, 1e-9);
    EXPECT_NEAR(inner(operands.in_double(Pass::WeightGrad, Algorithm::Auto), operands.weight), want, 1e-9);
  }
}

TEST(Kernels, AddAScaledResultToWhatIsThere) {
  const vg::ConvOptions options = {.padding = 1, .connections = vg::ConnectionTable::random(9, 10, 4)};
  const Operands operands(Layer{9, 10, {3, 4, 5}, 3, options}.geometry());
  for (const Pass pass : all_passes) {
    std::vector<double> want = operands.in_double(pass, Algorithm::Reference).to_vector<double>();
    for (double& value : want) value = 2 - 0.5 * value;
    for (const Algorithm algorithm : {Algorithm::Reference, Algorithm::Gemm, Algorithm::Direct, Algorithm::Winograd}) {
      const vg::Tensor got = operands.run<float>(pass, operands.blank(pass).fill_(2),
                                                 {.algorithm = algorithm, .accumulate = true, .scale = -0.5});
      EXPECT_TRUE(is_close(got, vg::tensor(want, got.shape()), 1e-4)) << to_string(algorithm);
    }
  }
}

TEST(Kernels, WorkOnPlainVectorsAndNegativeStrides) {
  const auto geometry = vg::ConvGeometry::conv3d({1, 1, 1, 1, 4}, {1, 1, 1, 1, 2});
  const std::vector<float> x = {1, 2, 3, 4};
  const std::vector<float> weight = {10, 1};
  std::vector<float> y(3);
  kernels::conv_output(geometry, x.data(), weight.data(), {}, y.data());
  EXPECT_EQ(y, (std::vector<float>{12, 23, 34}));
  kernels::conv_output(geometry, {&x.back(), kernels::Strides{0, 0, 0, 0, -1}}, weight.data(), {}, y.data());
  EXPECT_EQ(y, (std::vector<float>{43, 32, 21}));

  float dbias = 100;
  kernels::bias_grad(geometry, y.data(), &dbias, {.accumulate = true, .scale = 2});
  EXPECT_EQ(dbias, 292);
}

TEST(Kernels, StayInsideAWorkspaceOfTheStatedSize) {
  const Operands operands(Layer{20, 70, {5, 6, 7}}.geometry());
  for (const Pass pass : all_passes) {
    for (const Algorithm algorithm : {Algorithm::Gemm, Algorithm::Direct, Algorithm::Winograd}) {
      kernels::Options options = {.algorithm = algorithm, .threads = 2};
      const vg::Tensor want = operands.in_float(pass, options);
      const std::size_t size = kernels::workspace_size(operands.geometry, pass, vg::DType::Float32, options);
      std::vector<std::byte> buffer(size + 4096, std::byte{0xFF});  // as floats, NaNs
      options.workspace = std::span(buffer).subspan(1, size);
      EXPECT_TRUE(is_identical(operands.in_float(pass, options), want));
      EXPECT_EQ(std::count(buffer.begin() + 1 + size, buffer.end(), std::byte{0xFF}), 4095);

      options.workspace = options.workspace.first(size - 1);
      EXPECT_TRUE(throws([&] { operands.in_float(pass, options); }, {"workspace", std::to_string(size)}));
    }
  }
}

TEST(Kernels, SayWhyAnAlgorithmCannotServe) {
  const Operands wide(Layer{2, 2, 8, 7}.geometry());
  EXPECT_TRUE(
      throws([&] { wide.in_float(Pass::Output, {.algorithm = Algorithm::Winograd}); }, {"winograd", "(7, 7, 7)"}));
  EXPECT_TRUE(throws([&] { wide.in_double(Pass::Output, Algorithm::Direct); }, {"direct", "float32", "float64"}));
  const Operands depthwise(Layer{2, 2, 8, 3, {.groups = 2}}.geometry());
  EXPECT_TRUE(throws([&] { depthwise.in_float(Pass::Output, {.algorithm = Algorithm::Winograd}); }, {"depthwise"}));
}

TEST(Kernels, RefuseMixedDtypesAndNullOperands) {
  const auto geometry = vg::ConvGeometry::conv3d({1, 1, 1, 1, 1}, {1, 1, 1, 1, 1});
  float single = 1;
  double twice = 1;
  EXPECT_TRUE(
      throws([&] { kernels::conv_output(geometry, &twice, &single, {}, &single); }, {"conv_output", "float64"}));
  EXPECT_TRUE(throws([&] { kernels::conv_input_grad(geometry, {}, &single, &single); }, {"dy", "null"}));
}

TEST(Kernels, WinogradCanBeTurnedOff) {
  const vg::ConvGeometry geometry = Layer{32, 32, 16}.geometry();
  EXPECT_EQ(kernels::chosen_algorithm(geometry, Pass::Output, vg::DType::Float32), Algorithm::Winograd);
  EXPECT_EQ(kernels::chosen_algorithm(geometry, Pass::Output, vg::DType::Float64), Algorithm::Gemm);
  vg::set_winograd_enabled(false);
  EXPECT_EQ(kernels::chosen_algorithm(geometry, Pass::Output, vg::DType::Float32), Algorithm::Direct);
  vg::set_winograd_enabled(true);
}

TEST(Kernels, ANanReachesAllThatDependsOnItAndLittleMore) {
  Operands operands(Layer{4, 4, 16}.geometry());
  operands.x.select(4, 8).select(3, 8).select(2, 8).fill_(NAN);
  const auto count_nans = [&](Algorithm algorithm) {
    const vg::Tensor y = operands.in_float(Pass::Output, {.algorithm = algorithm}).select(1, 0);
    for (const float value : y.slice(1, 7, 10).slice(2, 7, 10).slice(3, 7, 10).to_vector<float>()) {
      EXPECT_TRUE(std::isnan(value));
    }
    return std::ranges::count_if(y.to_vector<float>(), [](float value) { return std::isnan(value); });
  };
  EXPECT_EQ(count_nans(Algorithm::Direct), 27);
  EXPECT_LE(count_nans(Algorithm::Winograd), 8 * 8 * 8);
}

}  // namespace

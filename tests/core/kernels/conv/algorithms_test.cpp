// <voxgrad/kernels.hpp>: every algorithm against the reference, on every SIMD target.
#include <numeric>

#include "core/kernels/conv/layer.hpp"

namespace {

void expect_agreement(const Operands& operands, const std::vector<Algorithm>& algorithms) {
  SCOPED_TRACE(describe(operands.geometry));
  for (const Pass pass : all_passes) {
    SCOPED_TRACE("pass " + std::to_string(static_cast<int>(pass)));
    const vg::Tensor want = operands.in_double(pass, Algorithm::Reference);
    EXPECT_LT(relative_error(operands.in_double(pass, Algorithm::Gemm), want), 1e-13);
    EXPECT_LT(relative_error(operands.in_float(pass, {.algorithm = Algorithm::Gemm}), want), 3e-6);
    for_each_conv_target([&] {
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
  expect_all_agree({.inputs = 2, .outputs = 3, .size = {28, 35, 42}});  // many tile blocks, and many partial sums
}

TEST(Kernels, AgreeOnEveryKernelAndStrideThatWinogradServes) {
  for (const bool transposed : {false, true}) {
    for (const vg::Int3 size : {vg::Int3{4, 5, 6}, vg::Int3{8, 16, 15}}) {
      const auto check = [&](vg::Int3 kernel, const vg::ConvOptions& options) {
        expect_all_agree({2, 3, size, kernel, options, transposed});
      };
      check({1, 3, 3}, {.padding = {0, 1, 1}});
      check({3, 3, 1}, {.padding = 0});
      check(5, {.padding = 2});
      check({2, 4, 2}, {.padding = {0, 1, 1}});
      check(3, {.padding = {2, 3, 1}, .dilation = {2, 3, 1}});
      check({1, 3, 3}, {.stride = {1, 2, 2}, .padding = {0, 1, 1}});
      for (const std::int64_t kernel : {3, 4}) {
        check(kernel, {.stride = 2, .padding = 0});
        check(kernel, {.stride = 2, .padding = 1, .flip = true});
      }
    }
  }
}

TEST(Kernels, AgreeOnImages) {
  for (const bool transposed : {false, true}) {
    expect_all_agree({8, 16, {1, 13, 22}, {1, 3, 3}, {.padding = {0, 1, 1}}, transposed, /*batch=*/2});
    expect_all_agree({3, 5, {1, 9, 8}, {1, 4, 5}, {.stride = {1, 2, 1}, .padding = {0, 1, 2}}, transposed});
  }
}

// Only space to depth lets Winograd serve the first three. It is also the faster way for the last.
TEST(Kernels, AgreeThroughSpaceToDepth) {
  for (const bool transposed : {false, true}) {
    const vg::Int3 size = transposed ? vg::Int3{3, 4, 5} : vg::Int3{9, 12, 14};
    expect_all_agree({1, 9, size, 7, {.stride = 2, .padding = 3}, transposed, /*batch=*/2});
    expect_all_agree({2, 3, size, {5, 3, 6}, {.stride = {2, 1, 3}, .dilation = {1, 2, 1}, .flip = true}, transposed});
    expect_all_agree({3, 1, size, 3, {.stride = 3, .padding = {0, 1, 2}}, transposed});
    expect_all_agree({16, 1, size, 4, {.stride = 2, .padding = 1}, transposed});
  }
}

TEST(Kernels, AgreeOnDepthwiseRowsOfEachLength) {
  for (const std::int64_t kernel : {2, 3, 5, 7}) {
    for (const std::int64_t width : {1, 3, 4, 7, 8, 11, 13}) {
      const vg::ConvOptions options = {.padding = vg::Padding::same(), .dilation = {1, 2, 1}, .groups = 19};
      expect_direct_agrees({19, 19, {2, 3, width}, {1, 3, kernel}, options});
    }
  }
}

void expect_same_bits_on_one_thread() {
  for (const Layer& layer : {Layer{96, 80, {4, 5, 6}}, Layer{32, 32, {10, 12, 14}}, Layer{200, 70, {3, 4, 5}, 1, {}},
                             Layer{64, 48, {4, 5, 6}, 4, {.stride = 2, .padding = 1}, /*transposed=*/true}}) {
    const Operands operands(layer.geometry());
    for (const Pass pass : all_passes) {
      for (const Algorithm algorithm : {Algorithm::Direct, Algorithm::Winograd}) {
        const vg::Tensor want = operands.in_float(pass, {.algorithm = algorithm});
        EXPECT_TRUE(is_identical(operands.in_float(pass, {.algorithm = algorithm, .threads = 1}), want))
            << describe(operands.geometry) << ", " << to_string(algorithm);
      }
    }
  }
}

// Many threads make the planners narrow the channel blocks, and cut the volume differently. The largest team of threads
// comes first, because LLVM 14's OpenMP leaks when a team grows that much.
TEST(Kernels, GiveTheSameBitsOnManyThreads) { with_threads(16, expect_same_bits_on_one_thread); }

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

TEST(Kernels, AgreeOnNarrowBlocksOverManyTileBlocks) {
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

// The last slab of each sample is shorter, and a cropped volume is not one matrix.
TEST(Kernels, AgreeOnPointwiseLayersThatAreLargeEnoughForSlabs) {
  for (const Layer& layer : {Layer{32, 16, {11, 19, 29}, 1, {}, false, 2}, Layer{13, 70, {13, 19, 29}, 1, {}, true}}) {
    Operands operands(layer.geometry());
    expect_agreement(operands, {Algorithm::Direct});
    const vg::Tensor whole = operands.in_float(Pass::Output, {});
    operands.x =
        vg::zeros({layer.batch, layer.inputs, layer.size.d, 19, 30}).channels_last().slice(4, 0, 29).copy_(operands.x);
    EXPECT_TRUE(is_identical(operands.in_float(Pass::Output, {}), whole));
  }
}

// Contiguous volumes are transposed a few channels at a time, and pointwise layers have a kernel of their own for them.
TEST(Kernels, GiveTheSameBitsOnContiguousVolumes) {
  for (const Layer& layer : {Layer{3, 11, {3, 4, 19}}, Layer{21, 12, {2, 3, 9}},
                             Layer{10, 13, {4, 5, 11}, 3, {.padding = 2, .dilation = 2}}, Layer{1, 2, {1, 7, 7}, 1, {}},
                             Layer{150, 70, {3, 5, 7}, 1, {}, false, 2}, Layer{5, 3, {9, 20, 31}, 1, {}, true}}) {
    const Operands channels_last(layer.geometry());
    Operands contiguous = channels_last;
    contiguous.x = contiguous.x.contiguous();
    contiguous.dy = contiguous.dy.contiguous();
    expect_agreement(contiguous, {Algorithm::Direct});
    for_each_conv_target([&] {
      for (const Pass pass : all_passes) {
        EXPECT_TRUE(is_identical(contiguous.in_float(pass, {.threads = 1}), channels_last.in_float(pass, {})))
            << describe(layer.geometry());
      }
    });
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

void expect_scaled_sum(const Operands& operands) {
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

TEST(Kernels, AddAScaledResultToWhatIsThere) {
  const vg::ConvOptions options = {.padding = 1, .connections = vg::ConnectionTable::random(9, 10, 4)};
  expect_scaled_sum(Operands(Layer{9, 10, {3, 4, 5}, 3, options}.geometry()));
  expect_scaled_sum(Operands(Layer{2, 3, {3, 4, 2}, 5, {.stride = 2, .padding = 2}, /*transposed=*/true}.geometry()));
}

}  // namespace

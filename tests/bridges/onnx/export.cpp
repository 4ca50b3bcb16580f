// Saving networks. Each is loaded again, by the importer that import.cpp holds to PyTorch and ONNX Runtime.
#include <algorithm>
#include <cmath>

#include "bridges/onnx/models.hpp"
#include "ops/cases.hpp"
#include "support/logged.hpp"

namespace {

using Tensors = std::vector<vg::Tensor>;
using Formula = std::function<vg::Tensor(const vg::Tensor&)>;

/// Saves the formula from an example of one shape, checks the model at another, and returns the input's shape.
vg::Shape saved_shape(const Formula& formula, const vg::Shape& example, const vg::Shape& other) {
  const ScratchFolder folder;
  vg::Module none;
  const auto function = [&](const Tensors& inputs) { return Tensors{formula(inputs[0])}; };
  const std::vector<vg::OnnxPort> ports = vg::save_onnx(folder / "net.onnx", none, function, {vg::randn(example)});
  const vg::Tensor x = vg::randn(other);
  EXPECT_TRUE(is_close(vg::OnnxModel(folder / "net.onnx")(x), formula(x), 1e-4));
  return ports[0].shape;
}

TEST(SaveOnnx, WritesEveryBuiltInOp) {
  const ScratchFolder folder;
  const auto draw = [](const vg::Shape& shape) {
    return Tensors{vg::randn(shape),    vg::randn(shape), vg::rand(shape) * 0.9 + 0.05, vg::randn({2, 1, 4, 4, 5}),
                   vg::rand({4}) + 0.5, vg::randn({4}),   vg::randint(4, {2, 4, 4, 5})};
  };
  vg::manual_seed(0);
  const Tensors examples = draw({2, 4, 4, 4, 5});
  const Tensors others = draw({2, 4, 4, 4, 5});
  vg::Module none;
  for (const Case& use : all_cases()) {
    if (use.name == "batch_norm_running") continue;  // its result is what it wrote in place
    const auto function = [&](const Tensors& t) {    // the losses' class weights are constants
      return Tensors{use.run({t[0], t[1], t[2], t[3], examples[4], t[5], t[6]})};
    };
    vg::save_onnx(folder / "op.onnx", none, function, examples, {.fixed_sizes = true});
    EXPECT_TRUE(is_close(vg::OnnxModel(folder / "op.onnx").run(others)[0], function(others)[0], 1e-4)) << use.name;
  }
}

TEST(SaveOnnx, KeepsAUNetsNamesModeAndFreeAxes) {
  const ScratchFolder folder;
  vg::UNet3d net({.widths = {2, 4}});
  const auto ports = vg::save_onnx(folder / "net.onnx", net, vg::zeros({1, 1, 4, 4, 4}),
                                   {.output_names = {"logits"}, .metadata = {{"organ", "spleen"}}});
  EXPECT_TRUE(net.is_training());
  EXPECT_EQ(ports[0].shape, (vg::Shape{-1, 1, -1, -1, -1}));

  vg::OnnxModel loaded(folder / "net.onnx");
  EXPECT_EQ(loaded.outputs()[0].name, "logits");
  EXPECT_EQ(loaded.outputs()[0].shape, (vg::Shape{-1, 2, -1, -1, -1}));
  EXPECT_EQ(loaded.metadata().at("organ"), "spleen");
  loaded.load_state_dict(net.state_dict());  // which is strict about the names
  const vg::Tensor x = vg::randn({3, 1, 6, 4, 10});
  EXPECT_TRUE(is_close(loaded(x), net.eval()(x), 1e-5));
}

TEST(SaveOnnx, WritesEachKindOfConvolutionAsAStandardOne) {
  const vg::Padding same = vg::Padding::same();
  const std::vector<vg::ConvOptions> kinds = {{.padding = vg::Padding::sides({0, 1, 1}, {2, 0, 0}), .flip = true},
                                              {.stride = {1, 2, 2}, .padding = same},
                                              {.stride = {3, 1, 2}, .padding = same, .dilation = {1, 1, 2}},
                                              {.connections = {"O X", "O O"}, .flip = true},
                                              {.stride = 2, .data_layout = "NDHWC", .weight_layout = "DHWIO"}};
  const vg::Tensor weight = vg::randn({2, 2, 2, 2, 2});
  const vg::Tensor bias = vg::randn({1, 2});
  for (const vg::ConvOptions& options : kinds) {
    const bool is_last = options.data_layout == "NDHWC";
    for (const auto op : {vg::conv3d, vg::conv_transpose3d}) {
      const vg::Shape shape =
          saved_shape([&](const vg::Tensor& x) { return op(x, weight, bias, options); }, {1, 2, 3, 3, 2},
                      is_last ? vg::Shape{2, 5, 7, 4, 2} : vg::Shape{2, 2, 7, 4, 5});
      EXPECT_EQ(std::ranges::count(shape, -1), 4);
    }
  }
}

TEST(SaveOnnx, WritesTwoDimensionalLayersAsSuch) {
  const ScratchFolder folder;
  vg::Sequential net{vg::Conv2d(1, 2, 3), vg::MaxPool2d(2), vg::ConvTranspose2d(2, 1, 2)};
  vg::save_onnx(folder / "net.onnx", net, vg::zeros({1, 1, 6, 6}));
  std::string ops;
  for (const auto& node : vg::onnx_bridge::read_graph(folder / "net.onnx").nodes) ops += node.op + " ";
  EXPECT_EQ(ops, "Conv MaxPool ConvTranspose Identity ");
}

TEST(SaveOnnx, ReadsSizesFromShapesWhereItCan) {
  const std::vector<Formula> formulas = {
      [](const vg::Tensor& x) { return vg::flatten(x, 1) / x.size(2); },
      [](const vg::Tensor& x) { return x.select(3, -1) + vg::zeros_like(x.select(3, 0)) + vg::arange(x.size(2)); },
      [](const vg::Tensor& x) { return x.slice(2, 1, x.size(2) / 2); },
      [](const vg::Tensor& x) {
        return x + vg::interpolate(vg::max_pool2d(x, 2),
                                   {.size = {x.size(2), x.size(3)}, .mode = vg::InterpolateMode::Bilinear});
      },
      [](const vg::Tensor& x) {  // as a U-Net pads its way up to a skip connection
        const vg::Tensor up = vg::interpolate(vg::max_pool2d(x, 2), {.scale_factor = 2});
        return x + vg::pad(up, {0, x.size(3) - up.size(3), 0, x.size(2) - up.size(2)});
      }};
  for (const Formula& formula : formulas)
    EXPECT_EQ(saved_shape(formula, {1, 2, 4, 4}, {3, 1, 11, 6}), vg::Shape(4, -1));
}

TEST(SaveOnnx, FixesAnAxisWhoseSizeIsBakedIn) {
  const vg::Tensor weight = vg::randn({3, 8});
  const auto classify = [&](const vg::Tensor& x) { return vg::linear(vg::flatten(x, 1), weight); };
  EXPECT_EQ(saved_shape(classify, {1, 2, 4}, {5, 2, 4}), (vg::Shape{-1, 2, 4}));

  const std::vector<std::string> said = lines_logged_by([] {
    const auto scale = [](const vg::Tensor& x) { return x / std::sqrt(x.size(1)); };
    EXPECT_EQ(saved_shape(scale, {2, 3}, {5, 3}), (vg::Shape{-1, 3}));
    const auto branch = [](const vg::Tensor& x) { return x.size(0) % 2 == 0 ? vg::relu(x) : x; };
    EXPECT_EQ(saved_shape(branch, {2, 3}, {2, 7}), (vg::Shape{2, -1}));
  });
  EXPECT_NE(said.at(0).find("axis 1 of input is fixed at 3"), std::string::npos);
}

TEST(SaveOnnx, FreezesABranchOnValuesAndSaysSo) {
  const ScratchFolder folder;
  vg::Module none;
  const auto function = [](const Tensors& t) { return Tensors{vg::sum(t[0]).item() > 0 ? 2 * t[0] : -t[0]}; };
  const std::vector<std::string> said =
      lines_logged_by([&] { vg::save_onnx(folder / "net.onnx", none, function, {vg::zeros({2})}); });
  EXPECT_NE(said.at(0).find("branches on a tensor's values"), std::string::npos);
  EXPECT_TRUE(is_close(vg::OnnxModel(folder / "net.onnx")(vg::ones({2})), -vg::ones({2})));
}

TEST(SaveOnnx, RefusesWhatATraceCannotFollow) {
  const ScratchFolder folder;
  folder.write("net.onnx", "an earlier model");
  vg::Module none;
  const auto refuses = [&](const Formula& formula, const std::vector<std::string>& parts) {
    const auto function = [&](const Tensors& inputs) { return Tensors{formula(inputs[0])}; };
    return throws([&] { vg::save_onnx(folder / "net.onnx", none, function, {vg::zeros({2, 3})}); }, parts);
  };
  const auto own = [](const char* name, const vg::Tensor& x) {
    return vg::record(name, {x}, x * x, {}, [](vg::Backward& /*back*/) {});
  };
  EXPECT_TRUE(refuses([&](const vg::Tensor& x) { return own("cube", own("relu", x)); }, {"save_onnx", "cube, relu"}));
  EXPECT_TRUE(refuses([](const vg::Tensor& x) { return x + vg::randn_like(x); }, {"(2, 3)", "random"}));
  EXPECT_TRUE(refuses([](const vg::Tensor& x) { return vg::empty_like(x).copy_(x); }, {"copy_"}));
  EXPECT_TRUE(refuses([](const vg::Tensor& x) { return vg::dropout(x, 0.5); }, {"dropout"}));
  EXPECT_EQ(folder.read("net.onnx"), "an earlier model");
}

}  // namespace

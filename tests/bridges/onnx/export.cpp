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
vg::Shape saved_shape(const Formula& formula, const vg::Shape& example, const vg::Shape& other,
                      const vg::Shape& dynamic_axes = {}) {
  const ScratchFolder folder;
  vg::Module none;
  const auto function = [&](const Tensors& inputs) { return Tensors{formula(inputs[0])}; };
  const std::vector<vg::OnnxPort> ports = vg::save_onnx(folder / "net.onnx", none, function, {vg::randn(example)},
                                                        {.dynamic_axes = {{"input", dynamic_axes}}});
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
    if (use.name == "batch_norm_running") continue;                     // its result is what it wrote in place
    const auto function = [&](const Tensors& t) {                       // the losses' class weights are constants
      if (use.name == "one_hot") return Tensors{vg::one_hot(t[6], 4)};  // the case finds that count from the values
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

TEST(SaveOnnx, ReadsSizesFromShapesAlongTheAxesThatAreNamed) {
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
    EXPECT_EQ(saved_shape(formula, {1, 2, 4, 4}, {3, 1, 11, 6}, {2, 3}), vg::Shape(4, -1));
}

TEST(SaveOnnx, FixesAnAxisWhoseSizeIsBakedIn) {
  const vg::Tensor weight = vg::randn({3, 8});
  const auto classify = [&](const vg::Tensor& x) { return vg::linear(vg::flatten(x, 1), weight); };
  EXPECT_EQ(saved_shape(classify, {1, 2, 4}, {5, 2, 4}), (vg::Shape{-1, 2, 4}));

  const std::vector<std::string> said = lines_logged_by([] {
    const auto scale = [](const vg::Tensor& x) { return x / std::sqrt(x.size(2)); };
    EXPECT_EQ(saved_shape(scale, {2, 1, 3}, {5, 2, 3}), (vg::Shape{-1, -1, 3}));
    const auto branch = [](const vg::Tensor& x) { return x.size(0) % 2 == 0 ? vg::relu(x) : x; };
    EXPECT_EQ(saved_shape(branch, {2, 3}, {2, 7}), (vg::Shape{2, -1}));
  });
  EXPECT_NE(said.at(0).find("axis 2 of input is fixed at 3"), std::string::npos);
  EXPECT_NE(said.at(0).find("export.cpp:"), std::string::npos);
}

// None of the sizes that an export tries would show these up.
TEST(SaveOnnx, FixesAnAxisWhoseSizeTheNetworkLooksAt) {
  const Formula pads_up = [](const vg::Tensor& x) {
    return vg::pad(x, {0, std::max<std::int64_t>(16 - x.size(1), 0)});
  };
  const Formula halves_large = [](const vg::Tensor& x) { return x.size(1) > 100 ? x / 2 : x; };
  for (const Formula& formula : {pads_up, halves_large})
    EXPECT_EQ(saved_shape(formula, {2, 16}, {3, 16}), (vg::Shape{-1, 16}));
  EXPECT_EQ(saved_shape([](const vg::Tensor& x) { return x.numel() > 999 ? -x : x; }, {2, 3}, {2, 3}),
            (vg::Shape{2, 3}));
  EXPECT_EQ(saved_shape([](const vg::Tensor& x) { return x.squeeze(0); }, {2, 3}, {2, 5}), (vg::Shape{2, -1}));
  EXPECT_TRUE(throws([&] { saved_shape(pads_up, {2, 16}, {2, 16}, {1}); }, {"axis 1 of input cannot be free"}));
}

// ONNX Runtime or OpenVINO refuses each of these settings, or gives another result for it.
TEST(SaveOnnx, AvoidsWhatRuntimesDisagreeOn) {
  const ScratchFolder folder;
  const vg::Tensor weight = vg::randn({1, 2, 2, 2, 2});
  const vg::Tensor bias = vg::randn({2});
  const vg::Tensor grid = vg::rand({1, 3, 3, 2});
  const std::vector<Formula> formulas = {
      [](const vg::Tensor& x) { return vg::max_pool3d(x, 2, {.padding = 1, .ceil_mode = true}); },
      [](const vg::Tensor& x) { return vg::max_pool3d(x, 2, {.stride = 3, .dilation = 3, .ceil_mode = true}); },
      [](const vg::Tensor& x) { return vg::avg_pool3d(x, 3, {.stride = 2, .padding = 1, .ceil_mode = true}); },
      [](const vg::Tensor& x) {
        return vg::avg_pool3d(x, 3, {.padding = 1, .ceil_mode = true, .count_include_pad = false});
      },
      [&](const vg::Tensor& x) { return vg::conv_transpose3d(x, weight, bias, {.dilation = 2, .output_padding = 1}); },
      [](const vg::Tensor& x) {
        return vg::pad(x, {2, 0, -1, 3}, {.mode = vg::PadMode::Circular});
      },
      [&](const vg::Tensor& x) { return vg::grid_sample(x.select(2, 0), grid); }};
  for (const Formula& formula : formulas) {
    for (const std::int64_t size : {8, 9, 10})
      saved_shape(formula, {1, 1, 9, 10, 10}, {1, 1, size, size + 1, size + 2});
    vg::Lambda net(formula);
    vg::save_onnx(folder / "net.onnx", net, vg::zeros({1, 1, 9, 10, 10}), {.fixed_sizes = true});
    vg::OnnxModel loaded(folder / "net.onnx");
    for (const auto& node : vg::onnx_bridge::read_graph(folder / "net.onnx").nodes) {
      EXPECT_FALSE(node.attributes.contains("ceil_mode") || (node.op == "Pad" && node.attributes.contains("mode")));
      if (node.op == "ConvTranspose") {
        EXPECT_EQ(std::get<vg::Shape>(node.attributes.at("output_padding")), vg::Shape(3, 0));
      }
      if (node.op != "GridSample") continue;
      loaded.node(node.name).register_forward_hook(
          [](vg::Module&, const vg::Tensor& x, const vg::Tensor&) { EXPECT_EQ(x.dim(), 4); });
      loaded(vg::zeros({1, 1, 9, 10, 10}));
    }
  }
  const Formula stretches = [](const vg::Tensor& x) {
    return vg::interpolate(x, {.scale_factor = 1.1, .mode = vg::InterpolateMode::Bilinear});
  };
  EXPECT_EQ(saved_shape(stretches, {1, 1, 9, 10}, {2, 2, 9, 10}), (vg::Shape{-1, -1, 9, 10}));
  saved_shape([](const vg::Tensor& x) { return vg::interpolate(x, {.scale_factor = 0.7}); }, {1, 1, 10, 7},
              {2, 1, 10, 7});
}

TEST(SaveOnnx, SaysWhichTensorsAreParametersWhateverTheirNames) {
  struct Net : vg::Module {
    vg::Tensor& gamma1 = register_parameter("gamma1", vg::full({}, 0.5));
    vg::Tensor& gamma_2 = register_parameter("gamma_2", vg::full({}, 0.5));
    vg::Tensor& mean = register_buffer("mean", vg::ones({4}));
    vg::Tensor forward(const vg::Tensor& x) override { return gamma1 * (x - mean) + gamma_2; }
  } net;
  const ScratchFolder folder;
  vg::save_onnx(folder / "net.onnx", net, vg::rand({1, 4}));
  const vg::OnnxModel loaded(folder / "net.onnx");
  EXPECT_EQ(loaded.parameters().size(), 2U);
  EXPECT_EQ(loaded.named_buffers().at(0).first, "mean");
  const auto foreign = write_model(folder, {{"Mul", {"x", "gamma1"}, {"y"}}}, {{"gamma1", vg::full({}, 2)}});
  EXPECT_EQ(vg::OnnxModel(foreign).parameters().size(), 1U);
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
    return vg::record(name, {x}, x * x, {.higher_order = true}, [](vg::Backward& /*back*/) {});
  };
  EXPECT_TRUE(refuses([&](const vg::Tensor& x) { return own("cube", own("relu", x)); }, {"save_onnx", "cube, relu"}));
  EXPECT_TRUE(refuses([](const vg::Tensor& x) { return x + vg::randn_like(x); }, {"random"}));
  EXPECT_TRUE(refuses([](const vg::Tensor& x) { return x * vg::rand({}).item(); }, {"random"}));
  EXPECT_TRUE(refuses([](const vg::Tensor& x) { return x / (vg::amax(x).item() + 1); }, {"item()", "where()"}));
  EXPECT_TRUE(refuses([](const vg::Tensor& x) { return x.at({0, 0}) > 100 ? x / 1000 : x; }, {"at()"}));
  EXPECT_TRUE(refuses([](const vg::Tensor& x) { return *x.data<float>() > 100 ? x / 1000 : x; }, {"a pointer"}));
  EXPECT_TRUE(refuses([](const vg::Tensor& x) { return vg::empty_like(x).copy_(x); }, {"copy_"}));
  EXPECT_TRUE(refuses([](const vg::Tensor& x) { return vg::one_hot(x > 0); }, {"item()"}));
  const auto blanks_a_row = [](const vg::Tensor& x) {
    const vg::Tensor y = vg::relu(x);
    y.select(0, 0).fill_(0);
    return y + 1;
  };
  EXPECT_TRUE(refuses(blanks_a_row, {"in place"}));
  EXPECT_TRUE(refuses([](const vg::Tensor& x) { return vg::nll_loss(x, vg::arange(2), {.weight = x.select(0, 0)}); },
                      {"to_vector()"}));
  EXPECT_TRUE(refuses([](const vg::Tensor& x) { return vg::dropout(x, 0.5); }, {"dropout"}));
  EXPECT_EQ(folder.read("net.onnx"), "an earlier model");
}

}  // namespace

// Loading models, and using them as modules.
#include <set>
#include <thread>

#include "bridges/onnx/models.hpp"

namespace {

vg::StateDict stored_values() { return vg::load_safetensors(stored_model("values.safetensors")); }

TEST(OnnxModel, GivesPyTorchsResultsFromBothExporters) {
  const vg::StateDict stored = stored_values();
  for (const char* file : {"older.onnx", "newer.onnx"}) {
    SCOPED_TRACE(file);
    vg::OnnxModel net(stored_model(file));
    EXPECT_FALSE(net.is_training());
    EXPECT_EQ(net.inputs()[0].shape, (vg::Shape{-1, 1, -1, -1, -1}));
    EXPECT_EQ(net.outputs()[1].name, "scores");

    // The shape arithmetic that the first call folds must not outlast its sizes.
    EXPECT_EQ(net.run({vg::ones({3, 1, 4, 4, 6}), vg::ones({3, 4})})[0].shape(), (vg::Shape{3, 2, 4, 4, 6}));
    const vg::Tensor image = stored.at("image").clone();
    for (int call = 0; call < 2; ++call) {
      const std::vector<vg::Tensor> y = net.run({image, stored.at("shift")});
      EXPECT_TRUE(is_close(y[0], stored.at("mask"), 1e-4));
      EXPECT_TRUE(is_close(y[1], stored.at("scores"), 1e-4));
    }

    vg::Tape tape;
    const std::vector<vg::Tensor> y = net.run({image.set_requires_grad(), stored.at("shift")});
    tape.backward(vg::sum(y[0] * y[0]) + vg::sum(y[1]));
    EXPECT_LT(relative_error(image.grad(), stored.at("dimage")), 1e-4);
    vg::StateDict gradients;
    for (const auto& [name, parameter] : net.named_parameters()) gradients[name] = parameter.grad();
    EXPECT_LT(relative_error(gradients.at("stem.0.weight"), stored.at("dstem.0.weight")), 1e-4);
  }
}

TEST(OnnxModel, GivesOnnxRuntimesResultForEachOperator) {
  const vg::StateDict stored = stored_values();
  vg::OnnxModel net(stored_model("operators.onnx"));
  const std::vector<vg::Tensor> results = net.run({stored.at("x")});
  ASSERT_GT(results.size(), 60);
  for (std::size_t i = 0; i < results.size(); ++i) {
    EXPECT_TRUE(is_close(results[i], stored.at(net.outputs()[i].name), 1e-5)) << net.outputs()[i].name;
  }
}

TEST(OnnxModel, FusesWhatASequentialWould) {
  const vg::StateDict stored = stored_values();
  for (const char* file : {"older.onnx", "newer.onnx"}) {
    vg::OnnxModel net(stored_model(file));
    net.run({stored.at("image"), stored.at("shift")});
    const vg::Profiler profiler;
    net.run({stored.at("image"), stored.at("shift")});
    std::set<std::string> ops;
    for (const vg::ProfileRow& row : profiler.rows()) ops.insert(row.op);
    EXPECT_TRUE(ops.contains("group_norm")) << file;
    for (const char* op : {"relu", "leaky_relu", "gelu", "silu", "sigmoid", "batch_norm", "mul", "div"}) {
      EXPECT_FALSE(ops.contains(op)) << op << " in " << file;
    }
  }
}

TEST(OnnxModel, FreesEachValueAfterItsLastUse) {
  const ScratchFolder folder;
  std::vector<vg::onnx_bridge::Node> chain = {{"Neg", {"x"}, {"0"}}};
  for (int i = 0; i < 20; ++i) chain.push_back({"Neg", {std::to_string(i)}, {i < 19 ? std::to_string(i + 1) : "y"}});
  vg::OnnxModel net(write_model(folder, chain));
  const vg::Tensor x = vg::ones({1 << 16});
  vg::reset_peak_memory();
  const std::int64_t before = vg::memory_stats().allocated;
  EXPECT_EQ(net(x).at({0}), -1);
  EXPECT_LT(vg::memory_stats().peak - before, 3 * 4 * x.numel());
}

TEST(OnnxModel, IsSummarisedSavedSlidAndSharedLikeAnyModule) {
  const ScratchFolder folder;
  vg::Sequential own{vg::Conv3d(1, 2, 3, {.padding = 1}), vg::BatchNorm3d(2), vg::ReLU(), vg::Conv3d(2, 3, 1)};
  vg::save_onnx(folder / "net.onnx", own, vg::ones({1, 1, 4, 4, 4}));
  vg::OnnxModel net(folder / "net.onnx");
  own.eval();

  const vg::Summary summary = vg::summary(net, {1, 1, 8, 8, 8});
  EXPECT_EQ(summary.rows[0].parameters, own.num_parameters());
  EXPECT_EQ(summary.rows[0].flops, vg::summary(own, {1, 1, 8, 8, 8}).rows[0].flops);
  EXPECT_EQ(summary.rows[1].type, "Conv+BatchNormalization+Relu");
  EXPECT_EQ(summary.rows[1].receptive_field, (vg::Shape{3, 3, 3}));

  const vg::Tensor scan = vg::randn({1, 1, 6, 7, 9});
  const auto slide = [&](vg::Module& module) {
    return vg::sliding_window_inference(scan, [&](const vg::Tensor& x) { return module(x); }, {.roi_size = 4});
  };
  EXPECT_TRUE(is_close(slide(net), slide(own)));

  vg::Tensor from_thread;
  std::thread other([&] { from_thread = net(scan.slice(2, 0, 3)); });
  EXPECT_TRUE(is_close(net(scan), own(scan)));
  other.join();
  EXPECT_TRUE(is_close(from_thread, own(scan.slice(2, 0, 3))));

  net.parameters()[0].fill_(0.5);
  vg::save_safetensors(folder / "state", net.state_dict());
  EXPECT_TRUE(own.load_state_dict(vg::load_safetensors(folder / "state"), {.strict = false}).unexpected_keys.empty());
  EXPECT_TRUE(is_close(net(scan), own(scan)));
}

TEST(OnnxModel, IsFineTunedExportedAndLoadedAgain) {
  const ScratchFolder folder;
  vg::manual_seed(0);
  vg::OnnxModel net(stored_model("newer.onnx"));
  const std::vector<vg::Tensor> inputs = {vg::randn({2, 1, 4, 4, 4}), vg::randn({2, 4})};
  const auto loss_of = [&](vg::OnnxModel& model) {
    const std::vector<vg::Tensor> y = model.run(inputs);
    return vg::mse_loss(y[0], vg::relu(inputs[0]).expand(y[0].shape())) + vg::mean(y[1] * y[1]);
  };
  const double first = loss_of(net).item();
  vg::Adam adam(net.parameters(), {.lr = 0.03});
  net.train();
  for (int step = 0; step < 40; ++step) {
    vg::Tape tape;
    adam.zero_grad();
    tape.backward(loss_of(net));
    adam.step();
  }
  net.eval();
  EXPECT_LT(loss_of(net).item(), first / 3);

  const auto run = [&](const std::vector<vg::Tensor>& tensors) { return net.run(tensors); };
  const auto ports = vg::save_onnx(folder / "tuned.onnx", net, run, inputs,
                                   {.input_names = {"image", "shift"}, .dynamic_axes = {{"image", {0, 2, 3, 4}}}});
  EXPECT_EQ(ports[0].shape, (vg::Shape{-1, 1, -1, -1, -1}));
  vg::OnnxModel again(folder / "tuned.onnx");
  const vg::StateDict state = again.state_dict();
  EXPECT_EQ(state.size(), net.state_dict().size());
  for (const auto& [name, tensor] : net.state_dict()) EXPECT_TRUE(is_identical(state.at(name), tensor)) << name;
  const std::vector<vg::Tensor> others = {vg::randn({3, 1, 5, 6, 9}), vg::randn({3, 4})};
  for (const int i : {0, 1}) EXPECT_TRUE(is_close(again.run(others)[i], net.run(others)[i], 1e-5));
}

TEST(OnnxModel, PicksPyTorchsNearestVoxelsForADecimalScaleAndAlongOneAxis) {
  const ScratchFolder folder;
  const auto resized = [&](const vg::Tensor& x, const std::vector<std::string>& inputs, const vg::Tensor& amounts) {
    vg::onnx_bridge::Node resize = {"Resize", inputs, {"y"}};
    resize.attributes["coordinate_transformation_mode"] = std::string("asymmetric");
    resize.attributes["nearest_mode"] = std::string("floor");
    return vg::OnnxModel(write_model(folder, {resize}, {{"amounts", amounts}}))(x.to(vg::DType::Float32));
  };
  const vg::Tensor image = vg::arange(60).reshape({1, 1, 1, 60});
  EXPECT_EQ(resized(image, {"x", "", "amounts"}, vg::tensor({1.0, 1.0, 1.0, 1.1})).at({0, 0, 0, 33}), 30);
  const vg::Tensor line = vg::arange(14).reshape({1, 1, 14});
  EXPECT_EQ(resized(line, {"x", "", "", "amounts"}, whole_numbers({1, 1, 18})).at({0, 0, 9}), 7);
}

TEST(OnnxModel, AttendsByHeadsWithAMaskThatIsAlsoCausal) {
  const ScratchFolder folder;
  vg::onnx_bridge::Node attention = {"Attention", {"zero", "zero", "x", "mask"}, {"y"}};
  for (const char* name : {"q_num_heads", "kv_num_heads"}) attention.attributes[name] = std::int64_t{2};
  attention.attributes["is_causal"] = std::int64_t{1};
  const vg::StateDict weights = {{"zero", vg::zeros({1, 3, 2})}, {"mask", vg::tensor({1, 0, 1}) != 0}};
  // All scores are equal, so each query gets the mean of the values that it may see.
  const vg::Tensor y =
      vg::OnnxModel(write_model(folder, {attention}, weights, 23))(vg::tensor({1, 10, 2, 20, 5, 50}, {1, 3, 2}));
  EXPECT_TRUE(is_close(y, vg::tensor({1, 10, 1, 10, 3, 30}, {1, 3, 2})));
}

TEST(OnnxModel, CountsTheInfiniteElementsAnewInEachCall) {
  const ScratchFolder folder;
  vg::OnnxModel net(write_model(folder, {{"IsInf", {"x"}, {"mask"}},
                                         {"NonZero", {"mask"}, {"at"}},
                                         {"Shape", {"at"}, {"size"}},
                                         {"Reshape", {"at", "size"}, {"y"}}}));
  const double inf = std::numeric_limits<double>::infinity();
  EXPECT_EQ(net(vg::tensor({1.0, inf, -inf, 0.0}, {2, 2})).to_vector<int>(), (std::vector{0, 1, 1, 0}));
  EXPECT_EQ(net(vg::tensor({1.0, 1.0, 1.0, inf}, {2, 2})).to_vector<int>(), (std::vector{1, 1}));
}

TEST(OnnxModel, TakesABatchNormInTrainingModeFromTheBatch) {
  const ScratchFolder folder;
  const vg::StateDict weights = {{"one", vg::ones({1})}, {"zero", vg::zeros({1})}, {"w", vg::ones({1, 1, 1})}};
  const vg::onnx_bridge::Node conv = {"Conv", {"x", "w"}, {"c"}};
  vg::onnx_bridge::Node norm = {"BatchNormalization", {"c", "one", "zero", "zero", "one"}, {"y", "a", "b", "d", "e"}};
  const vg::Tensor x = vg::tensor({1, 5}, {1, 1, 2});
  const vg::Tensor want = vg::tensor({-1, 1}, {1, 1, 2});
  EXPECT_TRUE(is_close(vg::OnnxModel(write_model(folder, {conv, norm}, weights, 11))(x), want, 1e-5));
  norm.outputs = {"y"};
  norm.attributes["training_mode"] = std::int64_t{1};
  EXPECT_TRUE(is_close(vg::OnnxModel(write_model(folder, {conv, norm}, weights, 15))(x), want, 1e-5));
}

TEST(OnnxModel, RunsPyTorchsSqueezeOfAFreeAxis) {
  vg::OnnxModel net(stored_model("squeeze.onnx"));
  EXPECT_EQ(net(vg::ones({2, 1})).shape(), (vg::Shape{2}));
  EXPECT_EQ(net(vg::ones({2, 3})).shape(), (vg::Shape{2, 3}));
}

TEST(OnnxModel, RefusesInputsThatTheFileDoesNotDeclare) {
  vg::OnnxModel net(stored_model("operators.onnx"));
  EXPECT_TRUE(throws([&] { net(vg::ones({1, 2, 4, 6})); }, {"x (1, 2, 4, 5)", "(1, 2, 4, 6)", "free axes"}));
  EXPECT_TRUE(throws([&] { net(vg::ones({1, 2, 4, 5}, vg::DType::UInt8)); }, {"float32", "uint8"}));
  EXPECT_TRUE(throws([&] { net.run({}); }, {"takes 1 inputs, but got 0"}));
}

}  // namespace

// Forward hooks on an imported network.
#include "bridges/onnx/models.hpp"

namespace {

/// Grad-CAM of class 0: a layer's channels, weighted by their mean gradients.
vg::Tensor grad_cam(vg::Module& net, vg::Module& layer, const vg::Tensor& x) {
  vg::Tensor features;
  const auto remove =
      layer.register_forward_hook([&](vg::Module&, const vg::Tensor&, const vg::Tensor& y) { features = y; });
  vg::Tape tape;
  const vg::Tensor score = vg::sum(net(x).select(1, 0));
  remove();
  return vg::sum(vg::mean(tape.grad(score, {features})[0], {2, 3, 4}, true) * features, 1);
}

TEST(OnnxHooks, GiveTheGradCamOfTheOriginalAlsoAtNodesThatAreFused) {
  const ScratchFolder folder;
  vg::Sequential net(vg::Sequential(vg::Conv3d(1, 4, 3), vg::BatchNorm3d(4), vg::ReLU()), vg::Conv3d(4, 2, 1));
  const vg::Tensor x = vg::randn({1, 1, 5, 5, 5});
  vg::save_onnx(folder / "net.onnx", net.eval(), x);
  vg::OnnxModel model(folder / "net.onnx");
  const auto block = net[0].named_children();
  for (std::size_t i = 0; i < block.size(); ++i) {
    EXPECT_TRUE(
        is_close(grad_cam(model, model.node(model.node_names().at(i)), x), grad_cam(net, *block[i].second, x), 1e-5));
  }
  const auto modules = model.named_modules();
  ASSERT_EQ(modules.at(2).first, "0.0");
  EXPECT_TRUE(is_close(grad_cam(model, *modules[2].second, x), grad_cam(net, *block[0].second, x), 1e-5));

  model.node(model.node_names().at(3)).register_forward_hook([](vg::Module&, const vg::Tensor&, const vg::Tensor& y) {
    return -y;
  });
  EXPECT_TRUE(is_close(model(x), -net(x), 1e-5));
  EXPECT_TRUE(throws([&] { model.node("none"); }, {"none", "node_names()"}));
  EXPECT_TRUE(throws([&] { grad_cam(model, *modules[1].second, x); }, {"module 0", "node(name)"}));
}

}  // namespace

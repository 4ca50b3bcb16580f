#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"

namespace {

using vg::Tensor;

TEST(ForwardHook, SeesAndReplacesAResultUntilItIsRemoved) {
  vg::Sequential net{vg::ReLU(), vg::Identity()};
  Tensor seen;
  const auto remove = net[0].register_forward_hook([](vg::Module&, const Tensor& x, const Tensor& y) { return x + y; });
  net[0].register_forward_hook([&](vg::Module& module, const Tensor& /*x*/, const Tensor& y) {
    EXPECT_EQ(&module, &net[0]);
    seen = y;
  });
  const Tensor x = vg::tensor({-1, 2});
  EXPECT_TRUE(is_close(net(x), vg::tensor({-1, 4})));
  EXPECT_TRUE(is_close(seen, vg::tensor({-1, 4})));
  remove();
  EXPECT_TRUE(is_close(net(x), vg::tensor({0, 2})));
}

TEST(ForwardHook, SeesItsOwnLayerWhereThatWouldBeFused) {
  vg::Sequential net(vg::Conv3d(1, 2, 1), vg::BatchNorm3d(2), vg::ReLU());
  const Tensor x = vg::randn({1, 1, 2, 2, 2});
  const Tensor result = net.eval()(x);
  Tensor wanted = x;
  for (vg::Module& layer : net) {
    wanted = layer(wanted);
    Tensor seen;
    const auto remove = layer.register_forward_hook([&](vg::Module&, const Tensor&, const Tensor& y) { seen = y; });
    EXPECT_TRUE(is_identical(net(x), result));
    EXPECT_TRUE(is_identical(seen, wanted));
    remove();
  }
}

TEST(ForwardHook, ItsReplacementIsDifferentiatedAlsoInACheckpoint) {
  vg::Sequential net{vg::Identity()};
  net[0].register_forward_hook([](vg::Module&, const Tensor&, const Tensor& y) { return y * y; });
  const Tensor x = vg::tensor({3}).set_requires_grad();
  vg::Tape tape;
  tape.backward(net(x) + vg::checkpoint(net, x));
  EXPECT_EQ(x.grad().item(), 12);
}

}  // namespace

// tests/fixtures/checkpoint_v1.safetensors was saved by voxgrad 0.1.0 after three steps of the run below. It stands for
// the files that users hold, so it is never made again: if this test fails, the library has broken its promise.
#include <voxgrad/voxgrad.hpp>

#include "support/expect.hpp"

namespace {

struct Training {
  vg::Sequential net = vg::Sequential(vg::Conv3d(2, 3, 3, {.connections = {"O X O", "O O X"}}, vg::no_bias),
                                      vg::BatchNorm3d(3), vg::ConvTranspose3d(3, 2, 2, {.stride = 2}));
  vg::Adam adam = vg::Adam(net.parameters(), {.lr = 0.1});
  vg::CosineAnnealingLR schedule = vg::CosineAnnealingLR(adam, 10);
  vg::Generator generator = vg::Generator(1);

  double step() {
    const vg::Tensor x = vg::randn({2, 2, 4, 4, 4}, vg::DType::Float32, generator);
    vg::Tape tape;
    const vg::Tensor loss = vg::mse_loss(net(x), x);
    adam.zero_grad();
    tape.backward(loss);
    adam.step();
    schedule.step();
    return loss.item();
  }

  std::map<std::string, vg::StateDict> parts() const {
    return {{"model", net.state_dict()},
            {"optimizer", adam.state_dict()},
            {"schedule", schedule.state_dict()},
            {"generator", generator.state_dict()}};
  }
};

TEST(StoredCheckpoint, VersionOneOpensWholeAndGoesOn) {
  const vg::Checkpoint stored = vg::load_checkpoint(VOXGRAD_SOURCE_DIR "/tests/fixtures/checkpoint_v1.safetensors");
  Training run;
  run.net.load_state_dict(stored.at("model"));
  run.adam.load_state_dict(stored.at("optimizer"));
  run.schedule.load_state_dict(stored.at("schedule"));
  run.generator.load_state_dict(stored.at("generator"));
  for (const auto& [part, state] : run.parts()) {
    for (const auto& [key, tensor] : stored.at(part)) EXPECT_TRUE(is_identical(state.at(key), tensor)) << part << key;
  }

  // The metadata hold the losses that the unbroken run went on to.
  for (const char* key : {"loss 4", "loss 5", "loss 6"})
    EXPECT_NEAR(run.step(), std::stod(stored.metadata.at(key)), 1e-5);
}

}  // namespace

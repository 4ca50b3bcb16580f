// Times a network of families.py, written as someone would who ports it from PyTorch. It prints milliseconds.
//
//   network [--avx2] [--unfused] (train | predict) SHAPE PROGRAM
//
// With --unfused the layers are called one by one, as a hand-written forward without `.activation` would call them.
#include <iostream>
#include <sstream>
#include <string>
#include <vector>
#include <voxgrad/voxgrad.hpp>

#include "fma_peak.hpp"
#include "timing.hpp"

namespace vg = voxgrad;

namespace {

/// A Sequential for each run of layers, with a push, an add or a join between one and the next.
class Network : public vg::Module {
 public:
  Network(const std::string& program, const vg::Shape& input, bool is_fused)
      : is_image_(input.size() == 4), is_fused_(is_fused), channels_(input[1]) {
    std::istringstream words(program);
    std::vector<std::int64_t> kept;
    runs_.append(vg::Sequential());
    for (std::string word; words >> word;) {
      if (word != "push" && word != "add" && word != "join") {
        append(word, words, runs_[-1]);
        continue;
      }
      if (word == "join") channels_ += kept.back();
      word == "push" ? kept.push_back(channels_) : kept.pop_back();
      marks_.push_back(word);
      runs_.append(vg::Sequential());
    }
  }

  vg::Tensor forward(const vg::Tensor& input) override {
    std::vector<vg::Tensor> kept;
    vg::Tensor x = run(runs_[0], input);
    for (std::int64_t i = 0; i < std::ssize(marks_); ++i) {
      if (marks_[i] == "add") x = x + kept.back();
      if (marks_[i] == "join") x = vg::cat({x, kept.back()}, 1);
      marks_[i] == "push" ? kept.push_back(x) : kept.pop_back();
      x = run(runs_[i + 1], x);
    }
    return x;
  }

 private:
  vg::Tensor run(vg::Sequential& layers, vg::Tensor x) const {
    if (is_fused_) return layers(x);
    for (vg::Module& layer : layers) x = layer(x);
    return x;
  }

  void append(const std::string& word, std::istream& words, vg::Sequential& layers) {
    const auto number = [&] {
      std::int64_t value = 0;
      words >> value;
      return value;
    };
    const auto either = [&](auto for_images, auto for_volumes) {
      is_image_ ? void(layers.append(std::move(for_images))) : void(layers.append(std::move(for_volumes)));
    };
    const std::int64_t in = channels_;
    if (word == "conv") {
      const std::int64_t out = channels_ = number(), kernel = number(), stride = number(), groups = number();
      const std::int64_t padding = (kernel - stride + 1) / 2;
      either(vg::Conv2d(in, out, kernel, {.stride = stride, .padding = padding, .groups = groups}),
             vg::Conv3d(in, out, kernel, {.stride = stride, .padding = padding, .groups = groups}));
    } else if (word == "up") {
      const std::int64_t out = channels_ = number(), kernel = number();
      either(vg::ConvTranspose2d(in, out, kernel, {.stride = 2, .padding = kernel / 2 - 1}),
             vg::ConvTranspose3d(in, out, kernel, {.stride = 2, .padding = kernel / 2 - 1}));
    } else if (word == "dense") {
      either(vg::AdaptiveAvgPool2d(1), vg::AdaptiveAvgPool3d(1));
      layers.append(vg::Flatten());
      layers.append(vg::Linear(in, channels_ = number()));
    } else if (word == "batchnorm") {
      either(vg::BatchNorm2d(in), vg::BatchNorm3d(in));
    } else if (word == "instancenorm") {
      either(vg::InstanceNorm2d(in, {.affine = true}), vg::InstanceNorm3d(in, {.affine = true}));
    } else if (word == "groupnorm") {
      layers.append(vg::GroupNorm(number(), in));
    } else if (word == "relu") {
      layers.append(vg::ReLU());
    } else if (word == "leaky") {
      layers.append(vg::LeakyReLU());
    } else if (word == "gelu") {
      layers.append(vg::GELU());
    } else if (word == "silu") {
      layers.append(vg::SiLU());
    } else if (word == "pool") {
      either(vg::MaxPool2d(2), vg::MaxPool3d(2));
    } else if (word == "double") {
      using enum vg::InterpolateMode;
      layers.append(vg::Upsample({.scale_factor = 2, .mode = is_image_ ? Bilinear : Trilinear}));
    } else {
      throw vg::Error("network: there is no layer called " + word);
    }
  }

  vg::ModuleList<vg::Sequential>& runs_ = add("runs", vg::ModuleList<vg::Sequential>());
  std::vector<std::string> marks_;
  bool is_image_;
  bool is_fused_;
  std::int64_t channels_;
};

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> words(argv + 1, argv + argc);
  if (std::erase(words, "--avx2") > 0) hold_to_avx2();
  const bool is_fused = std::erase(words, "--unfused") == 0;
  if (words.size() != 3) {
    std::cerr << "network: see the top of bench/network.cpp for the arguments, or run `make bench`\n";
    return 2;
  }
  vg::Shape shape;
  std::istringstream sizes(words[1]);
  for (std::string size; std::getline(sizes, size, 'x');) shape.push_back(std::stoll(size));
  Network net(words[2], shape, is_fused);
  const vg::Tensor x = vg::randn(shape);

  if (words[0] == "predict") {
    net.eval();
    std::cout << median_ms([&] { net(x); }) << '\n';
    return 0;
  }
  vg::Adam adam(net.parameters(), {.lr = 1e-4});
  const vg::Tensor target = vg::randn(net(x).shape());
  const auto step = [&] {
    vg::Tape tape;
    adam.zero_grad();
    tape.backward(vg::mse_loss(net(x), target));
    adam.step();
  };
  std::cout << median_ms(step) << '\n';
}

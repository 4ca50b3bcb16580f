// voxgrad's side of the benchmark: one case a run, so that the process's peak memory is that case's.
//
//   measure [--avx2] target                        the SIMD target's name
//   measure [--avx2] peak                          milliseconds and floating-point operations of a bare FMA loop
//   measure [--avx2] unet BATCH D H W WIDTH...     the same for a training step
//   measure [--avx2] profile BATCH D H W WIDTH...  where ten such steps spend their time
//   measure [--avx2] WIRING TRANSPOSED IN OUT KERNEL STRIDE PADDING DILATION GROUPS BATCH D H W
//                                                  a layer's output and all its gradients
// A WIRING is dense, blocks, shuffled, half or tenth.
#include <functional>
#include <iostream>
#include <string>
#include <vector>
#include <voxgrad/voxgrad.hpp>

#include "fma_peak.hpp"
#include "timing.hpp"

namespace vg = voxgrad;

namespace {

void report(const std::function<void()>& work) {
  double flops = 0;
  {
    const vg::Profiler profiler;
    work();
    for (const vg::ProfileRow& row : profiler.rows()) flops += row.flops;
  }
  std::cout << median_ms(work) << ' ' << flops << '\n';
}

void measure_unet(const vg::Shape& n, bool profile) {
  vg::UNet3d net({.in_channels = 1, .classes = 3, .widths = {n.begin() + 4, n.end()}});
  vg::SGD sgd(net.parameters(), {.lr = 0.01, .momentum = 0.9, .nesterov = true});
  const vg::Tensor images = vg::randn({n[0], 1, n[1], n[2], n[3]});
  const vg::Tensor labels = vg::randint(3, {n[0], n[1], n[2], n[3]});
  const auto step = [&] {
    vg::Tape tape;
    const vg::Tensor logits = net(images);
    const vg::Tensor loss = vg::cross_entropy(logits, labels) + vg::dice_loss(logits, labels);
    sgd.zero_grad();
    tape.backward(loss);
    sgd.step();
  };
  if (!profile) return report(step);
  step();
  const vg::Profiler profiler;
  for (int i = 0; i < 10; ++i) step();
  std::cout << profiler;
}

vg::ConnectionTable table_of(const std::string& wiring, std::int64_t inputs, std::int64_t outputs) {
  if (wiring == "dense") return {};
  if (wiring == "blocks") return vg::ConnectionTable::grouped(inputs, outputs, 4);
  if (wiring == "half") return vg::ConnectionTable::random(inputs, outputs, inputs / 2);
  if (wiring == "tenth") return vg::ConnectionTable::random(inputs, outputs, inputs / 10);
  if (wiring != "shuffled") throw vg::Error("measure: there is no case called " + wiring);

  const vg::ConnectionTable blocks = table_of("blocks", inputs, outputs);
  const std::vector<std::int32_t> columns = vg::randperm(outputs).to_vector<std::int32_t>();
  std::vector<bool> cells;
  for (const std::int32_t row : vg::randperm(inputs).to_vector<std::int32_t>()) {
    for (const std::int32_t column : columns) cells.push_back(blocks.is_connected(row, column));
  }
  return {inputs, outputs, cells};
}

void measure_layer(vg::Module&& layer, const vg::Shape& shape) {
  const vg::Tensor x = vg::randn(shape).channels_last().set_requires_grad(true);
  const vg::Tensor dy = vg::randn(layer(x).shape()).channels_last();
  report([&] {
    layer.zero_grad();
    x.zero_grad();
    vg::Tape tape;
    tape.backward(layer(x), dy);
  });
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> words(argv + 1, argv + argc);
  if (std::erase(words, "--avx2") > 0) hold_to_avx2();
  const std::string kind = words.empty() ? "" : words[0];
  vg::Shape n;
  for (std::size_t i = 1; i < words.size(); ++i) n.push_back(std::stoll(words[i]));

  if (kind == "target") {
    std::cout << simd_target() << '\n';
  } else if (kind == "peak") {
    std::cout << median_ms(run_fma_loop) << ' ' << run_fma_loop() << '\n';
  } else if ((kind == "unet" || kind == "profile") && n.size() > 4) {
    measure_unet(n, kind == "profile");
  } else if (n.size() == 12) {
    const vg::ConvOptions options = {
        .stride = n[4], .padding = n[5], .dilation = n[6], .groups = n[7], .connections = table_of(kind, n[1], n[2])};
    const vg::Shape shape = {n[8], n[1], n[9], n[10], n[11]};
    n[0] != 0 ? measure_layer(vg::ConvTranspose3d(n[1], n[2], n[3], options), shape)
              : measure_layer(vg::Conv3d(n[1], n[2], n[3], options), shape);
  } else {
    std::cerr << "measure: see the top of bench/measure.cpp for the arguments, or run `make bench`\n";
    return 2;
  }
}

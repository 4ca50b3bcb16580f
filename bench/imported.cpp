// imported MODEL [--profile]: the milliseconds that an ONNX model of fixed sizes takes to predict. imported.py runs it.
#include <iostream>
#include <voxgrad/onnx.hpp>
#include <voxgrad/voxgrad.hpp>

#include "timing.hpp"

namespace vg = voxgrad;

int main(int argc, char** argv) try {
  if (argc < 2) throw vg::Error("usage: imported MODEL [--profile]");
  vg::OnnxModel net(argv[1]);
  const vg::Tensor x = vg::randn(net.inputs().at(0).shape);
  std::cout << median_ms([&] { net(x); }) << '\n';
  if (argc > 2) {
    const vg::Profiler profiler;
    net(x);
    std::cout << profiler;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

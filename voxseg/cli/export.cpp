#include "export.hpp"

#include <iostream>
#include <voxgrad/trained_network.hpp>
#ifdef VOXSEG_WITH_ONNX
#include <voxgrad/onnx.hpp>
#endif

namespace vg = voxgrad;

int export_network(const std::filesystem::path& run, const std::filesystem::path& model) {
  if (model.extension() != ".onnx") {  // so that a slip cannot replace a scan, or the run's own weights
    throw vg::Error(model.string() + ": expected the name of a model, which ends in .onnx");
  }
  vg::TrainedNetwork trained = vg::load_trained_network(run);
#ifdef VOXSEG_WITH_ONNX
  const vg::Int3 patch = trained.patch_size;
  const vg::Tensor example = vg::zeros({1, trained.net.options().in_channels, patch.d, patch.h, patch.w});
  vg::save_onnx(model, trained.net, example,
                {.input_names = {"image"}, .output_names = {"logits"}, .metadata = {{"voxseg.plan", trained.plan}}});
  std::cout << model.string() << '\n';
  return 0;
#else
  throw vg::Error("export needs the ONNX bridge. Install libonnx-dev and libprotobuf-dev, and build voxgrad again");
#endif
}

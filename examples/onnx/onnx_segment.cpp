// Writes a scan's mask with a segmentation network that was trained elsewhere. docs/other_models.md goes through it.
#include <iostream>
#include <voxgrad/onnx.hpp>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

int main(int argc, char** argv) try {
  if (argc != 4) throw vg::Error("usage: onnx_segment MODEL.onnx SCAN.nii.gz MASK.nii.gz");
  vg::OnnxModel net(argv[1]);
  const vg::Shape& input = net.inputs().at(0).shape;  // (N, C, D, H, W), with -1 for a free size
  if (input.size() != 5) throw vg::Error("expected a model that takes (N, C, D, H, W)");
  const auto size = [&](int axis) { return input[axis] > 0 ? input[axis] : 96; };
  const vg::Int3 window = {size(2), size(3), size(4)};

  // These must be the steps that the network was trained with.
  const vg::Compose prepare{vg::Orientation("RAS"), vg::Spacing(1), vg::NormalizeIntensity({.channel_wise = true})};
  const vg::Volume file = vg::read_nifti(argv[2]);
  const vg::Sample scan = prepare({.image = file.data, .geometry = file.geometry});

  const vg::Tensor logits = vg::sliding_window_inference(
      scan.image.unsqueeze(0), net, {.roi_size = window, .overlap = 0.5, .mode = vg::BlendMode::Gaussian});
  const vg::Volume scores = vg::to_original_grid(logits.squeeze(0), scan);
  vg::write_nifti(argv[3], vg::argmax(scores.data, 0).to(vg::DType::Int16), scores.geometry);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

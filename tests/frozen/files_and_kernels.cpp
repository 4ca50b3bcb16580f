// Files, figures, metrics, and the convolution kernels on plain buffers.
#include <filesystem>
#include <voxgrad/kernels.hpp>
#include <voxgrad/voxgrad.hpp>

#include "check.hpp"

void files(const std::filesystem::path& folder) {
  const vg::Tensor x = vg::arange(8, vg::DType::Float32).reshape({1, 2, 2, 2});
  const std::vector<double> values = x.to_vector<double>();
  vg::save_npy(folder / "x.npy", x);
  check(vg::load_npy(folder / "x.npy"), values, "npy");
  vg::save_safetensors(folder / "x.safetensors", {{"x", x}}, {{"by", "me"}});
  check(vg::load_safetensors(folder / "x.safetensors").at("x"), values, "safetensors");
  check(vg::load_safetensors_metadata(folder / "x.safetensors").at("by") == "me", "metadata");
  vg::save_checkpoint(folder / "run.safetensors", {{"part", {{"x", x}}}});
  check(vg::load_checkpoint(folder / "run.safetensors").at("part").at("x"), values, "checkpoint");

  vg::write_nifti(folder / "x.nii.gz", x, {.spacing = {1, 2, 3}});
  const vg::Volume volume = vg::read_nifti(folder / "x.nii.gz", vg::DType::Int16);
  check(volume.data, values, "nifti");
  check(volume.geometry.voxel_size()[2] == 3 && vg::read_nifti_header(folder / "x.nii.gz").shape == x.shape(),
        "header");
  const vg::Tensor mask = (x > 3).squeeze(0).to(vg::DType::Int32);
  vg::plot_grid({{vg::plot_overlay(x, mask), vg::plot_loss({3, 2, 1}, {.title = "loss"})}}).save(folder / "x.png");
  check(vg::hausdorff_distance(mask, 1 - mask) == 1 && vg::dice_scores(mask, mask, 2)[1] == 1, "metrics");
  try {
    vg::load_npy(folder / "x.png");
    check(false, "refusing another format");
  } catch (const vg::Error& error) {
    check(std::string(error.what()).find("x.png") != std::string::npos, "naming the file");
  }
}

void kernels() {
  namespace k = vg::kernels;
  const vg::ConnectionTable table = {"O X", "O O"};
  const auto geometry = vg::ConvGeometry::conv3d({1, 2, 1, 1, 2}, {2, 2, 1, 1, 1}, {.connections = table});
  std::vector<float> x = {1, 2, 3, 4};
  std::vector<float> weight = {1, 1, 1, 1};
  std::vector<float> y(4);
  std::vector<std::byte> workspace(k::workspace_size(geometry, k::Pass::Output, vg::DType::Float32));
  k::conv_output(geometry, x.data(), weight.data(), {}, y.data(), {.scale = 2, .workspace = workspace});
  check(vg::from_blob(y.data(), {4}), {8, 12, 6, 8}, "conv_output");
  k::conv_weight_grad(geometry, y.data(), x.data(), weight.data(), {.algorithm = k::Algorithm::Reference});
  check(vg::tensor(weight), {32, 72, 0, 50}, "conv_weight_grad");
  check(geometry.flops() == 12 && table.count() == 3, "geometry");
}

int main() {
  std::filesystem::create_directories("frozen_files");
  files("frozen_files");
  std::filesystem::remove_all("frozen_files");
  kernels();
}

// The variables that the reference pages' snippets use without making them. The snippets are compiled, and never
// linked.
#pragma once
#include <filesystem>
#include <iostream>
#include <voxgrad/eigen.hpp>
#include <voxgrad/kernels.hpp>
#include <voxgrad/onnx.hpp>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;

struct TwoInputs : vg::Module {
  using Module::forward;
  vg::Tensor forward(const vg::Tensor& skip, const vg::Tensor& signal);
};

extern vg::Tensor x, y, weight, bias, images, labels, target, skip, deep, guide;
extern vg::UNet3d net;
extern vg::Sequential block, layers, critic;
extern TwoInputs gate;
extern vg::AdamW adam, optimizer;
extern vg::CosineAnnealingLR schedule;
extern vg::ConnectionTable table;
extern vg::SGD sgd;
extern vg::Tensor logits;
extern vg::Volume scan, truth;
extern vg::Affine voxel_to_ras;
extern float* voxels;
extern std::vector<double> losses, epochs, dense_dice, sparse_dice;
extern std::int64_t steps, depth, height, width;
void train_one_step();

// Each page has a namespace, for names that only it uses.
namespace page_convolution {
namespace kernels = vg::kernels;
extern std::vector<float> xs, weights, biases, ys;
}  // namespace page_convolution

#include "ops/cases.hpp"

#include <cmath>
#include <voxgrad/voxgrad.hpp>

using namespace voxgrad;

namespace {

using In = const Inputs&;
using enum InterpolateMode;

Tensor per_channel(const Tensor& values) { return values.reshape({-1, 1, 1, 1}); }

Tensor image(const Tensor& x) { return x.select(3, 0); }

// (C, 2, 2, 3), whatever the volume.
Tensor filters(In i) { return i.other.select(0, 0).slice(1, 0, 2).slice(2, 0, 2).slice(3, 0, 3); }

// (N, D, H, W, 3), some of it beyond -1 and 1.
Tensor grid(In i) { return i.other.slice(1, 0, 3).permute({0, 2, 3, 4, 1}) * 0.5; }

// (N, 3, 4)
Tensor theta(In i) { return i.other.select(3, 0).select(2, 0).slice(1, 0, 3).slice(2, 0, 4); }

// (N, 1, D, H, H)
Tensor scores(In i) { return i.gate.slice(4, 0, i.gate.size(3)); }

Tensor running_statistics(const Tensor& x, const Tensor& mean, const Tensor& variance) {
  batch_norm(x, mean, variance, {}, {}, {.training = true, .momentum = 0.3});
  return stack({mean, variance});
}

}  // namespace

const std::vector<Case>& all_cases() {
  static const std::vector<Case> cases = {
      {"add", [](In i) { return i.x + i.other; }},
      {"subtract", [](In i) { return i.gate - per_channel(i.bias); }},
      {"multiply", [](In i) { return i.gate * i.x; }},
      {"divide", [](In i) { return i.x / per_channel(i.weight); }},
      {"scalars", [](In i) { return (2 - -i.x * 3) / 4 + 0.5 / i.unit; }},
      {"maximum", [](In i) { return maximum(i.x, i.gate); }},
      {"minimum", [](In i) { return minimum(i.x, i.gate); }},
      {"add_bias", [](In i) { return add_bias(i.x, i.bias); }},
      {"exp", [](In i) { return exp(i.x); }},
      {"log", [](In i) { return log(i.unit); }},
      {"sqrt", [](In i) { return sqrt(i.unit); }},
      {"pow_whole", [](In i) { return pow(i.x, 3) + pow(i.x, 2) + pow(i.unit, -2); }},
      {"pow_fraction", [](In i) { return pow(i.unit, 1.7); }},
      {"abs", [](In i) { return abs(i.x); }},
      {"clamp", [](In i) { return clamp(i.x, -0.5, 0.75); }},
      {"where",
       [](In i) { return where(((i.unit > 0.3) & ~(i.other <= -1)) | (i.labels == 1).unsqueeze(1), i.x, i.gate); }},
      {"one_hot", [](In i) { return one_hot(i.labels); }},
      {"relu", [](In i) { return relu(i.x); }},
      {"leaky_relu", [](In i) { return leaky_relu(i.x) + leaky_relu(i.x, -0.5); }},
      {"prelu", [](In i) { return prelu(i.x, i.bias); }},
      {"prelu_shared", [](In i) { return prelu(i.x, i.bias.slice(0, 0, 1)); }},
      {"elu", [](In i) { return elu(i.x, 0.7); }},
      {"gelu", [](In i) { return gelu(i.x); }},
      {"silu", [](In i) { return silu(i.x); }},
      {"sigmoid", [](In i) { return sigmoid(i.x); }},
      {"tanh", [](In i) { return tanh(i.x); }},
      {"softplus", [](In i) { return softplus(i.x) + softplus(i.x, 3, 2); }},
      {"softmax", [](In i) { return softmax(i.x, 1); }},
      {"log_softmax", [](In i) { return log_softmax(i.x, -2); }},
      {"sum", [](In i) { return sum(i.unit); }},
      {"sum_axes",
       [](In i) {
         return sum(i.x, {0, 2, 4});
       }},
      {"mean", [](In i) { return mean(i.x, 1, true); }},
      {"var",
       [](In i) {
         return var(i.x, {2, 3, 4});
       }},
      {"var_biased", [](In i) { return var(i.x, 0, {.correction = 0, .keepdim = true}); }},
      {"amax",
       [](In i) {
         return amax(i.x, {1, 3});
       }},
      {"amin",
       [](In i) {
         return amin(i.x, {2, 3, 4}, true);
       }},
      {"max_and_min", [](In i) { return max(i.x) + 2 * min(i.x); }},
      {"max_along", [](In i) { return max(i.x, 1).values; }},
      {"min_along", [](In i) { return min(i.x, -1, true).values; }},
      {"argmax", [](In i) { return argmax(i.x, 1); }},
      {"argmin", [](In i) { return argmin(i.x, 3, true) + argmin(i.x); }},
      {"instance_norm", [](In i) { return instance_norm(i.x); }},
      {"instance_norm_leaky",
       [](In i) { return instance_norm(i.x, i.weight, i.bias, {.activation = Activation::leaky_relu()}); }},
      {"instance_norm_relu",
       [](In i) { return instance_norm(i.x, i.bias, i.weight, {.eps = 0.1, .activation = Activation::relu()}); }},
      {"group_norm", [](In i) { return group_norm(i.x, 2 - i.x.size(1) % 2, -i.weight, i.bias); }},
      {"batch_norm",
       [](In i) {
         return batch_norm(i.x, {}, {}, i.weight, i.bias, {.training = true, .activation = Activation::relu()});
       }},
      {"batch_norm_eval", [](In i) { return batch_norm(i.x, i.bias.detach(), i.weight.detach(), i.weight, i.bias); },
       true},
      {"batch_norm_running",
       [](In i) { return running_statistics(i.x, i.bias.detach().clone(), i.weight.detach().clone()); }},
      {"max_pool3d", [](In i) { return max_pool3d(i.x, 2); }},
      {"max_pool3d_overlap", [](In i) { return max_pool3d(i.x, 3, {.stride = 2, .padding = 1, .ceil_mode = true}); }},
      {"max_pool3d_dilated",
       [](In i) {
         return max_pool3d(i.x, {2, 1, 2}, {.stride = 1, .dilation = {2, 1, 3}});
       }},
      {"avg_pool3d",
       [](In i) {
         return avg_pool3d(i.x, {3, 2, 3}, {.stride = 2, .padding = 1, .ceil_mode = true});
       }},
      {"avg_pool3d_inside",
       [](In i) {
         return avg_pool3d(i.x, {3, 2, 3}, {.stride = {1, 2, 2}, .padding = 1, .count_include_pad = false});
       }},
      {"adaptive_avg_pool3d",
       [](In i) {
         return adaptive_avg_pool3d(i.x, {2, 1, 3});
       }},
      {"adaptive_avg_pool3d_global", [](In i) { return adaptive_avg_pool3d(i.x, 1); }},
      {"adaptive_max_pool3d",
       [](In i) {
         return adaptive_max_pool3d(i.x, {2, 3, 3});
       }},
      {"nearest",
       [](In i) {
         return interpolate(i.x, {.scale_factor = {0.7, 1.5, 1.3}});
       }},
      {"nearest_exact",
       [](In i) {
         return interpolate(i.x, {.size = {2, 3, 5}, .mode = NearestExact});
       }},
      {"trilinear",
       [](In i) {
         return interpolate(i.x, {.scale_factor = {0.7, 2, 1.3}, .mode = Trilinear});
       }},
      {"trilinear_corners",
       [](In i) {
         return interpolate(i.x, {.size = {4, 1, 7}, .mode = Trilinear, .align_corners = true});
       }},
      {"bilinear", [](In i) { return interpolate(image(i.x), {.size = 5, .mode = Bilinear}); }},
      {"cat",
       [](In i) {
         return cat({i.gate, i.x}, 1);
       }},
      {"stack",
       [](In i) {
         return stack({i.gate, i.gate * i.gate}, 2);
       }},
      {"split", [](In i) { return split(i.x, 2, 2)[1]; }},
      {"chunk", [](In i) { return chunk(i.x, 2, 1)[0]; }},
      {"slice_scatter", [](In i) { return slice_scatter(i.x, i.other.slice(4, 0, 2), -1, 0, 3, 2); }},
      {"flatten", [](In i) { return flatten(i.x, 1, 3); }},
      {"flip",
       [](In i) {
         return flip(i.x, {1, -1});
       }},
      {"pad_constant",
       [](In i) {
         return pad(i.x, {1, -2, 0, 1, -1, 1}, {.value = 0.5});
       }},
      {"pad_reflect",
       [](In i) {
         return pad(i.x, {2, -1, 0, 1, 0, 0}, {.mode = PadMode::Reflect});
       }},
      {"pad_replicate",
       [](In i) {
         return pad(image(i.x), {0, 3, 1, 0}, {.mode = PadMode::Replicate});
       }},
      {"matmul", [](In i) { return matmul(i.x, i.gate.select(0, 0).transpose(-1, -2)); }},
      {"matmul_vectors",
       [](In i) {
         return matmul(i.weight, i.x.permute({0, 2, 3, 1, 4})) + matmul(i.x.permute({0, 2, 3, 4, 1}), i.bias);
       }},
      {"linear", [](In i) { return linear(i.x, image(i.other).select(0, 0).select(1, 0), i.bias); }},
      {"cross_entropy", [](In i) { return cross_entropy(i.x, i.labels); }},
      {"cross_entropy_options",
       [](In i) {
         return cross_entropy(i.x, i.labels, {.weight = i.weight.detach(), .ignore_index = 1, .label_smoothing = 0.2});
       }},
      {"cross_entropy_terms",
       [](In i) { return cross_entropy(i.x, i.labels, {.ignore_index = 0, .reduction = Reduction::None}); }},
      {"nll_loss",
       [](In i) {
         return nll_loss(-i.unit, i.labels,
                         {.weight = i.weight.detach(), .ignore_index = 1, .reduction = Reduction::Sum});
       }},
      {"focal_loss", [](In i) { return focal_loss(i.x, i.labels); }},
      {"focal_loss_terms",
       [](In i) { return focal_loss(i.x, i.labels, {.gamma = 0.5, .reduction = Reduction::None}); }},
      {"dice_loss", [](In i) { return dice_loss(i.x, i.labels); }},
      {"dice_loss_options",
       [](In i) { return dice_loss(i.x, i.labels, {.smooth = 1, .ignore_index = 1, .include_background = true}); }},
      {"dice_loss_samples",
       [](In i) { return dice_loss(i.x, i.labels, {.smooth = 0.1, .ignore_index = 2, .batch = false}); }},
      {"mse_loss", [](In i) { return mse_loss(i.x, i.other); }},
      {"l1_loss", [](In i) { return l1_loss(i.x, i.other, {.reduction = Reduction::Sum}); }},
      {"binary_cross_entropy", [](In i) { return binary_cross_entropy_with_logits(i.x, i.unit); }},
      {"binary_cross_entropy_options",
       [](In i) {
         return binary_cross_entropy_with_logits(
             i.x, i.other > 0,
             {.weight = i.gate.detach(), .reduction = Reduction::None, .pos_weight = per_channel(i.weight.detach())});
       }},
      {"sin_and_cos", [](In i) { return sin(3 * i.x) + cos(i.other); }},
      {"floor_and_round", [](In i) { return floor(2 * i.x) * i.other + round(i.x); }},
      {"std",
       [](In i) {
         return voxgrad::std(i.x, {1, 4});
       }},
      {"norm", [](In i) { return norm(i.x, 2, 1) + norm(i.x, 1, 1) + norm(i.unit, 3.5, 1) + norm(i.x, INFINITY, 1); }},
      {"cumsum", [](In i) { return cumsum(i.x, 2); }},
      {"roll",
       [](In i) {
         return roll(i.x, {1, -7}, {2, -1}) + roll(i.other, 5);
       }},
      {"pad_circular",
       [](In i) {
         return pad(i.x, {2, -1, 1, 2, 0, 0}, {.mode = PadMode::Circular});
       }},
      {"gather", [](In i) { return gather(i.x, 1, i.labels.unsqueeze(1).slice(4, 0, 3)); }},
      {"index_select",
       [](In i) {
         return index_select(i.x, -1, tensor({2, 0, 2}, DType::Int32));
       }},
      {"scatter_add",
       [](In i) {
         return scatter_add(i.x, 1, stack({i.labels, 0 * i.labels}, 1), i.other);
       }},
      {"topk", [](In i) { return topk(i.x, 2).values + topk(i.other, 2, -1, false).values; }},
      {"topk_indices", [](In i) { return topk(i.x, 3, 1).indices; }},
      {"layer_norm", [](In i) { return layer_norm(i.x.transpose(1, 4), {i.x.size(1)}, i.weight, i.bias); }},
      {"layer_norm_planes",
       [](In i) {
         return layer_norm(i.x, {i.x.size(3), i.x.size(4)}, {}, {}, 0.1);
       }},
      {"attention", [](In i) { return scaled_dot_product_attention(i.x, i.other, i.unit, {.is_causal = true}); }},
      {"attention_masks",
       [](In i) {
         return scaled_dot_product_attention(i.x, i.other, i.unit, {.attn_mask = scores(i) > 0, .scale = 0.3}) +
                scaled_dot_product_attention(i.x, i.other, i.unit, {.attn_mask = scores(i)});
       }},
      {"grid_sample", [](In i) { return grid_sample(i.x, grid(i)); }},
      {"grid_sample_border",
       [](In i) {
         return grid_sample(i.x, grid(i), {.padding_mode = GridPaddingMode::Border, .align_corners = true});
       }},
      {"grid_sample_reflection",
       [](In i) { return grid_sample(i.x, 4 * grid(i), {.padding_mode = GridPaddingMode::Reflection}); }},
      {"grid_sample_nearest",
       [](In i) {
         return grid_sample(i.x, 4 * grid(i), {GridSampleMode::Nearest, GridPaddingMode::Reflection, true});
       }},
      {"grid_sample_image", [](In i) { return grid_sample(image(i.x), grid(i).select(2, 0).slice(3, 0, 2)); }},
      {"affine_grid",
       [](In i) {
         return affine_grid(theta(i), {i.x.size(0), 1, 2, 3, 4}) +
                affine_grid(theta(i), {i.x.size(0), 1, 1, 3, 4}, true);
       }},
      {"affine_grid_image",
       [](In i) {
         return affine_grid(theta(i).slice(1, 0, 2).slice(2, 0, 3), {i.x.size(0), 1, 3, 2});
       }},
      {"conv2d",
       [](In i) {
         return conv2d(image(i.x).slice(1, 0, 2), filters(i), i.bias,
                       {.stride = {1, 2}, .padding = {1, 2}, .dilation = {2, 1}});
       }},
      {"conv_transpose2d",
       [](In i) {
         return conv_transpose2d(image(i.x), filters(i), {},
                                 {.stride = 2, .padding = {0, 1}, .output_padding = {1, 0}});
       }},
      {"max_pool2d", [](In i) { return max_pool2d(image(i.x), 2, {.ceil_mode = true}); }},
      {"avg_pool2d",
       [](In i) {
         return avg_pool2d(image(i.x), {2, 3}, {.stride = 1, .padding = {1, 0}});
       }},
      {"adaptive_pool2d",
       [](In i) {
         return adaptive_avg_pool2d(image(i.x), {2, 3}) + adaptive_max_pool2d(image(i.x), {2, 3});
       }},
  };
  return cases;
}

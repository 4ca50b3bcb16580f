// Prints convolutions for explorer_test.py, one JSON object a line: the settings, and what the library makes of them.
#include <iostream>
#include <nlohmann/json.hpp>
#include <voxgrad/voxgrad.hpp>

namespace vg = voxgrad;
using nlohmann::json;

namespace {

vg::Shape as_list(vg::Int3 values) { return {values.d, values.h, values.w}; }

/// The index (channel, d, h, w) of element number `flat` of a batch of one.
vg::Shape index_of(std::int64_t flat, const vg::Shape& shape) {
  vg::Shape index(4);
  for (int axis = 3; axis >= 0; flat /= shape[axis + 1], --axis) index[axis] = flat % shape[axis + 1];
  return index;
}

/// Picks a random voxel of a tensor of this shape, and lets `respond` carry a 1 from there to the other side. The
/// weights hold 1, 2, 3, ..., so a value that arrives names the weight that carried it.
json trace_one_voxel(const vg::Shape& shape, const std::function<vg::Tensor(const vg::Tensor&)>& respond) {
  const std::int64_t count = vg::zeros(shape).numel();
  const std::int64_t picked = vg::default_generator().below(count);
  const vg::Tensor response = respond((vg::arange(count) == picked).to(vg::DType::Float64).reshape(shape));
  json connections = json::array();
  const std::vector<std::int64_t> values = response.to_vector<std::int64_t>();
  for (std::int64_t flat = 0; flat < std::ssize(values); ++flat) {
    if (values[flat] != 0) connections.push_back({index_of(flat, response.shape()), values[flat] - 1});
  }
  return {{"voxel", index_of(picked, shape)}, {"connections", connections}};
}

/// Element number i is (factor * i + start) % modulus, as in the explorer's x and w.
vg::Tensor explorers_values(const vg::Shape& shape, int factor, int start, int modulus) {
  std::vector<double> values(vg::zeros(shape).numel());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = (factor * i + start) % modulus;
  return vg::tensor(values, shape);
}

template <class Layer>
void print(Layer layer, vg::Int3 size, const char* code = "") {
  const vg::ConvOptions& options = layer.options();
  json found = {{"code", code},
                {"transposed", std::is_same_v<Layer, vg::ConvTranspose3d>},
                {"inputs", layer.in_channels()},
                {"outputs", layer.out_channels()},
                {"size", as_list(size)},
                {"kernel", as_list(layer.kernel_size())},
                {"stride", as_list(options.stride)},
                {"padding", as_list(options.padding.front())},
                {"dilation", as_list(options.dilation)},
                {"output_padding", as_list(options.output_padding)},
                {"weight_shape", layer.weight.shape()}};
  for (std::int64_t i = 0; i < layer.in_channels(); ++i) {
    for (std::int64_t o = 0; o < layer.out_channels(); ++o) {
      found["table"][i][o] = options.connections.empty() || options.connections.is_connected(i, o);
    }
  }

  layer.to(vg::DType::Float64);
  layer.weight.copy_(vg::arange(layer.weight.numel()).reshape(layer.weight.shape()) + 1);
  layer.bias.fill_(0);
  const vg::Tensor x = vg::zeros({1, layer.in_channels(), size.d, size.h, size.w}, vg::DType::Float64);
  try {
    found["output_shape"] = layer(x).shape();
  } catch (const vg::Error&) {
    std::cout << found << '\n';  // with no output shape, since the library refuses these settings
    return;
  }
  found["input"] = trace_one_voxel(x.shape(), [&](const vg::Tensor& input) { return layer(input); });
  found["output"] = trace_one_voxel(layer(x).shape(), [&](const vg::Tensor& dy) {
    vg::Tape tape;
    tape.backward(layer(x.set_requires_grad()), dy);
    return x.grad();
  });

  layer.weight.copy_(explorers_values(layer.weight.shape(), 3, 4, 7) - 3);
  vg::Shape picked = found["output"]["voxel"];
  picked.insert(picked.begin(), 0);
  found["output"]["value"] = layer(explorers_values(x.shape(), 7, 3, 11)).at(picked);
  std::cout << found << '\n';
}

void print_random_case() {
  const auto between = [](std::int64_t low, std::int64_t high) {
    return low + vg::default_generator().below(high - low + 1);
  };
  const auto three = [&](std::int64_t low, std::int64_t high) {
    return vg::Int3{between(low, high), between(low, high), between(low, high)};
  };
  const std::int64_t inputs = between(1, 4);
  const std::int64_t outputs = between(1, 4);
  const vg::Int3 size = three(1, 7);
  const vg::Int3 kernel = three(1, 4);
  vg::ConvOptions options = {.stride = three(1, 3), .padding = three(0, 3), .dilation = three(1, between(1, 3))};
  options.connections = vg::ConnectionTable::random(inputs, outputs, between(1, inputs));
  if (between(0, 1) == 0) return print(vg::Conv3d(inputs, outputs, kernel, options), size);
  for (int axis = 0; axis < 3; ++axis) {
    options.output_padding[axis] = between(0, std::max(options.stride[axis], options.dilation[axis]) - 1);
  }
  print(vg::ConvTranspose3d(inputs, outputs, kernel, options), size);
}

}  // namespace

// The explorer must offer these very lines for these settings, which shows that what it offers compiles and is right.
#define PRINT_WITH_CODE(...)                      \
  {                                               \
    __VA_ARGS__;                                  \
    print(std::move(layer), 7, #__VA_ARGS__ ";"); \
  }

int main() {
  // clang-format off
  PRINT_WITH_CODE(vg::Conv3d layer(1, 1, 3))
  PRINT_WITH_CODE(vg::Conv3d layer(2, 3, {1, 3, 2}, {.stride = 2, .padding = {0, 1, 2}, .dilation = {1, 1, 3}}))
  PRINT_WITH_CODE(vg::ConvTranspose3d layer(3, 2, 2, {.stride = 2, .output_padding = {0, 1, 1}, .connections = {"OX", "OO", "XO"}}))
  PRINT_WITH_CODE(vg::Conv3d layer(2, 2, 1, {.connections = {"OX", "XX"}}))
  PRINT_WITH_CODE(vg::Conv3d layer(1, 2, 1, {.connections = {"XO"}}))
  // clang-format on
  vg::manual_seed(0);
  for (int i = 0; i < 200; ++i) print_random_case();
}

// <voxgrad/kernels.hpp>: checks the caller's operands, and turns each call into a Problem.
#include "kernels/conv/passes.hpp"

#include <optional>
#include <voxgrad/parallel.hpp>

#include "fail.hpp"
#include "kernels/conv/bias_grad.hpp"
#include "kernels/conv/choice.hpp"
#include "kernels/conv/direct/slabs.hpp"
#include "kernels/conv/gemm/block_sizes.hpp"
#include "kernels/conv/mixed_dtypes.hpp"
#include "kernels/dispatch.hpp"
#include "layout.hpp"
#include "profile.hpp"

namespace voxgrad::kernels {
namespace {

/// The operands of a call, by the shape that each has. A Problem writes only to the one that its pass names.
struct Operands {
  ConstBuffer input = {};
  ConstBuffer weight = {};
  ConstBuffer output = {};
  ConstBuffer bias = {};
  JoinedPart<float> joined = {};  // these two belong to the input
  DeferredNorm norm = {};
};

ConstBuffer as_const(const Buffer& result) {
  ConstBuffer input;
  input.data = result.data;
  input.dtype = result.dtype;
  input.strides = result.strides;
  return input;
}

void check_dtype(const char* call, DType dtype) {
  if (!is_floating_point(dtype))
    fail("{}: operands must be floats such as float32, but are {}", call, to_string(dtype));
}

void check_operand(const char* call, const char* role, const ConstBuffer& operand, const Shape& shape, DType dtype) {
  if (operand.data == nullptr && count_elements(shape) > 0) fail("{}: the {} {} is null", call, role, to_string(shape));
  if (operand.data != nullptr && !is_floating_point(operand.dtype)) {
    fail("{}: all operands must be floats, but the result is {} and the {} is {}", call, to_string(dtype), role,
         to_string(operand.dtype));
  }
}

template <class T>
View<T> view_of(const ConstBuffer& operand, const Shape& shape, const std::array<std::int64_t, 5>& axes) {
  const Strides contiguous = {shape[1] * shape[2] * shape[3] * shape[4], shape[2] * shape[3] * shape[4],
                              shape[3] * shape[4], shape[4], 1};
  const Strides strides = operand.strides.value_or(contiguous);
  void* const data = const_cast<void*>(operand.data);
  return {.data = is_half(operand.dtype) ? nullptr : static_cast<T*>(data),
          .samples = shape[axes[0]],
          .channels = shape[axes[1]],
          .size = {shape[axes[2]], shape[axes[3]], shape[axes[4]]},
          .sample_step = strides[axes[0]],
          .channel_step = strides[axes[1]],
          .step = {strides[axes[2]], strides[axes[3]], strides[axes[4]]},
          .half_data = is_half(operand.dtype) ? static_cast<std::uint16_t*>(data) : nullptr,
          .half_dtype = operand.dtype};
}

std::int64_t first_stride(const ConstBuffer& operand) { return operand.strides ? (*operand.strides)[0] : 1; }

/// This is all there is to a transposed convolution: its input and output trade places, and so do their two passes.
template <class T>
Problem<T> problem_of(const ConvGeometry& geometry, Pass pass, const Operands& operands, const Options& options) {
  const ResolvedConv& conv = ResolvedConv::of(geometry);
  if (options.threads < 0) fail("{}: threads must be 0 or more, but is {}", conv.name(), options.threads);
  Problem<T> problem{.conv = conv,
                     .pass = pass,
                     .x = view_of<T>(operands.input, conv.input_shape, conv.data_axes),
                     .y = view_of<T>(operands.output, conv.output_shape, conv.data_axes),
                     .weight = view_of<T>(operands.weight, conv.weight_shape, conv.weight_axes),
                     .bias = static_cast<const T*>(operands.bias.data),
                     .bias_step = first_stride(operands.bias),
                     .scale = static_cast<T>(options.scale),
                     .accumulate = options.accumulate,
                     .threads = options.threads > 0 ? options.threads : get_num_threads()};
  if constexpr (std::is_same_v<T, float>) {
    problem.x.joined = operands.joined;
    problem.x.norm = operands.norm;
  }
  if (conv.flip) problem.weight = problem.weight.reversed();
  if (conv.transposed) std::swap(problem.x, problem.y);
  if (conv.transposed && pass != Pass::WeightGrad) problem.pass = pass == Pass::Output ? Pass::InputGrad : Pass::Output;
  return problem;
}

template <class T>
Workspace measure(const Problem<T>& problem, const Choice& choice) {
  Workspace measuring;
  run(problem, choice, measuring);
  return measuring;
}

std::size_t bytes_at_any_alignment(const Workspace& measured, int threads) {
  const std::int64_t bytes = measured.shared_bytes() + threads * measured.own_bytes() + measured.weight_bytes();
  return bytes == 0 ? 0 : bytes + Workspace::cache_line - 1;
}

std::byte* next_cache_line(std::byte* address) {
  return address + -reinterpret_cast<std::uintptr_t>(address) % Workspace::cache_line;
}

/// Whether the algorithm can convert the volumes itself, as it packs and unpacks them. Any other mix of dtypes goes
/// through whole copies, in mixed_dtypes.cpp.
bool converts_while_packing(const ConvGeometry& geometry, Pass pass, const Operands& operands, const Options& options) {
  const bool has_float32_weights = operands.weight.dtype == DType::Float32 && operands.bias.dtype == DType::Float32;
  const bool has_float64 = operands.input.dtype == DType::Float64 || operands.output.dtype == DType::Float64;
  const Problem<float> problem = problem_of<float>(geometry, pass, {}, options);
  if (!has_float32_weights || has_float64 || !problem.overwrites() || problem.conv.batch == 0) return false;
  const Choice choice = choose(ResolvedConv::of(geometry).name(), problem, options.algorithm);
  const DType x_dtype = (geometry.is_transposed() ? operands.output : operands.input).dtype;
  return (choice.algorithm == Algorithm::Direct || choice.algorithm == Algorithm::Winograd) &&
         !(choice.space_to_depth && is_half(x_dtype));
}

void run_pass(const char* call, const ConvGeometry& geometry, Pass pass, const Operands& operands, DType dtype,
              const Options& options, const Prediction& prediction = {}) {
  check_dtype(call, dtype);
  check_operand(call, pass == Pass::InputGrad ? "dx" : "x", operands.input, geometry.input_shape(), dtype);
  check_operand(call, pass == Pass::WeightGrad ? "dweight" : "weight", operands.weight, geometry.weight_shape(), dtype);
  check_operand(call, pass == Pass::Output ? "y" : "dy", operands.output, geometry.output_shape(), dtype);
  if (operands.bias.data != nullptr) check_operand(call, "bias", operands.bias, {}, dtype);

  with_float_type(dtype, [&]<class T>() {
    Problem<T> problem = problem_of<T>(geometry, pass, operands, options);
    problem.epilogue = prediction.epilogue;
    if constexpr (std::is_same_v<T, float>) problem.residual = prediction.residual;
    std::optional<Problem<T>> before;
    if (const LayerBefore* const layer = prediction.before) {
      const Operands own = {operands.input, layer->weight, {}, layer->bias, operands.joined, operands.norm};
      problem.before = &before.emplace(problem_of<T>(layer->geometry, pass, own, options));
      before->epilogue = &layer->epilogue;
      problem.x.data = nullptr;  // it is not in memory
    }
    problem.keeps_weights = prediction.kept_weights != nullptr;
    const auto chosen = [&] {
      return choose(ResolvedConv::of(geometry).name(), problem, options.algorithm, prediction.is_winograd_on);
    };
    if (problem.keeps_weights)
      problem.keeps_weights = measure(problem, chosen()).weight_bytes() <= largest_kept_weights;
    const Choice choice = chosen();
    const Workspace needed = measure(problem, choice);
    const bool is_given = !options.workspace.empty();
    if (is_given && options.workspace.size() < bytes_at_any_alignment(needed, problem.threads)) {
      fail("{}: {} on {} threads needs a workspace of {} bytes, but got {}", call, to_string(choice), problem.threads,
           bytes_at_any_alignment(needed, problem.threads), options.workspace.size());
    }

    // The shared memory is followed by the packed weights, unless they are to be kept, and then by the threads' own.
    const std::int64_t bytes = needed.shared_bytes() + (problem.keeps_weights ? 0 : needed.weight_bytes());
    const PooledBytes borrowed(is_given ? 0 : bytes);
    const PooledBytes borrowed_each(is_given ? 0 : needed.own_bytes(), problem.threads);
    std::byte* const shared = is_given ? next_cache_line(options.workspace.data()) : borrowed.data();
    const PerWorker<std::byte> own = {is_given ? shared + bytes : borrowed_each.data(),
                                      is_given ? needed.own_bytes() : borrowed_each.worker_step()};
    const bool has_weights = problem.keeps_weights && *prediction.kept_weights != nullptr;
    if (problem.keeps_weights && !has_weights)
      *prediction.kept_weights = std::make_unique<PooledBytes>(needed.weight_bytes());
    std::byte* const weights =
        problem.keeps_weights ? (*prediction.kept_weights)->data() : shared + needed.shared_bytes();
    Workspace workspace(shared, own, weights, has_weights);
    run(problem, choice, workspace);
    if (profile::is_on())
      profile::note(to_string(choice), geometry.flops() + (before ? prediction.before->geometry.flops() : 0));
  });
}

}  // namespace

void conv_output(const ConvGeometry& geometry, const ConstBuffer& x, const ConstBuffer& weight, const ConstBuffer& bias,
                 const Buffer& y, const Options& options) {
  conv_output(geometry, InputBuffer{x}, weight, bias, y, options, {});
}

bool packs_voxels(const ConvGeometry& geometry, Pass pass, bool is_winograd_on) {
  const Problem<float> problem = problem_of<float>(geometry, pass, {}, {});
  const Choice choice = choose(ResolvedConv::of(geometry).name(), problem, Algorithm::Auto, is_winograd_on);
  return choice.algorithm != Algorithm::Gemm && !choice.space_to_depth && problem.conv.wiring == nullptr &&
         problem.conv.batch > 0;
}

bool can_follow(const InputBuffer& x, const ConvGeometry& first, const ConvGeometry& second, bool is_winograd_on) {
  const auto suits = [&](const ConvGeometry& geometry) {
    const ResolvedConv& conv = ResolvedConv::of(geometry);
    const Problem<float> problem = problem_of<float>(geometry, Pass::Output, {}, {});
    return PointwiseSlabs::suit(conv) && !conv.transposed && std::ranges::is_sorted(conv.data_axes) &&
           choose(conv.name(), problem, Algorithm::Auto, is_winograd_on).algorithm == Algorithm::Direct;
  };
  return suits(first) && suits(second) &&
         PointwiseSlabs::is_matrix(problem_of<float>(first, Pass::Output, {.input = x.x, .joined = x.joined}, {}).x);
}

void conv_output(const ConvGeometry& geometry, const InputBuffer& input, const ConstBuffer& weight,
                 const ConstBuffer& bias, const Buffer& y, const Options& options, const Prediction& prediction) {
  const ConstBuffer& x = input.x;
  const Operands operands = {x, weight, as_const(y), bias, input.joined, input.norm};
  if (is_mixed(y, {x, weight, bias}) && !converts_while_packing(geometry, Pass::Output, operands, options)) {
    return mixed::conv_output(geometry, x, weight, bias, y, options);
  }
  run_pass("conv_output", geometry, Pass::Output, operands, y.dtype, options, prediction);
}

void conv_input_grad(const ConvGeometry& geometry, const ConstBuffer& dy, const ConstBuffer& weight, const Buffer& dx,
                     const Options& options) {
  const Operands operands = {as_const(dx), weight, dy};
  if (is_mixed(dx, {dy, weight}) && !converts_while_packing(geometry, Pass::InputGrad, operands, options)) {
    return mixed::conv_input_grad(geometry, dy, weight, dx, options);
  }
  run_pass("conv_input_grad", geometry, Pass::InputGrad, operands, dx.dtype, options);
}

void conv_weight_grad(const ConvGeometry& geometry, const ConstBuffer& dy, const ConstBuffer& x, const Buffer& dweight,
                      const Options& options) {
  const Operands operands = {x, as_const(dweight), dy};
  if (is_mixed(dweight, {dy, x}) && !converts_while_packing(geometry, Pass::WeightGrad, operands, options)) {
    return mixed::conv_weight_grad(geometry, dy, x, dweight, options);
  }
  run_pass("conv_weight_grad", geometry, Pass::WeightGrad, operands, dweight.dtype, options);
}

void conv_input_grad(const ConvGeometry& geometry, const ConstBuffer& dy, const ConstBuffer& weight,
                     const InputBuffer& dx, bool is_winograd_on) {
  run_pass("conv_input_grad", geometry, Pass::InputGrad, {dx.x, weight, dy, {}, dx.joined}, DType::Float32, {},
           {.is_winograd_on = is_winograd_on});
}

void conv_weight_grad(const ConvGeometry& geometry, const ConstBuffer& dy, const InputBuffer& x, const Buffer& dweight,
                      bool is_winograd_on) {
  run_pass("conv_weight_grad", geometry, Pass::WeightGrad, {x.x, as_const(dweight), dy, {}, x.joined, x.norm},
           dweight.dtype, {}, {.is_winograd_on = is_winograd_on});
}

void bias_grad(const ConvGeometry& geometry, const ConstBuffer& dy, const Buffer& dbias, const Options& options) {
  if (is_mixed(dbias, {dy})) return mixed::bias_grad(geometry, dy, dbias, options);
  check_dtype("bias_grad", dbias.dtype);
  check_operand("bias_grad", "dy", dy, geometry.output_shape(), dbias.dtype);
  if (dbias.data == nullptr) fail("bias_grad: the dbias ({}) is null", geometry.out_channels());
  with_float_type(dbias.dtype, [&]<class T>() {
    const Problem<T> problem = problem_of<T>(geometry, Pass::Output, {.output = dy}, options);
    sum_channels(problem, problem.result(), static_cast<T*>(dbias.data), first_stride(as_const(dbias)));
  });
}

std::size_t workspace_size(const ConvGeometry& geometry, Pass pass, DType dtype, const Options& options) {
  check_dtype("workspace_size", dtype);
  return with_float_type(dtype, [&]<class T>() {
    const Problem<T> problem = problem_of<T>(geometry, pass, {}, options);
    return bytes_at_any_alignment(
        measure(problem, choose(ResolvedConv::of(geometry).name(), problem, options.algorithm)), problem.threads);
  });
}

Algorithm chosen_algorithm(const ConvGeometry& geometry, Pass pass, DType dtype) {
  check_dtype("chosen_algorithm", dtype);
  return with_float_type(dtype, [&]<class T>() {
    return choose(ResolvedConv::of(geometry).name(), problem_of<T>(geometry, pass, {}, {}), Algorithm::Auto).algorithm;
  });
}

}  // namespace voxgrad::kernels

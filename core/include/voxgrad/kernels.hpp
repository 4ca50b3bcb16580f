// The convolution kernels on the caller's own buffers: no Tensor, no tape.
//
// The operands of a call may be any mix of float, double, Float16 and BFloat16. If they are not all float or all
// double, the call borrows memory for converted copies, computes in the wider of those two that it needs, and rounds
// once.
#pragma once
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <voxgrad/conv_geometry.hpp>
#include <voxgrad/dtype.hpp>

namespace voxgrad::kernels {

/// Steps in elements along an operand's axes, in the order of its shape. A bias uses only the first.
using Strides = std::array<std::int64_t, 5>;

/// An operand in the caller's memory. Its shape comes from the geometry. A plain pointer converts to a contiguous
/// one, and `{}` is "none".
template <class Void>
struct Operand {
  Void* data = nullptr;
  DType dtype = DType::Float32;
  std::optional<Strides> strides = {};

  Operand() = default;
  template <class T>
  Operand(T* first, const std::optional<Strides>& steps = {}) : data(first), dtype(dtype_of<T>()), strides(steps) {}
};
using ConstBuffer = Operand<const void>;
using Buffer = Operand<void>;  ///< must not overlap an input, or itself

enum class Pass { Output, InputGrad, WeightGrad };

enum class Algorithm {
  Auto,       ///< the fastest for the shape and the instruction set, by a fixed estimate
  Reference,  ///< one plain loop nest
  Gemm,       ///< vol2col and Eigen's matrix product
  Direct,     ///< SIMD; float32
  Winograd,   ///< SIMD with fewer multiplications; float32, and kernels of up to 5
};

/// "reference", "gemm", ...
std::string to_string(Algorithm algorithm);
using voxgrad::to_string;

struct Options {
  Algorithm algorithm = Algorithm::Auto;
  int threads = 0;                      ///< 0 is `get_num_threads()`
  bool accumulate = false;              ///< add to what the result holds, and do not overwrite it
  double scale = 1;                     ///< multiplies the result first
  std::span<std::byte> workspace = {};  ///< `workspace_size` bytes make a call allocate nothing; none borrows some
};

/// y = x (*) weight + bias, for either kind of convolution. The bias may be none.
void conv_output(const ConvGeometry& geometry, const ConstBuffer& x, const ConstBuffer& weight, const ConstBuffer& bias,
                 const Buffer& y, const Options& options = {});
/// dx: dy spread back through the weight.
void conv_input_grad(const ConvGeometry& geometry, const ConstBuffer& dy, const ConstBuffer& weight, const Buffer& dx,
                     const Options& options = {});
/// dweight: x correlated with dy. Unconnected pairs get zero.
void conv_weight_grad(const ConvGeometry& geometry, const ConstBuffer& dy, const ConstBuffer& x, const Buffer& dweight,
                      const Options& options = {});
/// dbias: dy summed over all but its channels. It needs no workspace.
void bias_grad(const ConvGeometry& geometry, const ConstBuffer& dy, const Buffer& dbias, const Options& options = {});

/// Bytes of workspace, at any alignment, for a pass with these options' algorithm and threads.
std::size_t workspace_size(const ConvGeometry& geometry, Pass pass, DType dtype, const Options& options = {});

/// What `Algorithm::Auto` stands for in this pass, on this processor.
Algorithm chosen_algorithm(const ConvGeometry& geometry, Pass pass, DType dtype);

}  // namespace voxgrad::kernels

// voxgrad._kernels: the kernels on PyTorch's memory. The caller allocates the results, and has checked all shapes.
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/vector.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <voxgrad/kernels.hpp>
#include <voxgrad/parallel.hpp>

#include "arrays.hpp"
#include "kernels/classes.hpp"
#include "kernels/map.hpp"
#include "kernels/norm.hpp"
#include "kernels/windows.hpp"

namespace voxgrad::python {
namespace {

using namespace nb::literals;
using Triple = std::array<std::int64_t, 3>;

Int3 int3(const Triple& values) { return {values[0], values[1], values[2]}; }

/// An image, or its weight, counts as a volume whose depth is 1.
template <class Buffer>
Buffer operand(const Array& array) {
  Buffer buffer;
  if (!array.is_valid()) return buffer;
  buffer.data = const_cast<void*>(array.data());
  buffer.dtype = dtype_of(array);
  const std::int64_t* const step = array.stride_ptr();
  std::copy_n(step, array.ndim(), buffer.strides.emplace().begin());
  if (array.ndim() == 4) buffer.strides = {step[0], step[1], step[2] * array.shape_ptr()[2], step[2], step[3]};
  return buffer;
}
constexpr auto reading = operand<kernels::ConstBuffer>;
constexpr auto writing = operand<kernels::Buffer>;

/// Asks for huge pages under new memory, as NumPy does under its arrays.
void advise_huge_pages([[maybe_unused]] void* first, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  if (std::align(page, page, first, bytes) != nullptr) madvise(first, bytes / page * page, MADV_HUGEPAGE);
#endif
}

/// The options of one pass. A large workspace comes from malloc, as PyTorch's tensors do, and goes back at once.
/// voxgrad's pool would keep it, on top of PyTorch's own peak.
struct PassOptions {
  PassOptions(const ConvGeometry& geometry, kernels::Pass pass, kernels::Algorithm algorithm = kernels::Algorithm::Auto)
      : options{.algorithm = algorithm, .threads = get_num_threads()} {
    const std::size_t bytes = kernels::workspace_size(geometry, pass, DType::Float32, options);
    if (bytes <= static_cast<std::size_t>(options.threads) << 20) return;
    memory = std::make_unique_for_overwrite<std::byte[]>(bytes);
    advise_huge_pages(memory.get(), bytes);
    options.workspace = {memory.get(), bytes};
  }

  kernels::Options options;
  std::unique_ptr<std::byte[]> memory;
};

class Conv {
 public:
  Conv(const Shape& input, const Shape& weight, const Triple& stride, const Triple& padding, const Triple& dilation,
       bool transposed, const Triple& output_padding, std::int64_t groups)
      : geometry_((transposed ? ConvGeometry::conv_transpose3d : ConvGeometry::conv3d)(
            input, weight, {int3(stride), int3(padding), int3(dilation), int3(output_padding), groups})) {}

  const Shape& output_shape() const { return geometry_.output_shape(); }
  /// Whether SIMD serves it at all. It does not if the stride and the dilation skip nearly all voxels.
  bool is_simd() const {
    const auto is_gemm = [&](kernels::Pass pass) {
      return kernels::chosen_algorithm(geometry_, pass, DType::Float32) == kernels::Algorithm::Gemm;
    };
    return !is_gemm(kernels::Pass::Output) && !is_gemm(kernels::Pass::InputGrad);
  }

  void output(const Array& x, const Array& weight, const Array& bias, const Array& y, bool direct) const {
    const kernels::Algorithm algorithm = direct ? kernels::Algorithm::Direct : kernels::Algorithm::Auto;
    kernels::conv_output(geometry_, reading(x), reading(weight), reading(bias), writing(y),
                         PassOptions(geometry_, kernels::Pass::Output, algorithm).options);
  }

  void grads(const Array& dy, const Array& x, const Array& weight, const Array& dx, const Array& dweight,
             const Array& dbias) const {
    if (dx.is_valid())
      kernels::conv_input_grad(geometry_, reading(dy), reading(weight), writing(dx),
                               PassOptions(geometry_, kernels::Pass::InputGrad).options);
    if (dweight.is_valid())
      kernels::conv_weight_grad(geometry_, reading(dy), reading(x), writing(dweight),
                                PassOptions(geometry_, kernels::Pass::WeightGrad).options);
    if (dbias.is_valid()) kernels::bias_grad(geometry_, reading(dy), writing(dbias));
  }

 private:
  ConvGeometry geometry_;
};

/// With the statistics of the batch, which it writes to `mean` and `variance`.
void batch_norm(const Array& x, const Array& weight, const Array& bias, const Array& y, const Array& mean,
                const Array& variance, double eps) {
  const kernels::NormOutput output =
      kernels::norm_output({.over_batch = true, .eps = eps}, borrow(x), borrow(weight), borrow(bias), {}, borrow(y));
  std::copy_n(output.statistics.mean.data<double>(), mean.size(), borrow(mean).data<float>());
  std::copy_n(output.statistics.variance.data<double>(), variance.size(), borrow(variance).data<float>());
}

template <kernels::Formula formula, class... Inputs>
void map(const Array& y, const Inputs&... inputs) {
  kernels::map(formula, DType::Float32, {borrow(inputs)...}, borrow(y));
}

void softmax(const Array& y, const Array& x, std::int64_t axis) { kernels::softmax(borrow(x), axis, false, borrow(y)); }

/// Resizes or pools contiguous volumes.
class Windows {
 public:
  /// For each axis and each output along it, the inputs that it reads, with their weights.
  using Taps = std::array<std::vector<std::map<std::int64_t, double>>, 3>;

  Windows(const Triple& input_size, const Taps& taps) {
    for (std::size_t axis = 0; axis < 3; ++axis) {
      windows_[axis].input_size = input_size[axis];
      for (const auto& window : taps[axis]) {
        std::vector<kernels::Tap>& own = windows_[axis].taps.emplace_back();
        for (const auto& [input, weight] : window) own.push_back({input, weight});
      }
    }
  }

  void blend(const Array& x, const Array& y) const { kernels::blend_windows(borrow(x), windows_, order_, borrow(y)); }
  void blend_grad(const Array& dy, const Array& dx) const {
    kernels::blend_windows(borrow(dy), kernels::transposed(windows_), order_, borrow(dx));
  }

  /// x is float32. PyTorch's `indices` count from the start of each channel, and the kernel's from the start of x.
  void maxima(const Array& x, const Array& y, const nb::ndarray<std::int64_t>& indices) const {
    const Tensor winners = kernels::window_maxima(borrow(x), windows_, order_, true, borrow(y)).winners;
    const auto* const voxels = reinterpret_cast<const std::uint32_t*>(winners.data<std::uint8_t>());
    const std::int64_t channels = x.shape_ptr()[0] * x.shape_ptr()[1];
    const std::int64_t inputs = static_cast<std::int64_t>(x.size()) / channels;
    const std::int64_t outputs = static_cast<std::int64_t>(y.size()) / channels;
    parallel_for(channels, [&](std::int64_t c) {
      for (std::int64_t i = c * outputs; i < (c + 1) * outputs; ++i) indices.data()[i] = voxels[i] - c * inputs;
    });
  }

 private:
  kernels::Windows windows_;
  Shape order_ = {0, 1, 2, 3, 4};
};

}  // namespace

NB_MODULE(_kernels, module) {  // NOLINT(performance-unnecessary-value-param)
  using enum kernels::Formula;
  const nb::call_guard<nb::gil_scoped_release> without_gil;

  nb::class_<Conv>(module, "Conv")
      .def(nb::init<Shape, Shape, Triple, Triple, Triple, bool, Triple, std::int64_t>())
      .def_prop_ro("output_shape", &Conv::output_shape)
      .def_prop_ro("is_simd", &Conv::is_simd)
      .def("output", &Conv::output, "x"_a, "weight"_a, "bias"_a.none(), "y"_a, "direct"_a, without_gil)
      .def("grads", &Conv::grads, "dy"_a, "x"_a, "weight"_a, "dx"_a.none(), "dweight"_a.none(), "dbias"_a.none(),
           without_gil);
  module.def("batch_norm", batch_norm, "x"_a, "weight"_a.none(), "bias"_a.none(), "y"_a, "mean"_a, "variance"_a,
             "eps"_a, without_gil);
  module.def("gelu_grad", map<GeluGrad, Array, Array>, without_gil);
  module.def("prelu_grad", map<LeakyReluGrad, Array, Array, Array>, without_gil);
  module.def("slope_grad", map<SlopeGrad, Array, Array>, without_gil);
  module.def("softmax", softmax, "y"_a, "x"_a, "axis"_a, without_gil);
  nb::class_<Windows>(module, "Windows")
      .def(nb::init<Triple, Windows::Taps>())
      .def("blend", &Windows::blend, without_gil)
      .def("blend_grad", &Windows::blend_grad, without_gil)
      .def("maxima", &Windows::maxima, without_gil);
  module.def("advise_huge_pages",
             [](const Array& array) { advise_huge_pages(const_cast<void*>(array.data()), array.nbytes()); });
  module.def("set_num_threads", set_num_threads);
}

}  // namespace voxgrad::python

#include "kernels/conv/kept_weights.hpp"

#include <atomic>
#include <voxgrad/parallel.hpp>
#include <voxgrad/winograd.hpp>

#include "kernels/conv/gemm/lanes.hpp"
#include "kernels/conv/problem/resolved.hpp"
#include "storage/tensor_impl.hpp"

namespace voxgrad::kernels {
namespace {

/// Everything that the packed form depends on, apart from the weight's values.
struct Use {
  ConvGeometry geometry;
  std::int64_t offset;  // of the weight in its storage
  Shape strides;
  int threads = get_num_threads();
  std::int64_t lanes = vector_lanes();
  bool may_use_winograd = is_winograd_enabled();

  bool operator==(const Use& other) const {
    const ResolvedConv& a = ResolvedConv::of(geometry);
    const ResolvedConv& b = ResolvedConv::of(other.geometry);
    return a.is_same_as(b) && a.transposed == b.transposed && a.flip == b.flip && a.weight_axes == b.weight_axes &&
           offset == other.offset && strides == other.strides && threads == other.threads && lanes == other.lanes &&
           may_use_winograd == other.may_use_winograd;
  }
};

std::atomic<std::int64_t> kept_bytes = 0;

struct KeptWeights {
  explicit KeptWeights(Use of) : use(std::move(of)) {}
  ~KeptWeights() { kept_bytes -= counted; }

  Use use;
  mutable std::unique_ptr<PooledBytes> packed;  // never changes once another thread can see it
  std::int64_t counted = 0;
};

}  // namespace

// The first call only notes the use, and the second keeps the weights. So a weight that changes between all its calls,
// or whose input changes size every time, costs no memory.
void with_kept_weights(const ConvGeometry& geometry, const Tensor& weight, bool may_keep,
                       const std::function<void(const Options& options, Prediction prediction)>& convolve) {
  DerivedCache& cache = TensorImpl::of(weight).storage->derived;
  if (!may_keep || weight.dtype() != DType::Float32 || TensorImpl::of(weight).storage->guard.is_exposed)
    return convolve({}, {});
  const Use use = {geometry, TensorImpl::of(weight).offset, weight.strides()};
  const auto convolve_with = [&](std::unique_ptr<PooledBytes>* packed) {
    convolve({.threads = use.threads}, {.kept_weights = packed, .is_winograd_on = use.may_use_winograd});
  };
  const auto earlier = std::static_pointer_cast<const KeptWeights>(cache.get());
  const bool is_repeat = earlier != nullptr && earlier->use == use;
  if (is_repeat && earlier->packed != nullptr) return convolve_with(&earlier->packed);

  const auto kept = std::make_shared<KeptWeights>(use);
  convolve_with(is_repeat && kept_bytes < kept_weights_budget ? &kept->packed : nullptr);
  if (kept->packed != nullptr) kept_bytes += kept->counted = kept->packed->size();
  cache.set(kept);
}

}  // namespace voxgrad::kernels

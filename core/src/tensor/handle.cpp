// The Tensor handle: what it says about itself, and the way to its bytes.
#include <voxgrad/tensor.hpp>

#include "checks.hpp"
#include "layout.hpp"
#include "observer.hpp"
#include "storage/tensor_impl.hpp"

namespace voxgrad {

static void report_sizes(std::span<const std::int64_t> sizes, CallSite site) {
  for_each_observer([&](Observer& observer) { observer.on_sizes(sizes, site); });
}

DType Tensor::dtype() const { return TensorImpl::of(*this).dtype; }
const Shape& Tensor::strides() const { return TensorImpl::of(*this).strides; }
std::int64_t Tensor::dim() const { return std::ssize(TensorImpl::of(*this).shape); }

const Shape& Tensor::shape(CallSite site) const {
  const Shape& sizes = TensorImpl::of(*this).shape;
  report_sizes(sizes, site);
  return sizes;
}

std::int64_t Tensor::size(std::int64_t axis, CallSite site) const {
  const std::int64_t& length = TensorImpl::of(*this).shape[checked_axis("size", axis, dim())];
  report_sizes({&length, 1}, site);
  return length;
}

std::int64_t Tensor::numel(CallSite site) const {
  const std::int64_t count = count_elements(TensorImpl::of(*this).shape);
  report_sizes({&count, 1}, site);
  return count;
}

bool Tensor::is_contiguous() const {
  const TensorImpl& self = TensorImpl::of(*this);
  std::int64_t step = 1;
  for (std::int64_t axis = dim() - 1; axis >= 0; step *= self.shape[axis--]) {
    if (self.shape[axis] != 1 && self.strides[axis] != step) return numel() == 0;
  }
  return true;
}

const std::string& Tensor::name() const { return TensorImpl::of(*this).name; }

Tensor Tensor::detach() const { return as_strided(*this, shape(), strides()); }

void* Tensor::buffer(DType wanted, bool contiguous, bool writing) const {
  const TensorImpl& self = TensorImpl::of(*this);
  if (wanted != self.dtype) {
    fail("data: asked for {} elements, but the tensor holds {}; convert it with to(), or copy it with to_vector()",
         to_string(wanted), to_string(self.dtype));
  }
  if (contiguous && !is_contiguous()) {
    fail(
        "data: tensor {} has strides {}, so it is not contiguous; call contiguous() first, or use strided_data() "
        "with strides()",
        to_string(self.shape), to_string(self.strides));
  }
  for_each_observer([&](Observer& observer) {
    observer.on_read(*this, "a pointer");
    if (writing) observer.on_write(*this);
  });
  if (writing) expose(*this);
  return self.storage->bytes + self.offset * size_of(self.dtype);
}

}  // namespace voxgrad

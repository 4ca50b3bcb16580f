// Picking elements by index, and putting them back. An index is a tensor of whole numbers from 0 up.
#pragma once
#include <cstdint>
#include <voxgrad/reduce.hpp>

namespace voxgrad {

/// For axis 1, y[i, j, k] = x[i, index[i, j, k], k]. The index has as many axes as x, and gives y its shape.
Tensor gather(const Tensor& x, std::int64_t axis, const Tensor& index);

/// The slices of x along `axis` that `index`, which has one axis, lists.
Tensor index_select(const Tensor& x, std::int64_t axis, const Tensor& index);

/// A copy of x, to which, for axis 1, source[i, j, k] is added at [i, index[i, j, k], k]: the reverse of `gather`.
Tensor scatter_add(const Tensor& x, std::int64_t axis, const Tensor& index, const Tensor& source);

/// The k largest or smallest elements along `axis`, the most extreme first. NaN counts as the largest.
ValuesAndIndices topk(const Tensor& x, std::int64_t k, std::int64_t axis = -1, bool largest = true);

/// All elements along `axis` in order, and where each came from. Equal ones keep their order; NaN is the largest.
ValuesAndIndices sort(const Tensor& x, std::int64_t axis = -1, bool descending = false);

}  // namespace voxgrad

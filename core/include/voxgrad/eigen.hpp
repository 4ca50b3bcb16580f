// Tensors as Eigen matrices and back, without a copy. This header is opt-in: a program that includes it links
// Eigen3::Eigen itself.
#pragma once
#include <Eigen/Core>
#include <type_traits>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

namespace detail {
template <class T>
using RowMajorMatrix = Eigen::Matrix<std::remove_const_t<T>, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
}

/// A matrix that lies in a tensor's memory. It is read-only if `T` is const.
template <class T>
using EigenMap =
    Eigen::Map<std::conditional_t<std::is_const_v<T>, const detail::RowMajorMatrix<T>, detail::RowMajorMatrix<T>>,
               Eigen::Unaligned, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

/// Any view with two axes as a matrix, or with one axis as a column. The tensor must outlive the map.
/// A map that can write is like a pointer from `data<T>()`; `to_eigen<const float>` only reads.
template <class T>
EigenMap<T> to_eigen(Tensor& tensor) {
  if (tensor.dim() != 1 && tensor.dim() != 2) {
    throw Error("to_eigen: expected a tensor with one or two axes, but got " + to_string(tensor.shape()) +
                "; select() or reshape() it first");
  }
  const bool is_matrix = tensor.dim() == 2;
  const Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic> strides(tensor.strides()[0], is_matrix ? tensor.strides()[1] : 1);
  return EigenMap<T>(tensor.strided_data<T>(), tensor.size(0), is_matrix ? tensor.size(1) : 1, strides);
}

/// A const tensor gives a read-only map.
template <class T>
EigenMap<const T> to_eigen(const Tensor& tensor) {
  Tensor handle = tensor;
  return to_eigen<const T>(handle);
}

/// A temporary might be the last handle to its memory, and the map would dangle: give the tensor a name first.
template <class T>
void to_eigen(const Tensor&& tensor) = delete;

/// Borrows a matrix, an array, a map or a block of one, which must outlive the tensor. A type that is a vector gives
/// one axis, and any other gives two.
template <class Dense>
Tensor from_eigen(Dense&& matrix) {
  using Type = std::remove_cvref_t<Dense>;
  static_assert(std::is_lvalue_reference_v<Dense> || !std::is_base_of_v<Eigen::PlainObjectBase<Type>, Type>,
                "the tensor would outlive this temporary matrix");
  if constexpr (Type::IsVectorAtCompileTime) {
    return from_blob(matrix.data(), {matrix.size()}, {matrix.innerStride()});
  } else {
    return from_blob(matrix.data(), {matrix.rows(), matrix.cols()}, {matrix.rowStride(), matrix.colStride()});
  }
}

}  // namespace voxgrad

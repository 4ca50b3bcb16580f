// Step 1: a tensor, which reads one flat array of numbers through a shape, strides and an offset.
#pragma once
#include <array>
#include <memory>
#include <span>
#include <utility>

#include "given.hpp"

/// The strides of a tensor whose elements lie in reading order. The shape (2, 3, 4) has the strides (12, 4, 1).
inline std::vector<int> contiguous_strides(const Shape& shape) {
  std::vector<int> strides(shape.size());
  int stride = 1;
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

/// A handle to numbers. A copy of a Tensor has its own shape, strides and offset, but shares the storage.
struct Tensor {
  std::shared_ptr<std::vector<double>> storage;
  Shape shape;
  std::vector<int> strides;
  int offset = 0;

  /// A new tensor that holds `values` in reading order, or zeros if there are none.
  explicit Tensor(const Shape& sizes, std::vector<double> values = {})
      : storage(std::make_shared<std::vector<double>>(std::move(values))),
        shape(sizes),
        strides(contiguous_strides(sizes)) {
    storage->resize(count(shape));
  }

  /// Where in the storage the element at `index` lies. A span is used like a vector: `index[axis]`, `index.size()`.
  int position(std::span<const int> index) const {
    int place = offset;
    for (std::size_t axis = 0; axis < index.size(); ++axis) place += index[axis] * strides[axis];
    return place;
  }

  /// The element at `index`, to read or to write: `x.at(index) = 5`. An index outside the shape is an error.
  double& at(std::span<const int> index) const {
    if (index.size() != shape.size()) throw std::out_of_range("A tensor was given the wrong number of indices.");
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      if (index[axis] < 0 || index[axis] >= shape[axis]) throw std::out_of_range("An index is outside its tensor.");
    }
    return storage->at(position(index));
  }

  /// The same with the index written out: `x(1, 2) = 5`.
  template <class... Ints>
  double& operator()(Ints... index) const {
    return at(std::array<int, sizeof...(Ints)>{index...});
  }

  /// A view in which the axes `a` and `b` have changed places.
  Tensor transpose(int a, int b) const {
    Tensor view = *this;
    std::swap(view.shape[a], view.shape[b]);
    std::swap(view.strides[a], view.strides[b]);
    return view;
  }

  /// A view of the positions start, start + step, ... below `end` along one axis.
  Tensor slice(int axis, int start, int end, int step = 1) const {
    Tensor view = *this;
    view.offset += start * strides[axis];
    view.shape[axis] = (end - start + step - 1) / step;  // a division that rounds up
    view.strides[axis] *= step;
    return view;
  }

  /// A contiguous copy, with storage of its own.
  Tensor clone() const {
    Tensor copy(shape);
    for_each_index(shape, [&](const Index& i) { copy.at(i) = at(i); });
    return copy;
  }

  /// A copy of the elements, in reading order, under another shape with as many elements.
  Tensor reshape(const Shape& sizes) const {
    if (count(sizes) != count(shape)) throw std::invalid_argument("reshape cannot change the number of elements.");
    return Tensor(sizes, *clone().storage);
  }
};

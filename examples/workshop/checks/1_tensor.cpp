#include "1_tensor.hpp"

#include "check.hpp"

namespace {

/// 0, 1, ..., 11 as three rows of four.
Tensor twelve() { return Tensor({3, 4}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}); }

}  // namespace

int main() {
  check("contiguous_strides gives reading order", [] {
    expect_equal(contiguous_strides({5}), {1}, "Neighbours along the last axis are neighbours in memory.");
    expect_equal(contiguous_strides({2, 3, 4}), {12, 4, 1}, "A stride is the product of the sizes AFTER its axis.");
    expect_equal(contiguous_strides({2, 3, 5, 7}), {105, 35, 7, 1}, "Any number of axes must work.");
  });
  check("position follows the strides and the offset", [] {
    Tensor x = twelve();
    expect(x.position(Index{1, 2}) == 6, "Multiply each index by its own axis's stride, and add the products.");
    x.strides = {1, 3};
    expect(x.position(Index{1, 2}) == 7, "Use the strides, and not the shape: in a view they are unrelated.");
    x.offset = 2;
    expect(x.position(Index{0, 0}) == 2, "Start from the offset.");
  });
  check("transpose makes a view", [] {
    const Tensor x = twelve();
    const Tensor turned = x.transpose(0, 1);
    expect(turned.storage == x.storage, "A view shares the storage. Start from `Tensor view = *this;`.");
    expect_equal(turned.shape, {4, 3}, "The two sizes change places.");
    expect_equal(turned.strides, {1, 4}, "Each axis takes its stride along to its new place.");
    expect_equal(Tensor({2, 3, 4}).transpose(0, 2).strides, {1, 4, 12}, "Swap the axes a and b, whichever they are.");
  });
  check("slice makes a view", [] {
    const Tensor x = twelve();
    expect(x.slice(0, 1, 3).storage == x.storage, "A view shares the storage. Start from `Tensor view = *this;`.");
    expect_equal(x.slice(0, 1, 3).shape, {2, 4}, "Rows 1 and 2 are kept: `end` itself is not.");
    expect_equal(x.slice(0, 0, 3, 2).strides, {8, 1}, "MULTIPLY the stride that is there by the step.");
    expect(x.slice(0, 1, 3).offset == 4, "Starting one row down moves the offset by one row's STRIDE.");
    expect_equal(x.slice(1, 1, 4, 2).shape, {3, 2}, "Columns 1 and 3 are kept, so the division must round up.");
    expect_equal(x.slice(1, 0, 4, 2).shape, {3, 2}, "Columns 0 and 2 are kept. Column 4 is the end, and is not.");
    expect_equal(numbers(x.slice(1, 1, 4, 2)), {1, 3, 5, 7, 9, 11},
                 "The step multiplies the stride, but the offset moves by the old stride.");
  });
  check("a view of a view works", [] {
    expect_equal(numbers(twelve().slice(0, 1, 3).slice(1, 2, 4)), {6, 7, 10, 11}, "Add to the offset that is there.");
  });
  check("clone makes a contiguous copy", [] {
    const Tensor view = twelve().slice(1, 1, 3).transpose(0, 1);
    const Tensor copy = view.clone();
    expect(copy.storage != view.storage, "A copy has storage of its own. Start from `Tensor copy(shape);`.");
    expect_equal(copy.shape, {2, 3}, "A copy has the shape of its original.");
    expect_equal(*copy.storage, {1, 5, 9, 2, 6, 10}, "Copy element by element with for_each_index, not the storage.");
  });
  finish(1, "core/src/tensor/views.cpp");
}

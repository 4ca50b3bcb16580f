#include <voxgrad/eigen.hpp>

#include "support/expect.hpp"

namespace {

TEST(Eigen, AViewIsAMatrixInTheSameMemory) {
  vg::Tensor base = vg::tensor({0, 1, 2, 3, 4, 5, 6, 7}, {2, 4});
  vg::Tensor view = base.slice(1, 1, 4, 2).transpose(0, 1);
  auto matrix = vg::to_eigen<float>(view);
  EXPECT_EQ(matrix(0, 1), 5);
  matrix(1, 0) = -1;
  EXPECT_EQ(base.at({0, 3}), -1);

  const vg::Tensor column = base.select(1, 2);
  EXPECT_EQ(vg::to_eigen<float>(column).rows(), 2);
  EXPECT_EQ(vg::to_eigen<float>(column)(1, 0), 6);
  const vg::Tensor repeated = column.expand({3, 2});
  EXPECT_EQ(vg::to_eigen<float>(repeated).sum(), 24);
}

TEST(Eigen, AMatrixIsATensorInTheSameMemory) {
  Eigen::MatrixXd matrix{{1, 2, 3}, {4, 5, 6}};
  EXPECT_TRUE(is_close(vg::from_eigen(matrix), vg::tensor({1, 2, 3, 4, 5, 6}, {2, 3})));
  EXPECT_TRUE(is_close(vg::from_eigen(matrix.row(1)), vg::tensor({4, 5, 6})));
  EXPECT_TRUE(is_close(vg::from_eigen(matrix.transpose()), vg::tensor({1, 4, 2, 5, 3, 6}, {3, 2})));
  vg::from_eigen(matrix.block(1, 1, 1, 2)).fill_(0);
  EXPECT_EQ(matrix.sum(), 10);
}

TEST(Eigen, RefusesOtherRanksAndDtypes) {
  const vg::Tensor volume = vg::zeros({2, 2, 2});
  const vg::Tensor floats = vg::zeros({2});
  EXPECT_TRUE(throws([&] { vg::to_eigen<float>(volume); }, {"to_eigen", "(2, 2, 2)"}));
  EXPECT_TRUE(throws([&] { vg::to_eigen<double>(floats); }, {"float32", "float64"}));
}

}  // namespace

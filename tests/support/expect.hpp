// Assertions about tensors and errors:  EXPECT_TRUE(is_close(y, vg::tensor({1, 2})));
#pragma once
#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace vg = voxgrad;

/// The same shape, and each |got - want| at most tolerance * (1 + |want|). NaN matches NaN.
testing::AssertionResult is_close(const vg::Tensor& got, const vg::Tensor& want, double tolerance = 1e-6);

/// The same shape, dtype and bits.
testing::AssertionResult is_identical(const vg::Tensor& got, const vg::Tensor& want);

/// |got - want| / |want|, in the Euclidean norm.
double relative_error(const vg::Tensor& got, const vg::Tensor& want);

/// `work` throws a vg::Error whose message holds each of `parts`.
testing::AssertionResult throws(const std::function<void()>& work, const std::vector<std::string>& parts);

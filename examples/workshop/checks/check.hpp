// How the workshop checks a step: one small claim at a time, stopping with a hint at the first that fails.
#pragma once
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "1_tensor.hpp"

using Numbers = std::vector<double>;

/// Runs one check. If it throws, the program prints the message and ends.
template <class Body>
void check(const char* claim, const Body& body) {
  try {
    body();
  } catch (const std::exception& error) {
    std::printf("FAILED  %s\n        %s\n", claim, error.what());
    if (dynamic_cast<const std::length_error*>(&error) || dynamic_cast<const std::bad_alloc*>(&error)) {
      std::printf("        Hint: A shape is nonsense. Is a size negative?\n");
    }
    std::exit(1);
  }
  std::printf("ok      %s\n", claim);
  std::fflush(stdout);  // so that the line is seen even if the next check crashes
}

inline void expect(bool holds, const std::string& hint) {
  if (!holds) throw std::runtime_error("Hint: " + hint);
}

template <class T>
std::string to_text(const std::vector<T>& values) {
  std::string text;
  for (const T value : values) {
    std::array<char, 32> digits{};
    std::snprintf(digits.data(), digits.size(), "%.6g", static_cast<double>(value));
    text.append(text.empty() ? "" : ", ").append(digits.data());
  }
  return "(" + text + ")";
}

template <class T>
bool are_close(const std::vector<T>& got, const std::vector<T>& wanted) {
  bool close = got.size() == wanted.size();
  for (std::size_t i = 0; close && i < got.size(); ++i) close = std::abs(got[i] - wanted[i]) < 1e-5;
  return close;
}

template <class T>
void expect_equal(const std::vector<T>& got, const std::vector<T>& wanted, const std::string& hint) {
  if (are_close(got, wanted)) return;
  const bool is_short = got.size() <= 16 && wanted.size() <= 16;
  const std::string difference = "Expected " + to_text(wanted) + " but got " + to_text(got) + ".\n        ";
  throw std::runtime_error((is_short ? difference : "") + "Hint: " + hint);
}

/// A tensor's elements in reading order.
inline Numbers numbers(const Tensor& x) {
  Numbers values;
  for_each_index(x.shape, [&](const Index& i) { values.push_back(x.at(i)); });
  return values;
}

/// A row of numbers as a volume with one channel, and as the weight of a convolution with one input and one output.
inline Tensor row(const Numbers& values) { return Tensor({1, 1, 1, static_cast<int>(values.size())}, values); }
inline Tensor kernel(const Numbers& values) { return Tensor({1, 1, 1, 1, static_cast<int>(values.size())}, values); }

/// A number between -1 and 1, from a linear congruential generator. Every run gets the same sequence.
inline double random_number() {
  static std::uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return static_cast<double>(state >> 32) / 2147483648.0 - 1;
}

inline Tensor random_tensor(const Shape& shape) {
  Tensor x(shape);
  for (double& value : *x.storage) value = random_number();
  return x;
}

/// Ends a step. The last line that it prints is the file of voxgrad that does what the step did.
inline void finish(int step, const char* file) {
  std::printf("\nStep %d is done. To see how voxgrad does the same, read\n%s\n", step, file);
}

#pragma once
#include <cstdint>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// Seeded random numbers that do not depend on the standard library or on the thread count.
class Generator {
 public:
  explicit Generator(std::uint64_t seed = 0);

  /// 64 random bits.
  std::uint64_t next();
  /// Uniform in [low, high).
  double uniform(double low = 0, double high = 1);
  double normal(double mean = 0, double deviation = 1);
  /// One of 0, 1, ..., high - 1.
  std::int64_t below(std::int64_t high);

  /// Skips `count` calls of `next()` at no cost, so that threads can each draw a part of one stream.
  void discard(std::uint64_t count);

  StateDict state_dict() const;
  void load_state_dict(const StateDict& state);

 private:
  std::uint64_t state_;
};

/// This thread's generator. Each thread's starts in a different state, and the first to be used starts as
/// `Generator(0)`.
Generator& default_generator();

/// Seeds this thread's generator.
void manual_seed(std::uint64_t seed);
/// What this thread last gave to `manual_seed`, or 0 if it has not called that.
std::uint64_t initial_seed();

/// Uniform in [0, 1).
Tensor rand(const Shape& shape, DType dtype = DType::Float32, Generator& generator = default_generator());
/// Normal, with mean 0 and variance 1.
Tensor randn(const Shape& shape, DType dtype = DType::Float32, Generator& generator = default_generator());
/// The same two, with the shape and dtype of `other`.
Tensor rand_like(const Tensor& other, Generator& generator = default_generator());
Tensor randn_like(const Tensor& other, Generator& generator = default_generator());
/// Int32 in [0, high).
Tensor randint(std::int64_t high, const Shape& shape, Generator& generator = default_generator());
/// Int32 in [low, high).
Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape, Generator& generator = default_generator());
/// 0, 1, ..., count - 1 in a random order, as Int32.
Tensor randperm(std::int64_t count, Generator& generator = default_generator());

}  // namespace voxgrad

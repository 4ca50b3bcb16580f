// The generator is SplitMix64: a counter that goes up by a fixed odd step, and a hash of it. So any position in
// the stream can be reached at once.
#include <atomic>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <voxgrad/random.hpp>

#include "checks.hpp"
#include "kernels/draw.hpp"
#include "kernels/map.hpp"

namespace voxgrad {
namespace {

constexpr std::uint64_t golden_step = 0x9e3779b97f4a7c15;  // 2^64 over the golden ratio

thread_local std::uint64_t last_manual_seed = 0;

std::uint64_t hash(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

Tensor empty_floats(std::string_view op, const Shape& shape, DType dtype) {
  if (!is_floating_point(dtype)) fail("{}: the dtype must be a float such as float32, but is {}", op, to_string(dtype));
  return empty(shape, working_dtype(dtype));
}

}  // namespace

Generator::Generator(std::uint64_t seed) : state_(hash(seed)) {}

std::uint64_t Generator::next() { return hash(state_ += golden_step); }

void Generator::discard(std::uint64_t count) { state_ += count * golden_step; }

double Generator::uniform(double low, double high) {
  return low + (high - low) * (static_cast<double>(next() >> 11) * 0x1p-53);
}

// Box and Muller's method.
double Generator::normal(double mean, double deviation) {
  const double radius = std::sqrt(-2 * std::log(1 - uniform()));
  return mean + deviation * radius * std::cos(2 * std::numbers::pi * uniform());
}

std::int64_t Generator::below(std::int64_t high) {
  if (high < 1) fail("Generator::below: expected a bound of 1 or more, but got {}", high);
  return static_cast<std::int64_t>(next() % static_cast<std::uint64_t>(high));  // uneven by at most high / 2^64
}

StateDict Generator::state_dict() const {
  return {
      {"state", tensor<std::int32_t>({static_cast<std::int32_t>(state_), static_cast<std::int32_t>(state_ >> 32)})}};
}

void Generator::load_state_dict(const StateDict& state) {
  if (state.size() != 1 || !state.contains("state")) {
    fail("Generator::load_state_dict: expected the one key \"state\", but got {} keys{}", state.size(),
         state.empty() ? "" : ", from \"" + state.begin()->first + "\" on");
  }
  check_dtype("Generator::load_state_dict", "state", state.at("state"), DType::Int32);
  check_shape("Generator::load_state_dict", "state", state.at("state"), {2});
  const std::vector<std::int32_t> halves = state.at("state").to_vector<std::int32_t>();
  state_ = static_cast<std::uint32_t>(halves[0]) | std::uint64_t{static_cast<std::uint32_t>(halves[1])} << 32;
}

Generator& default_generator() {
  static std::atomic<std::uint64_t> threads = 0;
  thread_local Generator generator(hash(threads++));  // hash(0) is 0; the others are far from any seed a user picks
  return generator;
}

void manual_seed(std::uint64_t seed) {
  default_generator() = Generator(seed);
  last_manual_seed = seed;
}

std::uint64_t initial_seed() { return last_manual_seed; }

Tensor rand(const Shape& shape, DType dtype, Generator& generator) {
  using kernels::Formula;
  Tensor values = kernels::draw_uniform(empty_floats("rand", shape, dtype), generator);
  if (!is_half(dtype)) return values;
  const double levels = dtype == DType::Float16 ? 0x1p11 : 0x1p8;  // rounded down, since the nearest could be 1
  return kernels::map(Formula::Divide, dtype,
                      {kernels::map(Formula::Floor, {kernels::map(Formula::Multiply, {values, levels})}), levels});
}

Tensor randn(const Shape& shape, DType dtype, Generator& generator) {
  return kernels::draw_normal(empty_floats("randn", shape, dtype), generator).to(dtype);
}

Tensor rand_like(const Tensor& other, Generator& generator) { return rand(other.shape(), other.dtype(), generator); }
Tensor randn_like(const Tensor& other, Generator& generator) { return randn(other.shape(), other.dtype(), generator); }

Tensor randint(std::int64_t high, const Shape& shape, Generator& generator) {
  return randint(0, high, shape, generator);
}

Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape, Generator& generator) {
  using Limits = std::numeric_limits<std::int32_t>;
  if (low >= high || low < Limits::min() || high - 1 > Limits::max()) {
    fail("randint: expected a range of int32 values that is not empty, but got [{}, {})", low, high);
  }
  return kernels::draw_whole(empty(shape, DType::Int32), low, high, generator);
}

Tensor randperm(std::int64_t count, Generator& generator) {
  if (count < 0 || count > std::numeric_limits<std::int32_t>::max()) {
    fail("randperm: expected a count from 0 to 2^31 - 1, but got {}", count);
  }
  std::vector<std::int32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (std::int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[generator.below(i + 1)]);
  return tensor(order);
}

}  // namespace voxgrad

// From seven loops to Winograd, with each step's speed-up measured. The page is docs/walkthroughs/13_speed.md.
#include <chrono>
#include <cstdio>
#include <voxgrad/arithmetic.hpp>
#include <voxgrad/conv.hpp>
#include <voxgrad/figure.hpp>
#include <voxgrad/kernels.hpp>
#include <voxgrad/math.hpp>
#include <voxgrad/matmul.hpp>
#include <voxgrad/parallel.hpp>
#include <voxgrad/random.hpp>
#include <voxgrad/reduce.hpp>

#include "checks/13_speed.hpp"
#include "common/lesson.hpp"

using vg::kernels::Algorithm;

constexpr std::int64_t channels = 32;
constexpr std::int64_t size = 20;

void as_a_matrix_product() {
  heading("As a matrix product");
  std::vector<float> x = {1, 2, 0, 3, 1};
  const vg::Tensor windows = vg::from_blob(x.data(), /*shape=*/{3, 3}, /*strides=*/{1, 1});
  const vg::Tensor kernels = vg::tensor({1, -1, 2, 0, 3, 1}, {3, 2});  // (1, 2, 3) and (-1, 0, 1), as columns
  const vg::Tensor y = vg::matmul(windows, kernels);
  show("y", y);

  const auto draw = [](const vg::Tensor& matrix, const char* title, const char* columns, const char* rows) {
    return vg::plot_heatmap(matrix,
                            {.title = title, .x_label = columns, .y_label = rows, .limits = {{-11, 11}}, .size = 144});
  };
  save(vg::plot_grid({{draw(windows, "windows", "weight", "voxel"), draw(kernels, "× kernels", "channel", "weight"),
                       draw(y, "= y", "channel", "voxel")}}),
       "13_product.png");
}

void winograd_by_hand() {
  heading("Winograd by hand");
  const Numbers x = {1, 2, 0, 3}, w = {1, 2, 3};
  const Numbers u = {w[0], (w[0] + w[1] + w[2]) / 2, (w[0] - w[1] + w[2]) / 2, w[2]};
  const Numbers v = {x[0] - x[2], x[1] + x[2], x[2] - x[1], x[1] - x[3]};
  const Numbers m = {u[0] * v[0], u[1] * v[1], u[2] * v[2], u[3] * v[3]};
  show("four products", row(m));
  show("two outputs", row({m[0] + m[1] + m[2], m[1] - m[2] - m[3]}));
}

/// The shortest of as many runs as fit in a third of a second. Whatever else the machine does can only add time.
double seconds_for(const auto& work) {
  using Clock = std::chrono::steady_clock;
  const auto end = Clock::now() + std::chrono::milliseconds(333);
  std::chrono::duration<double> shortest = std::chrono::hours(1);
  do {
    const auto start = Clock::now();
    work();
    shortest = std::min<std::chrono::duration<double>>(shortest, Clock::now() - start);
  } while (Clock::now() < end);
  return shortest.count();
}

/// A tensor's memory as the kernels take it.
template <class Operand>
Operand operand(vg::Tensor tensor) {
  vg::kernels::Strides strides = {};
  std::ranges::copy(tensor.strides(), strides.begin());
  return {tensor.strided_data<float>(), strides};
}

void measure() {
  heading("On this machine");
  vg::manual_seed(0);
  const vg::Tensor x = vg::randn({1, channels, size, size, size}).channels_last();
  const vg::Tensor w = vg::randn({channels, channels, 3, 3, 3});
  const vg::ConvGeometry geometry = vg::ConvGeometry::conv3d(x.shape(), w.shape(), {.padding = 1});
  std::printf("%.0f operations; %d threads\n", geometry.flops(), vg::get_num_threads());

  const std::vector<std::pair<std::string, vg::kernels::Options>> steps = {
      {"1 loops", {.algorithm = Algorithm::Reference, .threads = 1}},
      {"2 matrix product", {.algorithm = Algorithm::Gemm, .threads = 1}},
      {"3 direct SIMD", {.algorithm = Algorithm::Direct, .threads = 1}},
      {"4 all threads", {.algorithm = Algorithm::Direct}},
      {"5 Winograd", {.algorithm = Algorithm::Winograd}}};

  std::vector<vg::Tensor> results;
  Numbers times;
  std::vector<vg::Series> bars;
  std::printf("%-18s %9s %9s %10s %10s\n", "version", "ms", "GFLOP/s", "gain", "in all");
  for (const auto& step : steps) {
    const auto input = operand<vg::kernels::ConstBuffer>(x);
    const auto y = operand<vg::kernels::Buffer>(results.emplace_back(vg::empty_like(x)));
    const double seconds =
        seconds_for([&] { vg::kernels::conv_output(geometry, input, w.data<float>(), /*bias=*/{}, y, step.second); });
    const double before = times.empty() ? seconds : times.back();
    times.push_back(seconds);
    const double rate = geometry.flops() / seconds / 1e9;
    std::printf("%-18s %9.2f %9.1f %9.1fx %9.0fx\n", step.first.c_str(), 1e3 * seconds, rate, before / seconds,
                times[0] / seconds);
    bars.push_back({step.first, Numbers(2, static_cast<double>(times.size())), {0.01, times[0] / seconds}});
  }
  const vg::ChartOptions chart = {.title = "One convolution, five ways",
                                  .x_label = "version",
                                  .y_label = "times as fast as the loops",
                                  .y_limits = {{0.5, 2 * times[0] / std::ranges::min(times)}},
                                  .log_y = true,
                                  .height = 380};
  save(vg::plot_lines(bars, chart), "13_steps.png");

  const auto largest = [](const vg::Tensor& tensor) { return vg::max(vg::abs(tensor)).item(); };
  const auto agrees = [&](const vg::Tensor& y) { return largest(y - results[0]) < 1e-4 * largest(results[0]); };
  claim("all five agree, to a part in 10,000 of the largest output", std::ranges::all_of(results, agrees));
  claim("the threads changed no bit", largest(results[3] - results[2]) == 0);
}

/// The exercise: the convolution of a row x of any length with a kernel w of three weights, by Winograd's method.
/// Make each product of something from x and something from w by calling `times(a, b)`, which counts them.
Numbers winograd_row(const Numbers& x, const Numbers& w, const Multiply& times) { todo(x, w, times); }

void exercises() {
  heading("Exercises");
  question_1({});  // two numbers
  question_2({});  // two numbers
  exercise(check_winograd_row, winograd_row);
}

int main() {
  as_a_matrix_product();
  winograd_by_hand();
  measure();
  exercises();
}

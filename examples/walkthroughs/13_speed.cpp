// From plain loops to Winograd, with each step's speed-up measured. The page is docs/walkthroughs/13_speed.md.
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
#include <voxgrad/rearrange.hpp>
#include <voxgrad/reduce.hpp>

#include "checks/13_speed.hpp"
#include "common/lesson.hpp"
#include "speed/loops.hpp"

using vg::kernels::Algorithm;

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

/// The shortest of as many runs as fit in a fifth of a second. Whatever else the machine does can only add time.
double seconds_for(const auto& work) {
  using Clock = std::chrono::steady_clock;
  const auto end = Clock::now() + std::chrono::milliseconds(200);
  std::chrono::duration<double> shortest = std::chrono::hours(1);
  do {
    const auto start = Clock::now();
    work();
    shortest = std::min<std::chrono::duration<double>>(shortest, Clock::now() - start);
  } while (Clock::now() < end);
  return shortest.count();
}

/// A tensor's memory as one of the arrays of loops.hpp.
template <class Array>
Array& as(const vg::Tensor& tensor) {
  return *reinterpret_cast<Array*>(vg::Tensor(tensor).strided_data<float>());
}

/// A tensor's memory as the library's kernels take it.
template <class Operand>
Operand operand(vg::Tensor tensor) {
  vg::kernels::Strides strides = {};
  std::ranges::copy(tensor.strides(), strides.begin());
  return {tensor.strided_data<float>(), strides};
}

void by_matrix_product(const InputLast& x, const vg::Tensor& kernels, const vg::Tensor& y) {
  const vg::Tensor windows = vg::empty({size * size, 27 * channels});
  for (int d = 0; d < size; ++d) {
    copy_windows(x, d, as<Windows>(windows));
    y.select(0, d).copy_(vg::matmul(windows, kernels));
  }
}

void draw_gains(const std::vector<std::string>& names, const Numbers& times) {
  std::vector<vg::Series> bars;
  bars.reserve(times.size());
  for (std::size_t i = 0; i < times.size(); ++i) {
    bars.push_back({names[i], Numbers(2, static_cast<double>(i + 1)), {0.01, times[0] / times[i]}});
  }
  const vg::ChartOptions chart = {.title = "One convolution, seven ways",
                                  .x_label = "version",
                                  .y_label = "times as fast as the loops",
                                  .y_limits = {{0.5, 2 * times[0] / std::ranges::min(times)}},
                                  .log_y = true,
                                  .height = 380};
  save(vg::plot_lines(bars, chart), "13_steps.png");
}

void measure() {
  heading("On this machine");
  vg::manual_seed(0);
  const vg::Tensor x = vg::randn({1, channels, size, size, size}).channels_last();
  const vg::Tensor w = vg::randn({channels, channels, 3, 3, 3});
  const vg::ConvGeometry geometry = vg::ConvGeometry::conv3d(x.shape(), w.shape(), {.padding = 1});
  const int cores = vg::get_num_threads();
  std::printf("%.0f operations; %d threads\n", geometry.flops(), cores);
  vg::set_num_threads(1);  // until the last version

  std::vector<std::string> names;
  std::vector<vg::Tensor> results;
  Numbers times;
  const auto time = [&](const std::string& name, const vg::Tensor& result, const auto& work) {
    names.push_back(name);
    times.push_back(seconds_for(work));
    results.push_back(result.clone());
    std::printf("%s: %.2f ms, %.1f GFLOP/s, %.1f times as fast as the loops\n", name.c_str(), 1e3 * times.back(),
                geometry.flops() / times.back() / 1e9, times[0] / times.back());
    vg::Tensor(result).fill_(0);  // so that the next version cannot pass this answer off as its own
  };

  // Our own versions get their padding and their layout for free. The library's pay for them in the time.
  const vg::Tensor x_first = vg::pad(x, {1, 1, 1, 1, 1, 1}).contiguous();
  const vg::Tensor x_last = x_first.channels_last();
  const vg::Tensor w_last = w.permute({2, 3, 4, 1, 0}).contiguous();
  const vg::Tensor y_first = vg::zeros(x.shape());
  const vg::Tensor y = y_first.channels_last();
  const vg::Tensor y_slices = y.permute({0, 2, 3, 4, 1}).reshape({size, size * size, channels});
  const InputLast& input = as<InputLast>(x_last);
  time("1 plain loops", y_first, [&] { plain_loops(as<Input>(x_first), as<Kernel>(w), as<Output>(y_first)); });
  time("2 vectors", y, [&] { with_vectors(input, as<KernelLast>(w_last), as<OutputLast>(y)); });
  time("3 registers", y, [&] { with_registers(input, as<KernelLast>(w_last), as<OutputLast>(y)); });
  time("4 matrix product", y, [&] { by_matrix_product(input, w_last.reshape({-1, channels}), y_slices); });

  const auto from = operand<vg::kernels::ConstBuffer>(x);
  const auto to = operand<vg::kernels::Buffer>(y);
  const auto library = [&](const std::string& name, const vg::kernels::Options& options) {
    time(name, y, [&] { vg::kernels::conv_output(geometry, from, w.data<float>(), /*bias=*/{}, to, options); });
  };
  library("5 no copy", {.algorithm = Algorithm::Direct});
  library("6 Winograd", {.algorithm = Algorithm::Winograd});
  vg::set_num_threads(cores);
  library("7 all cores", {.algorithm = Algorithm::Winograd});
  draw_gains(names, times);

  const auto largest = [](const vg::Tensor& tensor) { return vg::max(vg::abs(tensor)).item(); };
  const double difference = largest(vg::cat(results) - results[0]);
  std::printf("the versions differ by at most %.6f of the largest output\n", difference / largest(results[0]));
  std::printf("the threads changed the result by %g\n", largest(results[6] - results[5]));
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

// SGD, momentum and Nesterov, on a surface that can be drawn. The page is docs/walkthroughs/08_sgd.md.
#include <voxgrad/figure.hpp>
#include <voxgrad/math.hpp>

#include "checks/08_sgd.hpp"
#include "common/lesson.hpp"
#include "common/valley.hpp"

/// Paths over the valley's contours.
vg::Figure draw(const std::vector<vg::Series>& paths, const std::string& title) {
  const vg::Tensor grid = vg::arange(101) / 100;
  const vg::Tensor heights = vg::sqrt(valley(13 * grid - 2, (5 * grid - 2.5).unsqueeze(1)));  // evenly spaced contours
  return vg::plot_lines(paths, {.title = title,
                                .x_label = "a",
                                .y_label = "b",
                                .x_limits = {{-2, 11}},
                                .y_limits = {{-2.5, 2.5}},
                                .background = heights,
                                .height = 390});
}

void rates() {
  heading("Learning rates");
  const Path timid = descend({.lr = 0.03}, 20);
  const Path bold = descend({.lr = 0.15}, 20);
  save(draw({{"rate 0.03", timid.a, timid.b}, {"rate 0.15", bold.a, bold.b}}, "Plain descent from (10, 2)"),
       "08_rates.png");
  const Numbers losses = descend({.lr = 0.17}, 51).loss;
  std::cout << "at rate 0.17, fifty steps take the loss from " << losses.front() << " to " << std::lround(losses.back())
            << '\n';
}

void rules() {
  heading("Three rules");
  const std::vector<std::pair<std::string, vg::SGDOptions>> rules = {
      {"plain", {.lr = 0.1}},
      {"momentum", {.lr = 0.1, .momentum = 0.5}},
      {"Nesterov", {.lr = 0.1, .momentum = 0.5, .nesterov = true}}};
  for (const auto& [name, options] : rules) {
    const Path path = descend(options, 4);
    std::cout << name << ": a = " << path.a[1] << ", " << path.a[2] << ", " << path.a[3] << '\n';
  }

  const Path plain = descend({.lr = 0.15}, 11);
  const Path carried = descend({.lr = 0.15, .momentum = 0.3}, 11);
  save(draw({{"plain", plain.a, plain.b}, {"momentum 0.3", carried.a, carried.b}}, "Ten steps at rate 0.15"),
       "08_momentum.png");

  const Path heavy = descend({.lr = 0.1, .momentum = 0.9}, 40);
  const Path damped = descend({.lr = 0.1, .momentum = 0.9, .nesterov = true}, 40);
  save(vg::plot_lines({{"momentum", from_zero(40), heavy.a}, {"Nesterov", from_zero(40), damped.a}},
                      {.title = "Too much momentum: 0.9", .x_label = "steps taken", .y_label = "a", .height = 340}),
       "08_overshoot.png");
}

/// The number of steps after which the loss stays below 0.001, or 120 if it takes longer than that.
std::ptrdiff_t steps_needed(const vg::SGDOptions& options) {
  const Numbers losses = descend(options, 120).loss;
  return losses.rend() - std::find_if_not(losses.rbegin(), losses.rend(), [](double loss) { return loss < 0.001; });
}

/// Tries the rates 0.01, 0.02, ..., 0.3, and prints the best.
void race(const std::string& name, vg::SGDOptions options) {
  std::pair<std::ptrdiff_t, double> best = {1000, 0};
  for (int hundredths = 1; hundredths <= 30; ++hundredths) {
    options.lr = hundredths / 100.0;
    best = std::min(best, {steps_needed(options), options.lr});
  }
  std::cout << name << ": " << best.first << " steps, at rate " << best.second << '\n';
}

void races() {
  heading("A race");
  race("plain", {});
  race("momentum 0.3", {.momentum = 0.3});
  race("momentum 0.9", {.momentum = 0.9});
  race("momentum 0.9 with Nesterov", {.momentum = 0.9, .nesterov = true});
}

/// The exercise: takes `steps` steps of Adam from `start`, and returns where they end. `gradient(w)` gives the gradient
/// at a point w, with one number for each element of w.
Numbers adam(const Numbers& start, const Gradient& gradient, double rate, int steps) {
  todo(start, gradient, rate, steps);
}

void exercises() {
  heading("Exercises");
  question_1({});  // two numbers
  question_2({});  // one number
  exercise(check_adam, adam);
}

int main() {
  rates();
  rules();
  races();
  exercises();
}

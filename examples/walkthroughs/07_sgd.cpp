// SGD, momentum and Nesterov, on a surface that can be drawn. The page is docs/walkthroughs/07_sgd.md.
#include <voxgrad/figure.hpp>
#include <voxgrad/math.hpp>

#include "lesson.hpp"
#include "valley.hpp"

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
       "07_rates.png");
  claim("at rate 0.17 the loss grows", descend({.lr = 0.17}, 50).loss.back() > timid.loss.front());
}

void rules() {
  heading("Three rules");
  const std::vector<std::pair<std::string, vg::SGDOptions>> rules = {
      {"plain", {.lr = 0.1}},
      {"momentum", {.lr = 0.1, .momentum = 0.5}},
      {"Nesterov", {.lr = 0.1, .momentum = 0.5, .nesterov = true}}};
  std::vector<vg::Series> paths;
  for (const auto& [name, options] : rules) {
    const Path path = descend(options, 11);
    std::cout << name << ": a = " << path.a[1] << ", " << path.a[2] << ", " << path.a[3] << '\n';
    paths.push_back({name, path.a, path.b});
  }
  save(draw(paths, "Ten steps of each rule, at rate 0.1"), "07_rules.png");
}

/// The steps after which the loss stays below 0.001.
std::ptrdiff_t steps_needed(const vg::SGDOptions& options) {
  const Numbers losses = descend(options, 200).loss;
  return losses.rend() - std::find_if(losses.rbegin(), losses.rend(), [](double loss) { return loss >= 0.001; });
}

void race() {
  heading("A race");
  std::cout << "plain: " << steps_needed({.lr = 0.1}) << " steps\n";
  for (const double momentum : {0.5, 0.9}) {
    std::cout << "momentum " << momentum << ": " << steps_needed({.lr = 0.1, .momentum = momentum}) << " steps, or "
              << steps_needed({.lr = 0.1, .momentum = momentum, .nesterov = true}) << " with Nesterov\n";
  }
  const Path heavy = descend({.lr = 0.1, .momentum = 0.9}, 40);
  const Path damped = descend({.lr = 0.1, .momentum = 0.9, .nesterov = true}, 40);
  const vg::ChartOptions chart = {.title = "Too much momentum: 0.9", .x_label = "step", .y_label = "a", .height = 340};
  save(vg::plot_lines({{.name = "momentum", .y = heavy.a}, {.name = "Nesterov", .y = damped.a}}, chart),
       "07_overshoot.png");
}

void exercises() {
  heading("Exercises");
  const Numbers b = {};  // 1. two numbers
  const Path path = descend({.lr = 0.1, .momentum = 0.5}, 3);
  check(1, b, {path.b[1], path.b[2]});

  const Numbers rate = {};  // 2. one number, to four places
  Numbers after_one_step;
  for (const double lr : rate) after_one_step.push_back(descend({.lr = lr}, 2).b[1]);
  check(2, after_one_step, {-2});

  const Numbers length = {};  // 3. one number
  const vg::Tensor w = vg::zeros({}, vg::DType::Float64).set_requires_grad();
  w.set_grad(vg::ones_like(w));
  vg::SGD sgd({w}, {.lr = 0.1, .momentum = 0.9});
  for (int step = 0; step < 200; ++step) sgd.step();
  const double before = w.item();
  sgd.step();
  check(3, length, {before - w.item()});
}

int main() {
  rates();
  rules();
  race();
  exercises();
}

// From a line to a neural network. The page is docs/walkthroughs/03_network.md.
#include <voxgrad/containers.hpp>
#include <voxgrad/figure.hpp>
#include <voxgrad/loss.hpp>
#include <voxgrad/op_layers.hpp>
#include <voxgrad/optimizer.hpp>
#include <voxgrad/tape.hpp>

#include "checks/03_network.hpp"
#include "common/lesson.hpp"

/// Trains `net` by gradient descent to turn x into the target, and returns the loss at the end.
double fit(vg::Module& net, const vg::Tensor& x, const vg::Tensor& target) {
  vg::SGD sgd(net.parameters(), {.lr = 0.03});
  for (int step = 0; step < 2000; ++step) {
    vg::Tape tape;
    const vg::Tensor loss = vg::mse_loss(net(x), target);
    sgd.zero_grad();
    tape.backward(loss);
    sgd.step();
  }
  return vg::mse_loss(net(x), target).item();
}

void tent() {
  heading("A tent from three units");
  const vg::Tensor x = vg::tensor({-2, -1, 0, 1, 2});
  const vg::Tensor y = vg::relu(x + 1) - 2 * vg::relu(x) + vg::relu(x - 1);
  show("y", y);

  const auto line = [&](const std::string& name, const vg::Tensor& values) {
    return vg::Series{name, numbers(x), numbers(values)};
  };
  const vg::Figure parts =
      vg::plot_lines({line("relu(x + 1)", vg::relu(x + 1)), line("−2 relu(x)", -2 * vg::relu(x)),
                      line("relu(x − 1)", vg::relu(x - 1))},
                     {.title = "Three units", .x_label = "x", .y_limits = {{-4.5, 3.5}}, .width = 430, .height = 340});
  const vg::Figure total = vg::plot_lines(
      {line("y", y)}, {.title = "Their sum", .x_label = "x", .y_limits = {{-4.5, 3.5}}, .width = 330, .height = 340});
  save(vg::plot_grid({{parts, total}}), "03_tent.png");
}

void three_models() {
  heading("Three models of a wave");
  const vg::Tensor x = (vg::arange(25) / 4 - 3).reshape({25, 1});  // -3, -2.75, ..., 3
  Numbers wave = numbers(x);
  for (double& value : wave) value = std::sin(value);
  const vg::Tensor target = vg::tensor(wave, {25, 1}).to(vg::DType::Float32);

  vg::manual_seed(0);
  vg::Linear line(/*in_features=*/1, /*out_features=*/1);
  vg::Sequential two_layers(vg::Linear(1, 16), vg::Linear(16, 1));
  vg::Sequential network(vg::Linear(1, 16), vg::ReLU(), vg::Linear(16, 1));

  std::cout.precision(3);
  std::cout << "a line: " << line.num_parameters() << " parameters, loss " << fit(line, x, target) << '\n';
  std::cout << "two layers: " << two_layers.num_parameters() << " parameters, loss " << fit(two_layers, x, target)
            << '\n';
  std::cout << "with a ReLU between them: loss " << fit(network, x, target) << '\n';

  const auto draw = [&](vg::Module& model, const std::string& title) {
    return vg::plot_lines({{"target", numbers(x), wave}, {"prediction", numbers(x), numbers(model(x))}},
                          {.title = title, .x_label = "x", .y_limits = {{-1.3, 1.3}}, .width = 380, .height = 320});
  };
  save(vg::plot_grid({{draw(two_layers, "Two linear layers"), draw(network, "With a ReLU between them")}}),
       "03_fits.png");
}

/// The exercise: a network whose graph goes through every point (xs[i], ys[i]). The xs are in rising order.
/// HandMadeNetwork is a struct of three members: the vectors `corners` and `weights`, and the number `bias`.
HandMadeNetwork through_points(const Numbers& xs, const Numbers& ys) { todo(xs, ys); }

void exercises() {
  heading("Exercises");
  question_1({});  // one number
  question_2({});  // two weights
  exercise(check_through_points, through_points);
}

int main() {
  tent();
  three_models();
  exercises();
}

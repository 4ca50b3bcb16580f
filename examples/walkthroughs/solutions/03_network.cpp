// Solutions to the questions and the exercise of docs/walkthroughs/03_network.md.
#include "../checks/03_network.hpp"

// Put a corner at every point but the last. To the right of its corner a unit stays on, so the slope of a piece is the
// sum of the weights so far. Each weight is therefore the change in slope at its corner.
HandMadeNetwork through_points(const Numbers& xs, const Numbers& ys) {
  HandMadeNetwork net;
  net.bias = ys[0];
  double slope_so_far = 0;
  for (std::size_t i = 0; i + 1 < xs.size(); ++i) {
    const double slope = (ys[i + 1] - ys[i]) / (xs[i + 1] - xs[i]);
    net.corners.push_back(xs[i]);
    net.weights.push_back(slope - slope_so_far);
    slope_so_far = slope;
  }
  return net;
}

// The tempting mistake is to give each unit the slope of its own piece, as if it switched off at the next corner.
HandMadeNetwork with_plain_slopes(const Numbers& xs, const Numbers& ys) {
  HandMadeNetwork net = through_points(xs, ys);
  for (std::size_t i = 0; i + 1 < xs.size(); ++i) net.weights[i] = (ys[i + 1] - ys[i]) / (xs[i + 1] - xs[i]);
  return net;
}

int main() {
  // Each unit has a weight for each of its inputs, and a bias.
  question_1({10 * (4 + 1) + 3 * (10 + 1)});
  // For a positive x only the first unit is on. For a negative x only the second is, and it gives -x.
  question_2({1, -1});
  exercise(check_through_points, through_points);
  mistake(check_through_points, with_plain_slopes);
  return failures;
}

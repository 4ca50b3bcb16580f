// Solutions to the questions and the exercise of docs/walkthroughs/07_connections.md.
#include "../checks/07_connections.hpp"

/// The channels that depend on an input after one more layer, given those that depend on it now.
std::vector<bool> spread(const std::vector<bool>& reached, const vg::ConnectionTable& table) {
  std::vector<bool> next(reached.size(), false);
  for (std::int64_t input = 0; input < table.inputs(); ++input) {
    for (std::int64_t output = 0; output < table.outputs(); ++output) {
      if (reached[input] && table.is_connected(input, output)) next[output] = true;
    }
  }
  return next;
}

/// The layers that it takes until all of the first `followed` inputs reach every channel.
int layers_to_reach_all(const vg::ConnectionTable& table, std::int64_t followed) {
  std::vector<std::vector<bool>> reached(followed, std::vector<bool>(table.inputs(), false));
  for (std::int64_t input = 0; input < followed; ++input) reached[input][input] = true;
  for (int layers = 1; layers <= 100; ++layers) {
    bool is_mixed = true;
    for (std::vector<bool>& channels : reached) {
      channels = spread(channels, table);
      is_mixed = is_mixed && std::ranges::count(channels, false) == 0;
    }
    if (is_mixed) return layers;
  }
  return 0;
}

// With groups the answer is 0. An output reads only its own group, so however many such layers there are, each group
// is a separate network. That is why a grouped or depthwise layer is followed by a dense pointwise one.
int layers_to_mix(const vg::ConnectionTable& table) { return layers_to_reach_all(table, table.inputs()); }

// The tempting mistake is to follow input 0 alone, which is enough only for a table that treats all inputs alike.
int following_one_input(const vg::ConnectionTable& table) { return layers_to_reach_all(table, 1); }

int main() {
  // Each of the 16 outputs reads 8 / 4 inputs through 27 weights, and has a bias.
  question_1({16 * (2 * 27 + 1)});
  // 301 is 1 * 1 + 3 * 100, and 50 is 5 * 10. Rows are inputs.
  question_2({"O X", "X O", "O X"});
  exercise(check_layers_to_mix, layers_to_mix);
  mistake(check_layers_to_mix, following_one_input);
  return failures;
}

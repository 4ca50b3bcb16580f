// Connection tables, from LeNet-5 to groups and depthwise. The page is docs/walkthroughs/07_connections.md.
#include <voxgrad/containers.hpp>
#include <voxgrad/conv.hpp>
#include <voxgrad/conv_layers.hpp>
#include <voxgrad/figure.hpp>
#include <voxgrad/reduce.hpp>
#include <voxgrad/tape.hpp>

#include "checks/07_connections.hpp"
#include "common/lesson.hpp"

vg::Figure draw(const vg::ConnectionTable& table, const std::string& title, std::int64_t cell) {
  return vg::plot_heatmap(
      table.to_tensor(),
      {.title = title, .x_label = "output", .y_label = "input", .limits = {{-1, 1}}, .size = cell * table.outputs()});
}

void by_hand() {
  heading("Three inputs, two outputs");
  const vg::Tensor x = vg::tensor({1, 10, 100}, {1, 3, 1, 1, 1});
  const vg::Tensor w = vg::tensor({1, 2, 3, 4, 5, 6}, {2, 3, 1, 1, 1}).set_requires_grad();
  const vg::ConnectionTable table = {"O X",   // input 0
                                     "O O",   // input 1
                                     "X O"};  // input 2
  show("dense", vg::conv3d(x, w).reshape({2}));

  vg::Tape tape;
  const vg::Tensor y = vg::conv3d(x, w, {}, {.connections = table});
  tape.backward(vg::sum(y));
  show("with the table", y.reshape({2}));
  show("dw", w.grad().reshape({2, 3}));
}

void lenet() {
  heading("LeNet-5");
  // Layer C3 of LeCun, Bottou, Bengio and Haffner's network of 1998.
  const vg::ConnectionTable table = vg::ConnectionTable::parse(R"(
      O X X X O O   O X X O O O   O X O   O
      O O X X X O   O O X X O O   O O X   O
      O O O X X X   O O O X X O   X O O   O
      X O O O X X   O O O O X X   O X O   O
      X X O O O X   X O O O O X   O O X   O
      X X X O O O   X X O O O O   X O O   O)");
  const vg::Conv3d c3(6, 16, {1, 5, 5}, {.connections = table});
  std::cout << table.count() << " connections, " << c3.num_parameters() << " parameters\n";
  save(draw(table, "LeNet-5, layer C3: the filled cells are connected", 36), "07_lenet.png");
}

void groups() {
  heading("Groups");
  const vg::Tensor x = vg::tensor({1, 10, 100, 1000}, {1, 4, 1, 1, 1});
  const vg::ConnectionTable blocks = {"O X", "O X", "X O", "X O"};
  const vg::Tensor whole = vg::tensor({1, 2, 9, 9, 9, 9, 3, 4}, {2, 4, 1, 1, 1});  // the nines are not connected
  const vg::Tensor packed = vg::tensor({1, 2, 3, 4}, {2, 2, 1, 1, 1});
  show("by table", vg::conv3d(x, whole, {}, {.connections = blocks}).reshape({2}));
  show("by groups", vg::conv3d(x, packed, {}, {.groups = 2}).reshape({2}));

  const auto grouped = [](std::int64_t count, const std::string& title) {
    return draw(vg::ConnectionTable::grouped(8, 8, count), title, 21);
  };
  save(vg::plot_grid({{grouped(1, "dense"), grouped(2, "2 groups"), grouped(8, "depthwise")}}), "07_groups.png");
}

void costs() {
  heading("Costs");
  const vg::Conv3d dense(32, 32, 3, {}, vg::no_bias);
  const vg::Conv3d grouped(32, 32, 3, {.groups = 4}, vg::no_bias);
  const vg::Sequential separable(vg::Conv3d(32, 32, 3, {.groups = 32}, vg::no_bias),  // across space
                                 vg::Conv3d(32, 32, 1, {}, vg::no_bias));             // across channels
  std::cout << "dense: " << dense.num_parameters() << "\n4 groups: " << grouped.num_parameters()
            << "\ndepthwise, then pointwise: " << separable.num_parameters() << '\n';
}

/// The exercise: how many layers in a row, each with this square table, it takes until every output of the last layer
/// depends on every input of the first. Return 0 if a hundred layers are not enough.
int layers_to_mix(const vg::ConnectionTable& table) {
  todo(table);  // Read the table with table.inputs() and table.is_connected(input, output).
}

void exercises() {
  heading("Exercises");
  question_1({});  // one number
  question_2({});  // three rows, as in {"O O", "X X", "O O"}
  exercise(check_layers_to_mix, layers_to_mix);
}

int main() {
  by_hand();
  lenet();
  groups();
  costs();
  exercises();
}

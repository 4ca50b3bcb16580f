// Solutions to the questions and the exercise of docs/walkthroughs/13_speed.md.
#include "../checks/13_speed.hpp"

// The kernel is transformed once, for all the tiles. A last tile that hangs over the end reads a zero there, and its
// second output is thrown away.
Numbers winograd_row(const Numbers& x, const Numbers& w, const Multiply& times) {
  const Numbers u = {w[0], (w[0] + w[1] + w[2]) / 2, (w[0] - w[1] + w[2]) / 2, w[2]};
  const std::size_t outputs = x.size() - 2;
  Numbers y;
  for (std::size_t i = 0; i < outputs; i += 2) {
    const double fourth = i + 3 < x.size() ? x[i + 3] : 0;
    const double m0 = times(x[i] - x[i + 2], u[0]);
    const double m1 = times(x[i + 1] + x[i + 2], u[1]);
    const double m2 = times(x[i + 2] - x[i + 1], u[2]);
    const double m3 = times(x[i + 1] - fourth, u[3]);
    y.push_back(m0 + m1 + m2);
    y.push_back(m1 - m2 - m3);
  }
  y.resize(outputs);
  return y;
}

// The tempting mistake is to stop at the last whole tile, which loses an output whenever their number is odd.
Numbers whole_tiles_only(Numbers x, const Numbers& w, const Multiply& times) {
  x.resize(x.size() / 2 * 2);
  return winograd_row(x, w, times);
}

int main() {
  // There is a row for each of the 8 * 8 * 8 output voxels, and it holds a window of all 16 channels.
  question_1({512, 16 * 27});
  // The plain way takes 27 products for each of 8 outputs. Winograd takes 4 in place of 6 along each of three axes.
  question_2({216, 64});
  exercise(check_winograd_row, winograd_row);
  mistake(check_winograd_row, whole_tiles_only);
  return failures;
}

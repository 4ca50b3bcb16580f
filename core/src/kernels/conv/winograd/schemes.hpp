// Winograd's algorithm along one axis. F(m, r) gets m outputs of an r-tap correlation from m + r - 1 multiplications
// in place of m * r:
//
//   y = output * ((weight * w) .* (input * x))            three small matrices, and a product element by element
//
// Correlation is the transpose of multiplying two polynomials, and polynomials multiply cheaply as values at m + r - 1
// points: evaluate both, multiply the values, interpolate. The matrices are worked out from that here, at compile time.
#pragma once
#include <array>
#include <cstdint>

#include "kernels/conv/problem/grid.hpp"

namespace voxgrad::kernels {

struct SmallMatrix {
  static constexpr int limit = 10;

  int rows = 0;
  int columns = 0;
  std::array<std::array<double, limit>, limit> at = {};

  constexpr SmallMatrix transposed() const {
    SmallMatrix result = {columns, rows};
    for (int r = 0; r < rows; ++r) {
      for (int c = 0; c < columns; ++c) result.at[c][r] = at[r][c];
    }
    return result;
  }
};

/// The last point is always infinity. The others decide how much rounding errors grow: in three dimensions, F(4, 3) on
/// these is 3.4 times as accurate as on the textbook's 0, 1, -1, 2, -2. They and their powers are exact in binary.
constexpr std::array<double, 7> interpolation_points(int count) {
  switch (count) {
    case 2: return {1, -1};
    case 3: return {0, 1, -1};
    case 4: return {0.5, -0.5, 1.5, -1.5};
    case 5: return {0, 0.625, -0.625, 1.5, -1.5};
    case 6: return {0.3125, -0.3125, 0.875, -0.875, 1.75, -1.75};
    default: return {0, 0.5, -0.5, 1, -1, 2, -2};
  }
}

/// The matrices for a tile of `cells` cells along an axis.
class Scheme {
 public:
  /// At stride 2, the even and the odd taps each make a correlation at stride 1, and the scheme is both side by side.
  constexpr Scheme(AxisMap map, int tile_cells) : axis{map}, cells(tile_cells) {
    input.columns = static_cast<int>(axis.span(cells));
    weight.columns = static_cast<int>(axis.kernel);
    output.rows = static_cast<int>(cells * axis.up);
    for (int first_tap = 0; first_tap < axis.down * axis.up && first_tap < axis.kernel; ++first_tap)
      add_correlation(first_tap);
  }

  constexpr int points() const { return input.rows; }

  constexpr bool serves(const GridAxis& other) const {
    return other.kernel == axis.kernel && other.dilation == 1 && other.down == axis.down && other.up == axis.up &&
           other.pad == axis.pad;
  }

  GridAxis axis;
  int cells;
  SmallMatrix input;                                   // [point][source voxel]
  SmallMatrix weight;                                  // [point][tap]
  SmallMatrix output;                                  // [destination voxel][point]
  std::array<bool, SmallMatrix::limit> mirrored = {};  // whether the next point is this one's negative

 private:
  constexpr void add_correlation(int first_tap) {
    const std::int64_t stride = axis.down * axis.up;
    const int taps = static_cast<int>(divide_up(axis.kernel - first_tap, stride));
    const int count = cells + taps - 1;
    const auto x = [&](int point, int i) -> double& { return input.at[point][axis.shift(first_tap) + i * axis.down]; };
    const auto w = [&](int point, int t) -> double& { return weight.at[point][first_tap + t * stride]; };
    const auto y = [&](int point, int i) -> double& { return output.at[axis.phase(first_tap) + i * axis.up][point]; };

    const std::array<double, 7> finite = interpolation_points(count - 1);
    for (int j = 0; j < count; ++j) {
      const int point = input.rows++;
      weight.rows = output.columns = input.rows;
      if (taps == 1 || cells == 1) {  // nothing to save: plain products
        x(point, j) = w(point, taps == 1 ? 0 : j) = y(point, cells == 1 ? 0 : j) = 1;
        continue;
      }
      // Lagrange's polynomial for this point, which is zero at all the others, and its value here.
      double value = 1;
      x(point, 0) = 1;
      for (int other = 0; other < count - 1; ++other) {
        if (other == j) continue;
        for (int i = count - 1; i >= 0; --i) x(point, i) = (i > 0 ? x(point, i - 1) : 0) - finite[other] * x(point, i);
        if (j < count - 1) value *= finite[j] - finite[other];
      }
      if (j == count - 1) {  // at infinity, a polynomial's value is its leading coefficient
        w(point, taps - 1) = y(point, cells - 1) = 1;
        continue;
      }
      mirrored[point] = finite[j] > 0;
      for (int t = 0; t < taps; ++t) w(point, t) = t == 0 ? 1 / value : w(point, t - 1) * finite[j];
      for (int i = 0; i < cells; ++i) y(point, i) = i == 0 ? 1 : y(point, i - 1) * finite[j];
    }
  }
};

/// Each point more multiplies the rounding error by about 1.45 for each axis. So eight points are only used where two
/// axes are transformed, and then round less than seven do on three. A scheme for stride 2 is two correlations, of up
/// to five points each.
inline constexpr std::array schemes = {
    Scheme({.kernel = 1}, 1),
    Scheme({.kernel = 2}, 4),
    Scheme({.kernel = 3}, 1),
    Scheme({.kernel = 3}, 2),
    Scheme({.kernel = 3}, 3),
    Scheme({.kernel = 3}, 4),
    Scheme({.kernel = 3}, 5),
    Scheme({.kernel = 3}, 6),
    Scheme({.kernel = 4}, 4),
    Scheme({.kernel = 5}, 2),
    Scheme({.kernel = 5}, 3),
    Scheme({.kernel = 5}, 4),
    Scheme({.kernel = 2, .down = 2}, 1),
    Scheme({.kernel = 3, .down = 2}, 2),
    Scheme({.kernel = 3, .down = 2}, 4),
    Scheme({.kernel = 4, .down = 2}, 2),
    Scheme({.kernel = 4, .down = 2}, 4),
    Scheme({.kernel = 2, .up = 2, .pad = 1}, 1),
    Scheme({.kernel = 3, .up = 2, .pad = 0}, 2),
    Scheme({.kernel = 3, .up = 2, .pad = 0}, 4),
    Scheme({.kernel = 3, .up = 2, .pad = 1}, 2),
    Scheme({.kernel = 3, .up = 2, .pad = 1}, 4),
    Scheme({.kernel = 4, .up = 2, .pad = 0}, 2),
    Scheme({.kernel = 4, .up = 2, .pad = 0}, 4),
    Scheme({.kernel = 4, .up = 2, .pad = 1}, 2),
    Scheme({.kernel = 4, .up = 2, .pad = 1}, 4),
};

}  // namespace voxgrad::kernels

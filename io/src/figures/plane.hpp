#pragma once
#include <cstdint>
#include <string_view>
#include <vector>

#include "figures/canvas.hpp"

namespace voxgrad::figures {

/// The tensor as a constant with `rank` axes, less any of size 1 in front. `axes` names them for the error: "(H, W)".
Tensor with_rank(std::string_view op, std::string_view role, const Tensor& tensor, std::int64_t rank,
                 std::string_view axes);

/// Throws unless `least <= value <= Canvas::max_side`.
void check_size(std::string_view op, std::string_view role, std::int64_t value, std::int64_t least);

/// The numbers of an (H, W) tensor, to be stretched over a box.
struct Plane {
  Plane() = default;
  explicit Plane(const Tensor& matrix);

  /// The largest box of its proportions whose longer side is `size`. `aspect` is a cell's height over its width.
  Rect fit(std::int64_t size, double aspect = 1) const;
  /// The number under pixel (x, y), or under the box's pixel nearest to it.
  double under(const Rect& box, std::int64_t x, std::int64_t y) const;
  void draw(Canvas& canvas, const Rect& box, const ColourScale& scale) const;

  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::vector<double> values;
};

}  // namespace voxgrad::figures

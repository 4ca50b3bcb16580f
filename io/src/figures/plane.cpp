#include "figures/plane.hpp"

#include <algorithm>
#include <cmath>

#include "checks.hpp"

namespace voxgrad::figures {

Tensor with_rank(std::string_view op, std::string_view role, const Tensor& tensor, std::int64_t rank,
                 std::string_view axes) {
  check_defined(op, role, tensor);
  Tensor view = tensor.detach();
  while (view.dim() > rank && view.size(0) == 1) view = view.squeeze(0);
  if (view.dim() != rank || view.numel() == 0) {
    fail("{}: expected {} of shape {}, not empty, got {}", op, role, axes, to_string(tensor.shape()));
  }
  return view;
}

void check_size(std::string_view op, std::string_view role, std::int64_t value, std::int64_t least) {
  if (value < least || value > Canvas::max_side) {
    fail("{}: expected a {} from {} to {}, got {}", op, role, least, Canvas::max_side, value);
  }
}

Plane::Plane(const Tensor& matrix)
    : rows(matrix.size(0)), columns(matrix.size(1)), values(matrix.to_vector<double>()) {}

Rect Plane::fit(std::int64_t size, double aspect) const {
  const double height_over_width = aspect * rows / columns;
  const auto side = [&](double share) { return std::max<std::int64_t>(std::lround(size * std::min(share, 1.0)), 1); };
  return {.width = side(1 / height_over_width), .height = side(height_over_width)};
}

double Plane::under(const Rect& box, std::int64_t x, std::int64_t y) const {
  const auto cell = [](std::int64_t pixel, std::int64_t pixels, std::int64_t cells) {
    return (2 * std::clamp<std::int64_t>(pixel, 0, pixels - 1) + 1) * cells / (2 * pixels);
  };
  return values[cell(y - box.top, box.height, rows) * columns + cell(x - box.left, box.width, columns)];
}

void Plane::draw(Canvas& canvas, const Rect& box, const ColourScale& scale) const {
  for (std::int64_t y = box.top; y < box.bottom(); ++y) {
    for (std::int64_t x = box.left; x < box.right(); ++x) canvas.paint(x, y, scale(under(box, x, y)));
  }
}

}  // namespace voxgrad::figures

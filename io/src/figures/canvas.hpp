#pragma once
#include <cstdint>
#include <span>
#include <string_view>
#include <voxgrad/figure.hpp>

#include "figures/colours.hpp"

namespace voxgrad::figures {

/// In pixels from the top left corner. Pixel (0, 0) has its centre at (0.5, 0.5).
struct Point {
  double x = 0;
  double y = 0;
};

struct Rect {
  std::int64_t left = 0;
  std::int64_t top = 0;
  std::int64_t width = 0;
  std::int64_t height = 0;

  std::int64_t right() const { return left + width; }
  std::int64_t bottom() const { return top + height; }
  Point centre() const { return {left + width / 2.0, top + height / 2.0}; }
};

/// Paper to draw on. Whatever falls outside it is dropped.
class Canvas {
 public:
  static constexpr std::int64_t max_side = 16384;

  Canvas(std::string_view op, std::int64_t width, std::int64_t height);
  std::int64_t width() const { return width_; }
  std::int64_t height() const { return height_; }

  void paint(std::int64_t x, std::int64_t y, Colour colour, double opacity = 1);
  void fill(const Rect& box, Colour colour);
  /// A line of one pixel just outside the box.
  void outline(const Rect& box, Colour colour);
  /// A smooth line through the points, within `clip`. A point that is not finite breaks it.
  void stroke(std::span<const Point> points, double thickness, Colour colour, const Rect& clip);
  /// The n-th of: disc, square, triangle, diamond, cross, plus, inverted triangle.
  void marker(std::int64_t n, Point centre, Colour colour);

  Figure figure() const;

 private:
  std::int64_t width_;
  std::int64_t height_;
  Tensor pixels_;  // (H, W, 3)
  std::uint8_t* bytes_;
};

}  // namespace voxgrad::figures

// Edges are smoothed by distance: a pixel whose centre is d outside a shape is covered by 0.5 - d.
#include "figures/canvas.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "fail.hpp"

namespace voxgrad::figures {
namespace {

double coverage(double distance) { return std::clamp(0.5 - distance, 0.0, 1.0); }

double distance_to_segment(Point p, Point a, Point b) {
  const Point along = {b.x - a.x, b.y - a.y};
  const double squared = along.x * along.x + along.y * along.y;
  const double t = squared > 0 ? std::clamp(((p.x - a.x) * along.x + (p.y - a.y) * along.y) / squared, 0.0, 1.0) : 0;
  const Point away = {p.x - a.x - t * along.x, p.y - a.y - t * along.y};
  return std::sqrt(away.x * away.x + away.y * away.y);
}

// The pixels in [first, last) whose centres may lie between a and b, widened by `reach`.
std::array<std::int64_t, 2> pixels_near(double a, double b, double reach, double first, double last) {
  return {static_cast<std::int64_t>(std::clamp(std::min(a, b) - reach, first, last)),
          static_cast<std::int64_t>(std::clamp(std::max(a, b) + reach + 1, first, last))};
}

double distance_to_marker(std::int64_t n, double x, double y) {
  const auto triangle = [&](double down) { return std::max(down, 0.866 * std::abs(x) - 0.5 * down) - 2.9; };
  const auto plus = [](double u, double v) {
    return std::max(std::min(std::abs(u), std::abs(v)) - 1.2, std::max(std::abs(u), std::abs(v)) - 5.2);
  };
  switch (n % 7) {
    case 0: return std::hypot(x, y) - 4;
    case 1: return std::max(std::abs(x), std::abs(y)) - 3.6;
    case 2: return triangle(y);
    case 3: return 0.707 * (std::abs(x) + std::abs(y)) - 3.7;
    case 4: return plus(0.707 * (x + y), 0.707 * (x - y));
    case 5: return plus(x, y);
    default: return triangle(-y);
  }
}

}  // namespace

Canvas::Canvas(std::string_view op, std::int64_t width, std::int64_t height) : width_(width), height_(height) {
  if (std::max(width, height) > max_side) {
    fail("{}: expected a figure of at most {} pixels a side, but this one needs {} by {}", op, max_side, width, height);
  }
  pixels_ = full({height, width, 3}, paper.red, DType::UInt8);
  bytes_ = pixels_.data<std::uint8_t>();
}

void Canvas::paint(std::int64_t x, std::int64_t y, Colour colour, double opacity) {
  if (x < 0 || x >= width_ || y < 0 || y >= height_ || opacity <= 0) return;
  std::uint8_t* pixel = bytes_ + 3 * (y * width_ + x);
  const Colour mixed = mix({1.0 * pixel[0], 1.0 * pixel[1], 1.0 * pixel[2]}, colour, opacity);
  pixel[0] = std::lround(mixed.red);
  pixel[1] = std::lround(mixed.green);
  pixel[2] = std::lround(mixed.blue);
}

void Canvas::fill(const Rect& box, Colour colour) {
  for (std::int64_t y = box.top; y < box.bottom(); ++y) {
    for (std::int64_t x = box.left; x < box.right(); ++x) paint(x, y, colour);
  }
}

void Canvas::outline(const Rect& box, Colour colour) {
  for (const std::int64_t y : {box.top - 1, box.bottom()}) fill({box.left - 1, y, box.width + 2, 1}, colour);
  for (const std::int64_t x : {box.left - 1, box.right()}) fill({x, box.top, 1, box.height}, colour);
}

void Canvas::stroke(std::span<const Point> points, double thickness, Colour colour, const Rect& clip) {
  // Segments overlap at their ends, so their coverage is gathered first, and each pixel is painted once.
  std::vector<double> covered(clip.width * clip.height);
  const double reach = thickness / 2 + 0.5;
  const auto is_finite = [](Point p) { return std::isfinite(p.x) && std::isfinite(p.y); };
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (!is_finite(points[i])) continue;
    const Point a = points[i];
    const Point b = i + 1 < points.size() && is_finite(points[i + 1]) ? points[i + 1] : a;
    const auto x_at = [&](double y) { return std::lerp(a.x, b.x, std::clamp((y - a.y) / (b.y - a.y), 0.0, 1.0)); };
    const auto [top, bottom] = pixels_near(a.y, b.y, reach, clip.top, clip.bottom());
    for (std::int64_t y = top; y < bottom; ++y) {
      const bool level = a.y == b.y;
      const auto [left, right] = pixels_near(level ? a.x : x_at(y + 0.5 - reach), level ? b.x : x_at(y + 0.5 + reach),
                                             reach, clip.left, clip.right());
      for (std::int64_t x = left; x < right; ++x) {
        double& cover = covered[(y - clip.top) * clip.width + x - clip.left];
        cover = std::max(cover, coverage(distance_to_segment({x + 0.5, y + 0.5}, a, b) - thickness / 2));
      }
    }
  }
  for (std::int64_t i = 0; i < std::ssize(covered); ++i) {
    paint(clip.left + i % clip.width, clip.top + i / clip.width, colour, covered[i]);
  }
}

void Canvas::marker(std::int64_t n, Point centre, Colour colour) {
  const auto [left, right] = pixels_near(centre.x, centre.x, 7, 0, width_);
  const auto [top, bottom] = pixels_near(centre.y, centre.y, 7, 0, height_);
  for (std::int64_t y = top; y < bottom; ++y) {
    for (std::int64_t x = left; x < right; ++x) {
      paint(x, y, colour, coverage(distance_to_marker(n, x + 0.5 - centre.x, y + 0.5 - centre.y)));
    }
  }
}

Figure Canvas::figure() const { return {pixels_.permute({2, 0, 1})}; }

}  // namespace voxgrad::figures

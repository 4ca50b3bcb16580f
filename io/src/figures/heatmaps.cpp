// Numbers as colours: one matrix with its axes, or many small ones on one scale.
#include <algorithm>
#include <cmath>
#include <voxgrad/figure.hpp>

#include "checks.hpp"
#include "figures/heading.hpp"
#include "figures/plane.hpp"
#include "figures/text.hpp"
#include "figures/ticks.hpp"

namespace voxgrad {
namespace {

using namespace figures;

constexpr Colour frame = {150, 150, 150};

// The scale as an upright strip with numbers beside it.
class ColourBar {
 public:
  ColourBar(const ColourScale& scale, std::int64_t body_height)
      : scale_(scale),
        height_(std::clamp<std::int64_t>(body_height, 80, 300)),
        ticks_(round_ticks(scale.low, scale.high, height_ / 25)) {}

  std::int64_t width() const { return gap + strip + 8 + widest_label(ticks_); }
  std::int64_t height() const { return height_; }

  void draw(Canvas& canvas, std::int64_t left, std::int64_t top) const {
    const Rect box = {left + gap, top, strip, height_};
    for (std::int64_t y = 0; y < height_; ++y) {
      canvas.fill({box.left, top + y, strip, 1}, scale_(std::lerp(scale_.high, scale_.low, (y + 0.5) / height_)));
    }
    canvas.outline(box, frame);
    for (const Tick& tick : ticks_) {
      const double share = scale_.high > scale_.low ? 1 - scale_.share(tick.value) : 0.5;
      const std::int64_t y = top + std::lround(share * (height_ - 1));
      canvas.fill({box.right(), y, 5, 1}, frame);
      draw_text(canvas, tick.label, {box.right() + 8.0, 1.0 * y}, {.align = Align::Left});
    }
  }

 private:
  static constexpr std::int64_t gap = 16;
  static constexpr std::int64_t strip = 14;
  ColourScale scale_;
  std::int64_t height_;
  std::vector<Tick> ticks_;
};

// Planes of one size, side by side under a caption.
struct Tile {
  std::vector<Plane> planes;
  std::string caption;
};

constexpr std::int64_t plane_gap = 3;
constexpr std::int64_t tile_gap = 14;
constexpr std::int64_t page_width = 780;  // that tiles try to fill

Figure draw_tiles(std::string_view op, const std::vector<Tile>& tiles, std::int64_t columns, std::int64_t plane_size,
                  const TileOptions& options) {
  check_limits(op, "limits", options.limits);
  std::vector<double> values;
  for (const Tile& tile : tiles) {
    for (const Plane& plane : tile.planes) values.insert(values.end(), plane.values.begin(), plane.values.end());
  }
  const ColourScale scale = ColourScale::for_numbers(values, options.limits);

  const Rect plane_box = tiles[0].planes[0].fit(plane_size);
  const std::int64_t planes_width = std::ssize(tiles[0].planes) * (plane_box.width + plane_gap) - plane_gap;
  const std::int64_t step_x = std::max(planes_width, text_width(tiles.back().caption)) + tile_gap;
  const std::int64_t step_y = line_height + plane_box.height + 4;
  const std::int64_t body_width = std::min<std::int64_t>(columns, std::ssize(tiles)) * step_x - tile_gap;
  const std::int64_t body_height = (std::ssize(tiles) + columns - 1) / columns * step_y - line_height - 4;

  const ColourBar bar(scale, body_height);
  const Heading heading = {options.title};
  const std::int64_t width = std::max(body_width + bar.width() + 2 * margin, heading.least_width());
  const std::int64_t top = heading.height(width) + line_height;
  Canvas canvas(op, width, top + std::max(body_height, bar.height()) + margin);
  heading.draw(canvas);
  bar.draw(canvas, margin + body_width, top);
  for (std::int64_t i = 0; i < std::ssize(tiles); ++i) {
    Rect box = {margin + i % columns * step_x, top + i / columns * step_y, plane_box.width, plane_box.height};
    draw_text(canvas, tiles[i].caption, {1.0 * box.left, box.top - line_height / 2.0}, {.align = Align::Left});
    for (const Plane& plane : tiles[i].planes) {
      plane.draw(canvas, box, scale);
      canvas.outline(box, frame);
      box.left += box.width + plane_gap;
    }
  }
  return canvas.figure();
}

std::string cell_label(double value) { return number_label(value, value == std::rint(value) ? 6 : 3); }

bool values_fit(const Plane& plane, std::int64_t cell) {
  return cell >= 20 && std::all_of(plane.values.begin(), plane.values.end(),
                                   [&](double value) { return text_width(cell_label(value)) + 4 <= cell; });
}

void draw_values(Canvas& canvas, const Plane& plane, const Rect& box, const ColourScale& scale) {
  const std::int64_t cell = box.width / plane.columns;
  for (std::int64_t i = 0; i < std::ssize(plane.values); ++i) {
    const Rect place = {box.left + i % plane.columns * cell, box.top + i / plane.columns * cell, cell, cell};
    canvas.fill({place.left, place.top, cell, 1}, paper);
    canvas.fill({place.left, place.top, 1, cell}, paper);
    draw_text(canvas, cell_label(plane.values[i]), place.centre(), {.colour = legible_on(scale(plane.values[i]))});
  }
}

// Indices of cells that lie on `pixels`, at least `room` pixels apart.
std::vector<Tick> index_ticks(std::int64_t cells, std::int64_t pixels, std::int64_t room) {
  return round_ticks(0, cells - 1, pixels / room, 1);
}

}  // namespace

Figure plot_filters(const Tensor& weight, const TileOptions& options) {
  constexpr std::string_view op = "plot_filters";
  check_defined(op, "weight", weight);
  check_size(op, "count", options.count, 1);
  const Tensor taps = with_rank(op, "a weight", weight.dim() == 4 ? weight.detach().unsqueeze(2) : weight, 5,
                                "(O, I, D, H, W) or (O, I, H, W)");
  const std::int64_t depth = taps.size(2);
  const std::int64_t plane_size = std::clamp<std::int64_t>(165 / depth, 24, 85);
  const std::int64_t fitting = std::max<std::int64_t>(page_width / (depth * (plane_size + plane_gap) + 8), 1);
  const std::int64_t inputs = std::min(taps.size(1), fitting);

  std::vector<Tile> tiles;
  for (std::int64_t out = 0; out < std::min(taps.size(0), options.count); ++out) {
    for (std::int64_t in = 0; in < inputs; ++in) {
      Tile& tile = tiles.emplace_back();
      tile.caption = taps.size(1) == 1 ? fmt::format("out {}", out) : fmt::format("out {}, in {}", out, in);
      for (std::int64_t d = 0; d < depth; ++d) tile.planes.emplace_back(taps.select(0, out).select(0, in).select(0, d));
    }
  }
  return draw_tiles(op, tiles, fitting / inputs * inputs, plane_size, options);
}

Figure plot_feature_maps(const Tensor& features, const TileOptions& options) {
  constexpr std::string_view op = "plot_feature_maps";
  check_defined(op, "features", features);
  check_size(op, "count", options.count, 1);
  const Tensor sample = with_rank(op, "features", features.dim() == 5 ? features.detach().slice(0, 0, 1) : features, 4,
                                  "(C, D, H, W) or (N, C, D, H, W)");
  std::vector<Tile> tiles;
  for (std::int64_t channel = 0; channel < std::min(sample.size(0), options.count); ++channel) {
    const Tensor middle = sample.select(0, channel).select(0, sample.size(1) / 2);
    tiles.push_back({{Plane(middle)}, fmt::format("channel {}", channel)});
  }
  const std::int64_t columns = tiles.size() <= 8 ? 4 : 8;
  return draw_tiles(op, tiles, columns, page_width / columns - tile_gap, options);
}

Figure plot_heatmap(const Tensor& matrix, const HeatmapOptions& options) {
  constexpr std::string_view op = "plot_heatmap";
  check_defined(op, "matrix", matrix);
  check_size(op, "size", options.size, 1);
  check_limits(op, "limits", options.limits);
  const Plane plane(with_rank(op, "a matrix", matrix.detach().unsqueeze(0), 2, "(H, W) or (W)"));
  const ColourScale scale = ColourScale::for_numbers(plane.values, options.limits);

  // Cells are whole pixels, all alike, unless there are too many for that.
  const std::int64_t cell = options.size / std::max(plane.rows, plane.columns);
  Rect box = cell >= 4 ? Rect{0, 0, cell * plane.columns, cell * plane.rows} : plane.fit(options.size);
  const bool with_values = options.show_values && values_fit(plane, cell);
  const std::vector<Tick> rows = plane.rows > 1 ? index_ticks(plane.rows, box.height, 20) : std::vector<Tick>();
  const std::vector<Tick> columns =
      index_ticks(plane.columns, box.width, text_width(std::to_string(plane.columns)) + 10);

  const ColourBar bar(scale, box.height);
  const Heading heading = {options.title};
  box.left = margin + (options.y_label.empty() ? 0 : line_height) + (rows.empty() ? 0 : widest_label(rows) + 8);
  const std::int64_t width = std::max(box.right() + (with_values ? 0 : bar.width()) + margin, heading.least_width());
  box.top = heading.height(width);
  const std::int64_t labelled_height = box.height + line_height * (options.x_label.empty() ? 1 : 2);
  Canvas canvas(op, width, box.top + std::max(labelled_height, with_values ? 0 : bar.height()) + margin);

  heading.draw(canvas);
  plane.draw(canvas, box, scale);
  if (with_values) {
    draw_values(canvas, plane, box, scale);
  } else {
    canvas.outline(box, frame);
    bar.draw(canvas, box.right(), box.top);
  }
  for (const Tick& row : rows) {
    const double y = box.top + (row.value + 0.5) * box.height / plane.rows;
    draw_text(canvas, row.label, {box.left - 8.0, y}, {.align = Align::Right});
  }
  for (const Tick& column : columns) {
    const double x = box.left + (column.value + 0.5) * box.width / plane.columns;
    draw_text(canvas, column.label, {x, box.bottom() + 0.6 * line_height});
  }
  draw_text(canvas, options.x_label, {box.centre().x, box.bottom() + 1.6 * line_height},
            {.room = box.width + 2 * margin});
  draw_text(canvas, options.y_label, {margin + 8, box.centre().y}, {.upward = true, .room = box.height + 2 * margin});
  return canvas.figure();
}

}  // namespace voxgrad

// Slices of scans, with labels or a heat map in colour.
#include <algorithm>
#include <cmath>
#include <map>
#include <voxgrad/figure.hpp>

#include "checks.hpp"
#include "figures/heading.hpp"
#include "figures/plane.hpp"
#include "figures/text.hpp"

namespace voxgrad {
namespace {

using namespace figures;

constexpr std::int64_t gap = 8;
constexpr std::int64_t slices_per_row = 4;
constexpr double label_opacity = 0.4;  // inside a label, so that the scan shows through; its edge is solid
constexpr double heat_opacity = 0.7;   // where it is hottest

struct PlacedPanel {
  Plane image;
  Plane labels;
  Plane heat;
  std::string caption;
  Rect box;
};
using Row = std::vector<PlacedPanel>;
using LabelColours = std::map<double, Colour>;

PlacedPanel load(std::string_view op, const Panel& panel, std::int64_t size) {
  if (!panel.image.defined() && !panel.labels.defined()) fail("{}: expected an image or labels in each panel", op);
  if (!std::isnormal(panel.aspect) || panel.aspect < 0)
    fail("{}: expected an aspect above 0, got {}", op, panel.aspect);
  PlacedPanel placed;
  if (panel.image.defined()) placed.image = Plane(with_rank(op, "an image", panel.image, 2, "(H, W)"));
  if (panel.labels.defined()) {
    const Tensor labels = with_rank(op, "labels", panel.labels, 2, "(H, W)");
    if (panel.image.defined()) check_shape(op, "labels", labels, {placed.image.rows, placed.image.columns});
    placed.labels = Plane(labels);
    for (double& label : placed.labels.values) label = std::isfinite(label) ? std::rint(label) : 0;
  }
  if (panel.heat.defined()) {
    if (!panel.image.defined()) fail("{}: expected an image under the heat map", op);
    const Tensor heat = with_rank(op, "a heat map", panel.heat, 2, "(H, W)");
    check_shape(op, "the heat map", heat, {placed.image.rows, placed.image.columns});
    placed.heat = Plane(heat);
  }
  placed.caption = panel.caption;
  placed.box = (panel.image.defined() ? placed.image : placed.labels).fit(size, panel.aspect);
  return placed;
}

// Small or named labels keep their colours from figure to figure. Others, such as 205 and 420, are coloured by rank.
LabelColours colour_labels(const std::vector<Row>& rows, std::int64_t named) {
  LabelColours colours;
  for (const Row& row : rows) {
    for (const PlacedPanel& panel : row) {
      for (const double label : panel.labels.values) colours.try_emplace(label);
    }
  }
  for (std::int64_t label = 1; label < named; ++label) colours.try_emplace(label);
  colours.erase(0);
  const bool small = colours.empty() || (colours.begin()->first > 0 && colours.rbegin()->first <= distinct_colours);
  std::int64_t rank = 0;
  for (auto& [label, colour] : colours) colour = class_colour(small ? std::lround(label) - 1 : rank++);
  return colours;
}

// Puts the panels in columns, from (0, 0), and returns the box around them. Captions go above.
Rect arrange(std::vector<Row>& rows, std::int64_t size) {
  Shape widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max({widths[i], row[i].box.width, std::min(text_width(row[i].caption), size)});
    }
  }
  Rect all;
  for (Row& row : rows) {
    const bool captioned =
        std::any_of(row.begin(), row.end(), [](const auto& panel) { return !panel.caption.empty(); });
    const std::int64_t top = all.height + (all.height > 0 ? gap : 0) + (captioned ? line_height : 0);
    std::int64_t left = 0;
    for (std::size_t i = 0; i < row.size(); left += widths[i++] + gap) {
      row[i].box.left = left + (widths[i] - row[i].box.width) / 2;
      row[i].box.top = top;
      all.width = std::max(all.width, left + widths[i]);
      all.height = std::max(all.height, row[i].box.bottom());
    }
  }
  return all;
}

void draw_labels(Canvas& canvas, const PlacedPanel& panel, const LabelColours& colours) {
  const Rect& box = panel.box;
  for (std::int64_t y = box.top; y < box.bottom(); ++y) {
    for (std::int64_t x = box.left; x < box.right(); ++x) {
      const double label = panel.labels.under(box, x, y);
      if (label == 0) continue;
      const auto differs = [&](int dx, int dy) { return panel.labels.under(box, x + dx, y + dy) != label; };
      const bool solid =
          panel.image.values.empty() || differs(-2, 0) || differs(2, 0) || differs(0, -2) || differs(0, 2);
      canvas.paint(x, y, colours.at(label), solid ? 1 : label_opacity);
    }
  }
}

void draw_heat(Canvas& canvas, const PlacedPanel& panel, const ColourScale& scale) {
  const Rect& box = panel.box;
  for (std::int64_t y = box.top; y < box.bottom(); ++y) {
    for (std::int64_t x = box.left; x < box.right(); ++x) {
      const double heat = panel.heat.under(box, x, y);
      canvas.paint(x, y, scale(heat), heat_opacity * scale.share(heat));
    }
  }
}

// A row's images share one grey scale.
void draw_row(Canvas& canvas, const Row& row, const LabelColours& colours, double hottest,
              const PanelOptions& options) {
  std::vector<double> values;
  for (const PlacedPanel& panel : row)
    values.insert(values.end(), panel.image.values.begin(), panel.image.values.end());
  const ColourScale greys = ColourScale::for_scan(values, options.limits);
  for (const PlacedPanel& panel : row) {
    canvas.fill(panel.box, Colour{});
    if (!panel.image.values.empty()) panel.image.draw(canvas, panel.box, greys);
    if (!panel.heat.values.empty()) draw_heat(canvas, panel, ColourScale::for_heat(hottest));
    if (!panel.labels.values.empty()) draw_labels(canvas, panel, colours);
    draw_text(canvas, panel.caption, {panel.box.centre().x, panel.box.top - line_height / 2.0}, {.room = options.size});
  }
}

// All heat maps share one scale. It ends at their largest value, or at `hottest` if that is larger.
Figure draw_panels(std::string_view op, const std::vector<std::vector<Panel>>& panels, const PanelOptions& options,
                   double hottest = 0) {
  check_size(op, "size", options.size, 1);
  check_limits(op, "limits", options.limits);
  std::vector<Row> rows(panels.size());
  for (std::size_t i = 0; i < panels.size(); ++i) {
    for (const Panel& panel : panels[i]) rows[i].push_back(load(op, panel, options.size));
    for (const PlacedPanel& panel : rows[i]) hottest = std::max(hottest, finite_range(panel.heat.values)[1]);
  }
  const Rect body = arrange(rows, options.size);
  if (body.width == 0) fail("{}: expected at least one panel, got none", op);

  const LabelColours colours = colour_labels(rows, std::ssize(options.class_names));
  Heading heading = {options.title};
  for (std::size_t label = 1; label < options.class_names.size(); ++label) {
    heading.legend.push_back({options.class_names[label], colours.at(label)});
  }
  const std::int64_t width = std::max(body.width + 2 * margin, heading.least_width());
  const std::int64_t top = heading.height(width);
  Canvas canvas(op, width, top + body.height + margin);
  heading.draw(canvas);
  for (Row& row : rows) {
    for (PlacedPanel& panel : row) {
      panel.box.left += margin;
      panel.box.top += top;
    }
    draw_row(canvas, row, colours, hottest, options);
  }
  return canvas.figure();
}

// A volume, and what is drawn over it, if anything.
struct Overlay {
  Tensor volume = {};
  Tensor labels = {};
  Tensor heat = {};
  double hottest = 0;
};

// The positions along `axis` whose slices hold a label or more than half the greatest heat, or all if none does.
Shape positions_of_interest(const Overlay& overlay, std::int64_t axis) {
  const bool has_labels = overlay.labels.defined();
  const Tensor& marks = has_labels ? overlay.labels : overlay.heat;
  const auto is_marked = [&](double value) { return has_labels ? std::abs(value) > 0.5 : value > overlay.hottest / 2; };
  Shape all;
  Shape marked;
  for (std::int64_t position = 0; position < overlay.volume.size(axis); ++position) {
    all.push_back(position);
    if (!marks.defined()) continue;
    const std::vector<double> slice = marks.select(axis, position).to_vector<double>();
    if (std::any_of(slice.begin(), slice.end(), is_marked)) marked.push_back(position);
  }
  return marked.empty() ? all : marked;
}

// The middle one of each of `count` equal parts.
Shape spread(const Shape& positions, std::int64_t count) {
  const std::int64_t size = std::ssize(positions);
  count = std::min(count, size);
  Shape chosen;
  for (std::int64_t part = 0; part < count; ++part) chosen.push_back(positions[(2 * part + 1) * size / (2 * count)]);
  return chosen;
}

Figure draw_slices(std::string_view op, const Overlay& overlay, const SliceOptions& options) {
  const auto& [volume, labels, heat, hottest] = overlay;
  const std::int64_t axis = checked_axis(op, options.axis, 3);
  check_size(op, "count", options.count, 1);
  for (const double step : options.voxel_size) {
    if (!std::isnormal(step) || step < 0) fail("{}: expected a voxel_size above 0, got {}", op, step);
  }
  const auto [x, y, z] = options.voxel_size;
  const double aspect = std::array{y / x, z / x, z / y}[axis];
  const Shape positions =
      options.positions.empty() ? spread(positions_of_interest(overlay, axis), options.count) : options.positions;

  std::vector<std::vector<Panel>> rows;
  std::vector<double> shown;
  for (const std::int64_t position : positions) {
    if (position < 0 || position >= volume.size(axis)) {
      fail("{}: expected positions from 0 to {}, got {}", op, volume.size(axis) - 1, position);
    }
    if (rows.empty() || rows.back().size() == slices_per_row) rows.emplace_back();
    rows.back().push_back({.image = volume.select(axis, position),
                           .labels = labels.defined() ? labels.select(axis, position) : Tensor(),
                           .caption = fmt::format("{} = {}", "DHW"[axis], position),
                           .aspect = aspect,
                           .heat = heat.defined() ? heat.select(axis, position) : Tensor()});
    const std::vector<double> slice = rows.back().back().image.to_vector<double>();
    shown.insert(shown.end(), slice.begin(), slice.end());
  }
  PanelOptions panel_options = {options.title, options.class_names, options.limits, options.size};
  const ColourScale greys = ColourScale::for_scan(shown, options.limits);  // one for all the rows
  if (std::isnormal(greys.high - greys.low)) panel_options.limits = {greys.low, greys.high};
  return draw_panels(op, rows, panel_options, hottest);
}

}  // namespace

Figure plot_panels(const std::vector<std::vector<Panel>>& rows, const PanelOptions& options) {
  return draw_panels("plot_panels", rows, options);
}

Figure plot_slices(const Tensor& volume, const SliceOptions& options) {
  return draw_slices("plot_slices", {.volume = with_rank("plot_slices", "a volume", volume, 3, "(D, H, W)")}, options);
}

Figure plot_overlay(const Tensor& volume, const Tensor& labels, const SliceOptions& options) {
  const Tensor scan = with_rank("plot_overlay", "a volume", volume, 3, "(D, H, W)");
  const Tensor mask = with_rank("plot_overlay", "labels", labels, 3, "(D, H, W)");
  check_shape("plot_overlay", "labels", mask, scan.shape());
  return draw_slices("plot_overlay", {.volume = scan, .labels = mask}, options);
}

Figure plot_heat_overlay(const Tensor& volume, const Tensor& heat, const SliceOptions& options) {
  constexpr std::string_view op = "plot_heat_overlay";
  const Tensor scan = with_rank(op, "a volume", volume, 3, "(D, H, W)");
  const Tensor map = with_rank(op, "a heat map", heat, 3, "(D, H, W)");
  if (map.shape() != scan.shape()) {
    fail("{}: expected a heat map of the volume's shape {}, got {}; interpolate it to that size", op,
         to_string(scan.shape()), to_string(map.shape()));
  }
  const double hottest = std::max(finite_range(map.to_vector<double>())[1], 0.0);
  return draw_slices(op, {.volume = scan, .heat = map, .hottest = hottest}, options);
}

}  // namespace voxgrad

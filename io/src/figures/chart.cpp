// Lines on a pair of axes.
#include <algorithm>
#include <cmath>
#include <voxgrad/figure.hpp>

#include "fail.hpp"
#include "figures/heading.hpp"
#include "figures/plane.hpp"
#include "figures/text.hpp"
#include "figures/ticks.hpp"

namespace voxgrad {
namespace {

using namespace figures;

constexpr std::size_t few_points = 40;  // up to this many each get a marker; a longer line gets `spaced_markers`
constexpr std::size_t spaced_markers = 8;
constexpr std::int64_t least_plot_height = 60;

struct Line {
  Series series;
  Colour colour;
  std::optional<std::int64_t> marker = {};
  double thickness = 2;

  double x(std::size_t i) const { return series.x.empty() ? i + 1.0 : series.x[i]; }
};

class Axis {
 public:
  /// Without limits, it spans the values and `slack` of their range more at each end.
  Axis(std::vector<double> values, const Limits& limits, bool is_log, double slack) : is_log_(is_log) {
    for (double& value : values) value = warp(value);
    const auto [least, greatest] = finite_range(values);
    const double extra = greatest > least ? slack * (greatest - least) : std::max(0.1 * std::abs(least), 0.5);
    low_ = limits ? warp((*limits)[0]) : least - extra;
    high_ = limits ? warp((*limits)[1]) : greatest + extra;
  }

  /// 0 at the low end and 1 at the high; NaN for a value that has no place.
  double share(double value) const { return std::clamp((warp(value) - low_) / (high_ - low_), -1e6, 1e6); }

  std::vector<Tick> ticks(std::int64_t most, double least_step = 0) const {
    if (!is_log_) return round_ticks(low_, high_, most, least_step);
    return log_ticks(std::pow(10, std::max(low_, -huge_exponent)), std::pow(10, std::min(high_, huge_exponent)), most);
  }

 private:
  static constexpr double huge_exponent = 300;  // a diverging run is held below 1e300, so that ranges do not overflow

  double warp(double value) const {
    if (!std::isfinite(value) || (is_log_ && value <= 0)) return NAN;
    return is_log_ ? std::log10(value) : std::clamp(value, -1e300, 1e300);
  }

  bool is_log_;
  double low_;
  double high_;
};

// The plotting area, and what its edges stand for.
struct Plot {
  Axis x;
  Axis y;
  Rect box = {};

  Point place(double x_value, double y_value) const {
    return {box.left + x.share(x_value) * box.width, box.bottom() - y.share(y_value) * box.height};
  }
};

void check_options(std::string_view op, const ChartOptions& options) {
  check_size(op, "width", options.width, 200);
  check_size(op, "height", options.height, 150);
  check_limits(op, "x_limits", options.x_limits);
  check_limits(op, "y_limits", options.y_limits);
  if (options.log_y && options.y_limits && (*options.y_limits)[0] <= 0) {
    fail("{}: expected y_limits above 0 with log_y, got {}", op, (*options.y_limits)[0]);
  }
  if (options.background.defined() && (!options.x_limits || !options.y_limits)) {
    fail("{}: expected x_limits and y_limits, which say where the background lies", op);
  }
}

// Bands of grey, darker for lower values: their edges are contour lines, and coloured lines stand out on them.
void draw_background(Canvas& canvas, const Rect& box, const Plane& plane) {
  constexpr double bands = 12;
  const auto [low, high] = finite_range(plane.values);
  const auto at = [&](std::int64_t row, std::int64_t column) {
    return plane.values[std::min(row, plane.rows - 1) * plane.columns + std::min(column, plane.columns - 1)];
  };
  for (std::int64_t y = 0; y < box.height; ++y) {
    for (std::int64_t x = 0; x < box.width; ++x) {
      const double u = (x + 0.5) / box.width * (plane.columns - 1);
      const double v = (y + 0.5) / box.height * (plane.rows - 1);
      const auto column = static_cast<std::int64_t>(u);
      const auto row = static_cast<std::int64_t>(v);
      const double value = std::lerp(std::lerp(at(row, column), at(row, column + 1), u - column),
                                     std::lerp(at(row + 1, column), at(row + 1, column + 1), u - column), v - row);
      const double shade = std::floor((value - low) / (high - low) * bands) / bands;
      if (std::isfinite(shade)) canvas.paint(box.left + x, box.bottom() - 1 - y, mix({185, 185, 185}, paper, shade));
    }
  }
}

void draw_axes(Canvas& canvas, const Plot& plot, const std::vector<Tick>& x_ticks, const std::vector<Tick>& y_ticks,
               const ChartOptions& options) {
  const Rect& box = plot.box;
  const bool with_grid = !options.background.defined();
  for (const Tick& tick : x_ticks) {
    const std::int64_t x = box.left + std::lround(plot.x.share(tick.value) * box.width - 0.5);
    if (with_grid) canvas.fill({x, box.top, 1, box.height}, faint);
    canvas.fill({x, box.bottom(), 1, 5}, ink);
    draw_text(canvas, tick.label, {x + 0.5, box.bottom() + 16.0});
  }
  for (const Tick& tick : y_ticks) {
    const std::int64_t y = box.bottom() - std::lround(plot.y.share(tick.value) * box.height + 0.5);
    if (with_grid) canvas.fill({box.left, y, box.width, 1}, faint);
    canvas.fill({box.left - 5, y, 5, 1}, ink);
    draw_text(canvas, tick.label, {box.left - 9.0, 1.0 * y}, {.align = Align::Right});
  }
  canvas.outline(box, ink);
  draw_text(canvas, options.x_label, {box.centre().x, box.bottom() + 16.0 + line_height}, {.room = box.width});
  draw_text(canvas, options.y_label, {margin + 8, box.centre().y}, {.upward = true, .room = box.height});
}

void draw_line(Canvas& canvas, const Plot& plot, const Line& line) {
  std::vector<Point> points(line.series.y.size());
  for (std::size_t i = 0; i < points.size(); ++i) points[i] = plot.place(line.x(i), line.series.y[i]);
  canvas.stroke(points, line.thickness, line.colour, plot.box);
  if (!line.marker) return;

  // Each line starts its markers at another place, so that they do not hide one another.
  const std::size_t step = points.size() <= few_points ? 1 : points.size() / spaced_markers;
  const Rect& box = plot.box;
  for (std::size_t i = step * (2 * *line.marker % 7) / 7; i < points.size(); i += step) {
    const auto [x, y] = points[i];
    if (x >= box.left && x <= box.right() && y >= box.top && y <= box.bottom()) {
      canvas.marker(*line.marker, points[i], line.colour);
    }
  }
}

Figure draw_chart(std::string_view op, const std::vector<Line>& lines, const ChartOptions& options) {
  check_options(op, options);
  Heading heading = {options.title};
  std::vector<double> xs;
  std::vector<double> ys;
  for (const Line& line : lines) {
    const auto& [name, x, y] = line.series;
    if (!x.empty() && x.size() != y.size()) {
      fail("{}: series \"{}\" has {} values of y, but {} of x", op, name, y.size(), x.size());
    }
    for (std::size_t i = 0; i < y.size(); ++i) xs.push_back(line.x(i));
    ys.insert(ys.end(), y.begin(), y.end());
    if (!name.empty()) heading.legend.push_back({name, line.colour, line.marker, /*is_line=*/true});
  }

  Plot plot = {Axis(xs, options.x_limits, false, 0.02), Axis(ys, options.y_limits, options.log_y, 0.05)};
  Rect& box = plot.box;
  box.top = heading.height(options.width) + 4;
  const std::int64_t below = margin + line_height * (options.x_label.empty() ? 1 : 2);
  box.height = std::max(options.height - box.top - below, least_plot_height);
  const std::vector<Tick> y_ticks = plot.y.ticks(box.height / 28);
  box.left = margin + (options.y_label.empty() ? 0 : line_height) + widest_label(y_ticks) + 9;
  box.width = std::max(options.width - box.left - 2 * margin, least_plot_height);
  // Steps and epochs get no ticks between them.
  const bool counted =
      !options.x_limits && std::all_of(xs.begin(), xs.end(), [](double x) { return x == std::rint(x); });
  const std::int64_t label_room = std::max<std::int64_t>(widest_label(plot.x.ticks(10)) + 16, 60);
  const std::vector<Tick> x_ticks = plot.x.ticks(box.width / label_room, counted ? 1 : 0);

  Canvas canvas(op, options.width, box.bottom() + below);
  heading.draw(canvas);
  if (options.background.defined()) {
    draw_background(canvas, box, Plane(with_rank(op, "a background", options.background, 2, "(H, W)")));
  }
  draw_axes(canvas, plot, x_ticks, y_ticks, options);
  for (const Line& line : lines) draw_line(canvas, plot, line);
  return canvas.figure();
}

// The mean of the finite values within `reach` on either side. Near the start the window shrinks on both sides, so
// that the mean keeps to the curve where the loss falls fastest.
std::vector<double> running_mean(const std::vector<double>& values, std::size_t reach) {
  std::vector<double> sums = {0};
  std::vector<double> counts = {0};
  for (const double value : values) {
    sums.push_back(sums.back() + (std::isfinite(value) ? value : 0));
    counts.push_back(counts.back() + (std::isfinite(value) ? 1 : 0));
  }
  std::vector<double> means(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::size_t first = i - std::min(i, reach);
    const std::size_t last = std::min(i + std::min(i, reach) + 1, values.size());
    means[i] = (sums[last] - sums[first]) / (counts[last] - counts[first]);
  }
  return means;
}

}  // namespace

Figure plot_lines(const std::vector<Series>& series, const ChartOptions& options) {
  std::vector<Line> lines;
  for (std::int64_t n = 0; n < std::ssize(series); ++n) {
    lines.push_back({series[n], line_colour(n)});
    if (series.size() > 1 || series[n].y.size() <= few_points) lines.back().marker = n;
  }
  return draw_chart("plot_lines", lines, options);
}

Figure plot_loss(const std::vector<double>& losses, const ChartOptions& options) {
  ChartOptions labelled = options;
  if (labelled.x_label.empty()) labelled.x_label = "step";
  if (labelled.y_label.empty()) labelled.y_label = "loss";
  if (losses.size() <= few_points) return draw_chart("plot_loss", {{{.y = losses}, line_colour(0), 0}}, labelled);

  const std::size_t reach = losses.size() / few_points + 1;
  const Series each = {.name = "each step", .y = losses};
  const Series mean = {.name = fmt::format("mean of {} steps", 2 * reach + 1), .y = running_mean(losses, reach)};
  return draw_chart("plot_loss", {{each, mix(line_colour(0), paper, 0.6), {}, 1.2}, {mean, line_colour(0)}}, labelled);
}

}  // namespace voxgrad

// One output voxel is followed back through the tape, one axis at a time, as a span of positions. A window widens
// the span, and where branches part their spans are joined. Borders are ignored, so a span may outgrow the volume.
#include "summary/receptive_field.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "op_descriptor.hpp"
#include "op_settings.hpp"

namespace voxgrad {
namespace {

struct Span {
  std::int64_t first;
  std::int64_t last;
};

// How an op's output position o depends on its input, along one axis: on positions from
// ceil(o * scale + low) to floor(o * scale + high).
struct Link {
  enum class Kind { Local, Global, Unknown } kind = Kind::Local;
  double scale = 1;
  double low = 0;
  double high = 0;

  Span follow(Span span) const {
    constexpr double slack = 1e-9;  // for rounding: a third times three may be just under 1
    return {static_cast<std::int64_t>(std::ceil(span.first * scale + low - slack)),
            static_cast<std::int64_t>(std::floor(span.last * scale + high + slack))};
  }
};

// A convolution or a pooling. `axis` counts from the end, as it does below.
Link window_link(const TapeEntry& entry, std::int64_t axis) {
  if (setting_or<std::string>(entry, "data_layout", "NCDHW") != "NCDHW") return {Link::Kind::Unknown};
  const auto setting = [&](const char* key, std::int64_t otherwise) {
    return static_cast<double>(setting_or<Int3>(entry, key, otherwise)[3 + axis]);
  };
  const double reach = (setting("kernel", 1) - 1) * setting("dilation", 1);
  const double stride = setting("stride", 1);
  const double padding = setting("padding", 0);
  if (entry.descriptor->window == Window::Sliding) return {.scale = stride, .low = -padding, .high = reach - padding};
  return {.scale = 1 / stride, .low = (padding - reach) / stride, .high = padding / stride};
}

// `interpolate` or adaptive pooling, from `before` voxels to `after`.
Link resize_link(const TapeEntry& entry, double before, double after) {
  const double scale = before / after;
  const double almost_one = 1 - 0.25 / after;  // so that ceil(v - almost_one) is floor(v)
  const std::string mode = setting_or<std::string>(entry, "mode", "");
  if (mode == "nearest") return {.scale = scale, .low = -almost_one, .high = 0};
  if (mode == "nearest_exact") return {.scale = scale, .low = scale / 2 - almost_one, .high = scale / 2};
  if (mode.empty()) return {.scale = scale, .low = -almost_one, .high = scale + almost_one - 1};
  const double centre = (scale - 1) / 2;  // linear: the voxels on both sides of it
  return {.scale = scale, .low = centre - almost_one, .high = centre + almost_one};
}

Link link_of(const TapeEntry& entry, const Shape& in, const Shape& out, std::int64_t axes, std::int64_t axis) {
  using enum Link::Kind;
  if (entry.descriptor == nullptr) return {Unknown};
  const Window window = entry.descriptor->window;
  const std::int64_t place = std::ssize(in) + axis;
  if (window == Window::Sliding || window == Window::Transposed) return window_link(entry, axis);
  if (window == Window::Everything) return {Global};
  if (window == Window::AlongAxes && std::ranges::count(axes_of(entry), place) > 0) return {Global};
  if (window == Window::Permute) {
    return {place < 0 || axes_of(entry)[place] == place ? Local : Unknown};
  }

  const auto rank = static_cast<std::int64_t>(std::min(in.size(), out.size()));
  if (rank > axes && std::equal(in.end() - axes, in.end(), out.end() - axes)) return {};
  if (rank < axes + 2) return {Global};  // flat features, which belong to no position
  const auto before = static_cast<double>(in.end()[axis]);
  const auto after = static_cast<double>(out.end()[axis]);
  if (window == Window::Reshape) return {Unknown};
  if (before == after) return {};
  if (window == Window::Slice) {
    const auto given = static_cast<double>(setting_or<std::int64_t>(entry, "start", 0));
    const double start = std::clamp(given < 0 ? given + before : given, 0.0, before);
    return {.scale = std::min(static_cast<double>(setting_or<std::int64_t>(entry, "step", 1)), before + 1),
            .low = start,
            .high = start};
  }
  if (window == Window::Pad) {
    Shape amounts = setting_or<Shape>(entry, "amounts", {});
    amounts.resize(-2 * axis);
    const auto front = static_cast<double>(amounts[-2 * (axis + 1)]);
    return {.low = -front, .high = -front};
  }
  if (before == 1 || after == 1) return {Global};
  return window == Window::Resize ? resize_link(entry, before, after) : Link{Unknown};
}

// An edge of the graph, from a value to one that was made from it.
struct Edge {
  std::int64_t from;
  std::int64_t to;
  const TapeEntry* entry;
};

// The edges that lie between `input` and `output`, last first.
std::vector<Edge> edges_between(const Tape& tape, std::int64_t input, std::int64_t output) {
  std::vector<Edge> edges;
  std::vector<bool> after_input(tape.values().size());
  after_input[input] = true;
  for (const TapeEntry& entry : tape.entries()) {
    for (const std::int64_t from : entry.inputs) {
      if (from < 0 || !after_input[from]) continue;
      for (const std::int64_t to : entry.outputs) {
        after_input[to] = true;
        edges.push_back({from, to, &entry});
      }
    }
  }
  std::vector<Edge> between;
  std::vector<bool> before_output(tape.values().size());
  before_output[output] = true;
  std::ranges::reverse(edges);
  for (const Edge& edge : edges) {
    if (!before_output[edge.to]) continue;
    before_output[edge.from] = true;
    between.push_back(edge);
  }
  return between;
}

// The span of the input that one position of the output depends on, if any.
std::optional<Span> trace(const std::vector<Edge>& edges, const std::vector<Link>& links, std::int64_t input,
                          std::int64_t output, std::int64_t position) {
  std::vector<std::optional<Span>> spans(std::max(input, output) + 1);
  spans[output] = {position, position};
  for (std::size_t i = 0; i < edges.size(); ++i) {
    if (!spans[edges[i].to]) continue;
    const Span span = links[i].follow(*spans[edges[i].to]);
    if (span.first > span.last) continue;  // a transposed convolution leaves this position untouched
    std::optional<Span>& joined = spans[edges[i].from];
    joined = joined ? Span{std::min(joined->first, span.first), std::max(joined->last, span.last)} : span;
  }
  return spans[input];
}

}  // namespace

Shape receptive_field(const Tape& tape, std::int64_t input, std::int64_t output) {
  const auto shape_of = [&](std::int64_t id) -> const Shape& { return tape.values()[id].shape; };
  const std::int64_t axes = std::ssize(shape_of(input)) - 2;
  const std::vector<Edge> edges = edges_between(tape, input, output);
  if (axes > 3 || (edges.empty() && input != output)) return {};

  Shape field;
  for (std::int64_t axis = -axes; axis < 0; ++axis) {
    std::vector<Link> links(edges.size());
    std::ranges::transform(edges, links.begin(), [&](const Edge& edge) {
      return link_of(*edge.entry, shape_of(edge.from), shape_of(edge.to), axes, axis);
    });
    if (std::ranges::count(links, Link::Kind::Unknown, &Link::kind) > 0) return {};
    if (std::ranges::count(links, Link::Kind::Global, &Link::kind) > 0) {
      field.push_back(shape_of(input).end()[axis]);
      continue;
    }
    // After upsampling, neighbours see spans of different widths. The pattern repeats with the total stride.
    constexpr std::int64_t positions = 64;
    std::int64_t widest = 0;
    for (std::int64_t position = 0; position < positions; ++position) {
      const std::optional<Span> span = trace(edges, links, input, output, position);
      if (span) widest = std::max(widest, span->last - span->first + 1);
    }
    field.push_back(widest);
  }
  return field;
}

}  // namespace voxgrad

#include "figures/heading.hpp"

#include <algorithm>
#include <array>

#include "figures/text.hpp"

namespace voxgrad::figures {
namespace {

constexpr double title_size = 17;
constexpr std::int64_t title_height = 30;
constexpr std::int64_t widest = 900;

std::int64_t sample_width(const Heading::Key& key) { return key.is_line ? 26 : 14; }
std::int64_t key_width(const Heading::Key& key) { return sample_width(key) + 6 + text_width(key.name); }

// The keys run on like words in a paragraph.
std::vector<Rect> place_keys(const Heading& heading, std::int64_t width) {
  std::vector<Rect> places;
  Rect next = {margin, margin + (heading.title.empty() ? 0 : title_height), 0, line_height};
  for (const Heading::Key& key : heading.legend) {
    next.width = key_width(key);
    if (next.left > margin && next.right() > width - margin) next = {margin, next.bottom(), next.width, line_height};
    places.push_back(next);
    next.left = next.right() + 20;
  }
  return places;
}

}  // namespace

std::int64_t Heading::least_width() const {
  std::int64_t width = text_width(title, title_size);
  for (const Key& key : legend) width = std::max(width, key_width(key));
  return std::min(width + 2 * margin, widest);
}

std::int64_t Heading::height(std::int64_t width) const {
  if (!legend.empty()) return place_keys(*this, width).back().bottom() + 4;
  return margin + (title.empty() ? 0 : title_height);
}

void Heading::draw(Canvas& canvas) const {
  draw_text(canvas, title, {margin, margin + title_size / 2 + 2},
            {.size = title_size, .align = Align::Left, .room = canvas.width() - 2 * margin});
  const std::vector<Rect> places = place_keys(*this, canvas.width());
  for (std::size_t i = 0; i < legend.size(); ++i) {
    const Key& key = legend[i];
    const std::int64_t height = key.is_line ? 2 : 14;
    const Rect sample = {places[i].left, places[i].top + (line_height - height) / 2, sample_width(key), height};
    canvas.fill(sample, key.colour);
    if (key.marker) canvas.marker(*key.marker, sample.centre(), key.colour);
    draw_text(canvas, key.name, {sample.right() + 6.0, sample.centre().y},
              {.align = Align::Left, .room = canvas.width() - margin - sample.right() - 6});
  }
}

}  // namespace voxgrad::figures

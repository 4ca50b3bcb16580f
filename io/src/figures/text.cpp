#include "figures/text.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#define STBTT_STATIC
#define STB_TRUETYPE_IMPLEMENTATION
#include <stb_truetype.h>

namespace voxgrad {
extern const unsigned char font_file[];  // made by EmbedFont.cmake
}

namespace voxgrad::figures {
namespace {

constexpr int ellipsis = 0x2026;
constexpr double capital_height = 0.73;  // of an em

const stbtt_fontinfo* font() {
  static const stbtt_fontinfo info = [] {
    stbtt_fontinfo parsed = {};
    stbtt_InitFont(&parsed, font_file, 0);
    return parsed;
  }();
  return &info;
}

// In UTF-8, the leading ones of a letter's first byte count its bytes, and each later byte is 10 and six more bits.
std::vector<int> code_points(std::string_view text) {
  std::vector<int> letters;
  int awaited = 0;
  for (const unsigned char byte : text) {
    const int ones = std::countl_one(byte);
    if (ones == 1 && awaited > 0) {
      letters.back() = letters.back() << 6 | (byte & 0x3f);
      --awaited;
    } else {
      letters.push_back(std::max<int>(byte, ' ') & 0x7f >> ones);
      awaited = ones <= 4 ? ones - 1 : 0;
    }
  }
  return letters;
}

double advance(int letter, double size) {
  int units = 0;
  stbtt_GetCodepointHMetrics(font(), letter, &units, nullptr);
  return units * stbtt_ScaleForMappingEmToPixels(font(), size);
}

double width_of(const std::vector<int>& letters, double size) {
  double width = 0;
  for (const int letter : letters) width += advance(letter, size);
  return width;
}

std::vector<int> fit(std::vector<int> letters, const TextStyle& style) {
  double width = width_of(letters, style.size);
  if (width <= style.room) return letters;
  for (width += advance(ellipsis, style.size); width > style.room && !letters.empty(); letters.pop_back()) {
    width -= advance(letters.back(), style.size);
  }
  letters.push_back(ellipsis);
  return letters;
}

}  // namespace

std::int64_t text_width(std::string_view text, double size) { return std::ceil(width_of(code_points(text), size)); }

void draw_text(Canvas& canvas, std::string_view text, Point anchor, const TextStyle& style) {
  const std::vector<int> letters = fit(code_points(text), style);
  const float scale = stbtt_ScaleForMappingEmToPixels(font(), style.size);
  const std::int64_t x = std::lround(anchor.x);
  const std::int64_t y = std::lround(anchor.y);
  const std::int64_t baseline = std::lround(capital_height * style.size / 2);
  double pen = -width_of(letters, style.size) * static_cast<int>(style.align) / 2;

  std::vector<unsigned char> glyph;
  for (const int letter : letters) {
    const auto start = static_cast<std::int64_t>(std::floor(pen));
    const float shift = pen - start;
    int left = 0, top = 0, right = 0, bottom = 0;
    stbtt_GetCodepointBitmapBoxSubpixel(font(), letter, scale, scale, shift, 0, &left, &top, &right, &bottom);
    const int width = right - left;
    glyph.assign(width * (bottom - top), 0);
    stbtt_MakeCodepointBitmapSubpixel(font(), glyph.data(), width, bottom - top, width, scale, scale, shift, 0, letter);
    for (std::int64_t i = 0; i < std::ssize(glyph); ++i) {
      const std::int64_t along = start + left + i % width;
      const std::int64_t down = baseline + top + i / width;
      canvas.paint(style.upward ? x + down : x + along, style.upward ? y - along : y + down, style.colour,
                   glyph[i] / 255.0);
    }
    pen += advance(letter, style.size);
  }
}

}  // namespace voxgrad::figures

#include "figures/text.hpp"

#include <ft2build.h>
#include FT_FREETYPE_H
#include FT_ADVANCES_H

#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>
#include <vector>

#include "fail.hpp"

namespace voxgrad {
// EmbedFont.cmake makes these.
extern const unsigned char font_file[];
extern const long font_file_size;
}  // namespace voxgrad

namespace voxgrad::figures {
namespace {

constexpr int ellipsis = 0x2026;
constexpr double capital_height = 0.73;  // of an em

void check_freetype(FT_Error error) {
  if (error != 0) fail("cannot draw a figure's text: FreeType gives the error {:#x}", error);
}

// A face holds the glyph that it last drew, so each thread has its own. It is freed with its library.
FT_Face font() {
  thread_local std::unique_ptr<FT_LibraryRec_, decltype(&FT_Done_FreeType)> library(nullptr, FT_Done_FreeType);
  thread_local FT_Face face = nullptr;
  if (face == nullptr) {
    FT_Library opened = nullptr;
    check_freetype(FT_Init_FreeType(&opened));
    library.reset(opened);
    check_freetype(FT_New_Memory_Face(opened, font_file, font_file_size, 0, &face));
  }
  return face;
}

// The letter's pixels, `shift` of a pixel to the right. It is not hinted, so it keeps its shape and its width.
const FT_GlyphSlotRec& render(int letter, double size, double shift) {
  FT_Vector offset = {std::lround(shift * 64), 0};  // FreeType counts in 64ths
  FT_Set_Transform(font(), nullptr, &offset);
  check_freetype(FT_Set_Char_Size(font(), 0, std::lround(size * 64), 72, 72));  // at 72 dpi a point is a pixel
  check_freetype(FT_Load_Char(font(), letter, FT_LOAD_NO_HINTING | FT_LOAD_RENDER));
  return *font()->glyph;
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
  FT_Fixed units = 0;
  check_freetype(FT_Get_Advance(font(), FT_Get_Char_Index(font(), letter), FT_LOAD_NO_SCALE, &units));
  return units * size / font()->units_per_EM;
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
  const std::int64_t x = std::lround(anchor.x);
  const std::int64_t y = std::lround(anchor.y);
  const std::int64_t baseline = std::lround(capital_height * style.size / 2);
  double pen = -width_of(letters, style.size) * static_cast<int>(style.align) / 2;

  for (const int letter : letters) {
    const auto start = static_cast<std::int64_t>(std::floor(pen));
    const FT_GlyphSlotRec& glyph = render(letter, style.size, pen - start);
    for (std::int64_t row = 0; row < glyph.bitmap.rows; ++row) {
      for (std::int64_t column = 0; column < glyph.bitmap.width; ++column) {
        const std::int64_t along = start + glyph.bitmap_left + column;
        const std::int64_t down = baseline - glyph.bitmap_top + row;
        canvas.paint(style.upward ? x + down : x + along, style.upward ? y - along : y + down, style.colour,
                     glyph.bitmap.buffer[row * glyph.bitmap.pitch + column] / 255.0);
      }
    }
    pen += advance(letter, style.size);
  }
}

}  // namespace voxgrad::figures

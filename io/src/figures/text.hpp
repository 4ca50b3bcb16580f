#pragma once
#include <cstdint>
#include <string_view>

#include "figures/canvas.hpp"

namespace voxgrad::figures {

enum class Align { Left, Centre, Right };

struct TextStyle {
  double size = 14;  ///< pixels to the em
  Align align = Align::Centre;
  Colour colour = ink;
  bool upward = false;                   ///< turned to run from bottom to top
  std::int64_t room = Canvas::max_side;  ///< longer text is cut short with an ellipsis
};

std::int64_t text_width(std::string_view text, double size = TextStyle().size);

/// One line of UTF-8. The anchor is half way up its capital letters.
void draw_text(Canvas& canvas, std::string_view text, Point anchor, const TextStyle& style = {});

}  // namespace voxgrad::figures

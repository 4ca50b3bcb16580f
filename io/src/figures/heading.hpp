#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "figures/canvas.hpp"

namespace voxgrad::figures {

/// The clear border around every figure.
inline constexpr std::int64_t margin = 12;
/// The height of a line of text.
inline constexpr std::int64_t line_height = 24;

/// The title and legend at the top of a figure. Either may be empty.
struct Heading {
  struct Key {
    std::string name;
    Colour colour;
    std::optional<std::int64_t> marker = {};
    bool is_line = false;  ///< or else a patch
  };
  std::string title;
  std::vector<Key> legend = {};

  /// The width that shows the title and each key whole, unless they are very long.
  std::int64_t least_width() const;
  /// From the top of a figure this wide to where its body may start.
  std::int64_t height(std::int64_t width) const;
  void draw(Canvas& canvas) const;
};

}  // namespace voxgrad::figures

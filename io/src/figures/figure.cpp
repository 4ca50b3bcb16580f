#include <algorithm>
#include <numeric>
#include <voxgrad/figure.hpp>
#include <voxgrad/png.hpp>

#include "checks.hpp"
#include "figures/canvas.hpp"

namespace voxgrad {

void Figure::save(const std::filesystem::path& path) const { write_png(path, pixels); }

std::string Figure::png() const { return encode_png(pixels); }

Figure plot_grid(const std::vector<std::vector<Figure>>& rows) {
  Shape heights(rows.size());
  Shape widths;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    widths.resize(std::max(widths.size(), rows[row].size()));
    for (std::size_t column = 0; column < rows[row].size(); ++column) {
      const Tensor& pixels = rows[row][column].pixels;
      check_dtype("plot_grid", "a figure", pixels, DType::UInt8);
      if (pixels.dim() != 3 || pixels.size(0) != 3) {
        fail("plot_grid: expected figures of shape (3, H, W), got {}", to_string(pixels.shape()));
      }
      heights[row] = std::max(heights[row], pixels.size(1));
      widths[column] = std::max(widths[column], pixels.size(2));
    }
  }
  if (widths.empty()) fail("plot_grid: expected at least one figure, got none");

  const auto before = [](const Shape& sizes, std::size_t n) { return std::reduce(sizes.begin(), sizes.begin() + n); };
  Figure grid = figures::Canvas("plot_grid", before(widths, widths.size()), before(heights, rows.size())).figure();
  for (std::size_t row = 0; row < rows.size(); ++row) {
    for (std::size_t column = 0; column < rows[row].size(); ++column) {
      const Tensor& pixels = rows[row][column].pixels;
      const std::int64_t top = before(heights, row);
      const std::int64_t left = before(widths, column);
      grid.pixels.slice(1, top, top + pixels.size(1)).slice(2, left, left + pixels.size(2)).copy_(pixels);
    }
  }
  return grid;
}

}  // namespace voxgrad

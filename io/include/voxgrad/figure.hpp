// Pictures of volumes, weights and curves, in one call each:  plot_overlay(scan, labels).save("overlay.png");
//
// Figures have an opaque background, so they read on light and dark pages, and their colours stay apart for
// colour-blind readers. Text is UTF-8. Sizes are in pixels. Tensors may have any dtype and strides.
#pragma once
#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

struct Figure {
  Tensor pixels = {};  ///< UInt8, (3, H, W)

  /// Writes a PNG file.
  void save(const std::filesystem::path& path) const;
  /// The bytes of that file.
  std::string png() const;
};

/// Several figures as one, row by row.
Figure plot_grid(const std::vector<std::vector<Figure>>& rows);

/// The values at the two ends of an axis or of a colour scale. None means that the data decide.
using Limits = std::optional<std::array<double, 2>>;

// ---- Scans and labels. Row 0 of a slice is at the top.

/// One slice: an image in grey, labels in colour, or labels over an image.
struct Panel {
  Tensor image = {};   ///< (H, W)
  Tensor labels = {};  ///< (H, W); 0 is clear
  std::string caption = {};
  double aspect = 1;  ///< a voxel's height over its width
  Tensor heat = {};   ///< (H, W), drawn over the image: clear at 0 and below, through red to yellow at the largest
};

struct PanelOptions {
  std::string title = {};
  std::vector<std::string> class_names = {};  ///< for a legend; entry i names label i, and entry 0 is not shown
  Limits limits = {};                         ///< the values shown as black and white
  std::int64_t size = 200;                    ///< the longer side of a panel
};

/// Rows of panels, such as image, truth and prediction side by side.
Figure plot_panels(const std::vector<std::vector<Panel>>& rows, const PanelOptions& options = {});

struct SliceOptions {
  std::string title = {};
  std::vector<std::string> class_names = {};  ///< as in PanelOptions
  Limits limits = {};
  std::int64_t size = 200;
  std::int64_t axis = 0;                         ///< slices are taken across D (0), H (1) or W (2)
  std::int64_t count = 4;                        ///< how many, evenly spread; in an overlay, over the labelled part
  std::vector<std::int64_t> positions = {};      ///< or exactly which
  std::array<double, 3> voxel_size = {1, 1, 1};  ///< along x, y, z (W, H, D), as `VolumeGeometry` gives it
};

/// Slices of a volume, (D, H, W). Axes of size 1 in front are ignored, here and below.
Figure plot_slices(const Tensor& volume, const SliceOptions& options = {});
/// Slices of a volume with its labels in colour.
Figure plot_overlay(const Tensor& volume, const Tensor& labels, const SliceOptions& options = {});
/// Slices through the hottest part of a volume, under a heat map of the same shape, such as Grad-CAM's or an error.
Figure plot_heat_overlay(const Tensor& volume, const Tensor& heat, const SliceOptions& options = {});

// ---- Numbers as colours: blue below zero and red above if there are both signs, and otherwise dark to light.

struct TileOptions {
  std::string title = {};
  Limits limits = {};
  std::int64_t count = 16;  ///< the most output channels to show
};

/// A weight, (O, I, D, H, W) or (O, I, H, W): for each output channel and the first inputs, the D slices in a row.
Figure plot_filters(const Tensor& weight, const TileOptions& options = {});
/// The middle slice of each channel of (C, D, H, W), or of the first sample of (N, C, D, H, W).
Figure plot_feature_maps(const Tensor& features, const TileOptions& options = {});

struct HeatmapOptions {
  std::string title = {};
  std::string x_label = {};
  std::string y_label = {};
  Limits limits = {};
  std::int64_t size = 360;  ///< the longer side of the map
  bool show_values = true;  ///< writes each number in its cell, where they fit; otherwise a colour bar is drawn
};

/// A matrix, (H, W), or a row, (W).
Figure plot_heatmap(const Tensor& matrix, const HeatmapOptions& options = {});

// ---- Curves

/// One named line. It has a gap wherever a value is not finite.
struct Series {
  std::string name = {};
  std::vector<double> x = {};  ///< empty means 1, 2, 3, ...
  std::vector<double> y = {};
};

struct ChartOptions {
  std::string title = {};
  std::string x_label = {};
  std::string y_label = {};
  Limits x_limits = {};
  Limits y_limits = {};
  bool log_y = false;
  Tensor background = {};  ///< (H, W), shaded behind the lines from limit to limit, with row 0 at the lowest y
  std::int64_t width = 760;
  std::int64_t height = 420;
};

/// Lines that differ in colour and in marker, with axes and a legend.
Figure plot_lines(const std::vector<Series>& series, const ChartOptions& options = {});
/// The loss at each step and, for a long run, its running mean.
Figure plot_loss(const std::vector<double>& losses, const ChartOptions& options = {});

}  // namespace voxgrad

// The plan is everything that decides what is trained: how scans are prepared, the network, and how it learns. It is
// stored as plan.json.
#pragma once
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>
#include <voxgrad/unet.hpp>

#include "folders/labelling.hpp"
#include "from_data.hpp"
#include "text/json.hpp"

namespace voxgrad::segment {

/// The newest version of a run folder's format.
constexpr int format_version = 3;
/// Throws unless the file's "format_version" is one that this release reads.
void check_format_version(const Json& file);

struct Range {
  double low = 0;
  double high = 0;
};

/// How a channel's values are brought to a range that a network trains well on. voxseg/docs/plan.md has the formulas.
enum class Normalization {
  PerCase,     ///< a z-score of each scan, which outliers do not spoil
  PerCaseLog,  ///< the same of the logarithm, for values that span orders of magnitude
  Window,      ///< one fixed range for every scan, for absolute units such as CT's
  MinMax,      ///< each scan's lowest value becomes 0, and its highest 1
  Rgb,         ///< divided by 255
  None,
};

struct PlanChannel {
  std::string name = {};
  Normalization normalization = Normalization::PerCase;
  Range window = {};  ///< for `Normalization::Window`

  /// Whether a value means the same in every scan, so that an offset or a gain changes what the network sees.
  bool is_absolute() const {
    return normalization == Normalization::Window || normalization == Normalization::Rgb ||
           normalization == Normalization::None;
  }
};

struct PlanClass {
  std::int32_t label = 0;
  std::string name = {};
  bool keep_largest = false;  ///< a prediction keeps only its largest connected piece
};

/// The largest random changes that are made to a training patch. Here and in `Plan`, the members that version 2 added
/// have defaults that give the recipe of version 1.
struct Augmentation {
  double rotation = 15;    ///< degrees
  double scale = 0.15;     ///< as a share of its size
  double intensity = 0.2;  ///< gain, offset, contrast and noise, in normalised units
  bool mirror = false;

  double share = 0.6;           ///< of the patches that are rotated and scaled, at the start of the schedule
  double final_share = 0;       ///< and at its end
  double spin = 0;              ///< degrees about D, on top of `rotation`
  double structure_offset = 0;  ///< added to the values inside the structures alone

  friend bool operator==(const Augmentation&, const Augmentation&) = default;
};

struct Plan {
  std::vector<PlanChannel> channels = {};
  std::vector<PlanClass> classes = {};  ///< the background first
  std::string axes = {};                ///< as `AxisOrder` takes them
  Lengths spacing = {};
  Int3 patch_size = 0;

  std::vector<std::int64_t> widths = {};  ///< these three have one entry for each stage of the U-Net
  std::vector<Int3> kernels = {};
  std::vector<Int3> strides = {};

  std::int64_t batch_size = 2;
  double foreground_share = 0.5;  ///< the share of the patches that are placed on a structure
  double learning_rate = 4e-3;
  double weight_decay = 0.05;
  Augmentation augmentation = {};

  double overlap = 0.5;  ///< of neighbouring windows in a prediction

  double muon_learning_rate = 0;      ///< for the hidden convolutions. With 0, AdamW trains those too
  std::int64_t deep_supervision = 0;  ///< how many of the decoder's coarser stages have a loss too, if it has so many

  /// The oldest version of the format that can hold it. A plan thus stays as it is when its run is resumed.
  int oldest_format() const;
  /// Of the classes, in their order.
  std::vector<std::int32_t> labels() const;
  /// The names of the classes, and the background.
  Labelling labelling() const;
  UNet3dOptions network() const;
  /// The size of a scan at the plan's spacing. Throws, starting with `name`, if that is past the limit.
  Int3 grid_size(Int3 size, const Lengths& scan_spacing, const std::string& name) const;
};

std::string to_json(const Plan& plan);
/// Checks every value, and that together they describe a network that can be built.
Plan read_plan(const std::filesystem::path& path);

}  // namespace voxgrad::segment

// The child sends a summary of the series. If the voxels are wanted, it then sends two messages for each file: a list
// of where its slices lie among its pixels, and the decoded pixels.
#include "dicom/reading.hpp"

#include <map>

#include "dicom/attributes.hpp"
#include "dicom/child_process.hpp"
#include "dicom/folder.hpp"
#include "dicom/pixels.hpp"
#include "dicom/series.hpp"
#include "fail.hpp"
#include "log.hpp"

namespace voxgrad::itk_bridge {
namespace {

namespace fs = std::filesystem;

struct SeriesSummary {
  std::array<std::int64_t, 4> shape;
  Affine affine;
  bool has_positions;
  std::size_t files;
};

struct PlacedPlane {
  StoredPlane plane;
  PlaneTarget target;
};

/// The child's side.
class SeriesSender {
 public:
  SeriesSender(const ToParent& parent, fs::path path) : parent_(parent), path_(std::move(path)) {}

  void send(bool with_voxels) const {
    configure_dcmtk();
    const DicomSeries series = arrange_slices(find_slices(path_, [this](const fs::path& file) { start_on(file, 0); }));
    const std::vector<std::vector<DicomSlice>>& positions = series.positions;
    const DicomSlice& first = positions[0][0];
    const Shape shape = {std::ssize(positions[0]) * first.samples, std::ssize(positions), first.rows, first.columns};
    count_values(shape);
    // Each file is decoded once, however many slices it holds.
    std::map<fs::path, std::vector<PlaneTarget>> files;
    for (std::int64_t z = 0; z < shape[1]; ++z) {
      for (std::int64_t c = 0; c < shape[0]; ++c) files[positions[z][c / first.samples].file].push_back({c, z});
    }
    parent_.send_all<SeriesSummary>(
        {{{shape[0], shape[1], shape[2], shape[3]}, series.affine, series.has_positions, files.size()}});
    if (!with_voxels) return;

    for (const auto& [file, targets] : files) {
      start_on(file, std::ssize(targets) * first.rows * first.columns);
      const DicomPixels pixels(positions[targets[0].slice][targets[0].channel / first.samples]);
      std::vector<PlacedPlane> planes;
      for (const PlaneTarget& target : targets) {
        const DicomSlice& slice = positions[target.slice][target.channel / first.samples];
        planes.push_back({pixels.plane(slice, target.channel % first.samples), target});
      }
      parent_.send_all(planes);
      parent_.send(pixels.bytes());
    }
  }

 private:
  /// Even the slowest decoder does ten times as many pixels and bytes in the time that this allows.
  void start_on(const fs::path& file, std::int64_t pixels) const {
    std::error_code none;
    const std::uintmax_t bytes = fs::file_size(file.empty() ? path_ : file, none);
    parent_.start_on(file == path_ ? "" : file.filename().string(),
                     10 + (pixels + (none ? 0 : static_cast<std::int64_t>(bytes))) / 200'000);
  }

  const ToParent& parent_;
  fs::path path_;
};

VolumeHeader receive_header(const SeriesSummary& summary, const fs::path& path) {
  if (!summary.has_positions && summary.shape[1] > 1) {
    log_warning_once(path.string() + ": its slices have no positions, so it is unknown which way they are stacked");
  }
  return {{summary.shape.begin(), summary.shape.end()}, placed_geometry(summary.affine)};
}

}  // namespace

VolumeHeader read_dicom_header(const fs::path& path) {
  prepare_dcmtk();
  ChildProcess child([&](const ToParent& parent) { SeriesSender(parent, path).send(/*with_voxels=*/false); });
  return receive_header(child.receive_all<SeriesSummary>().at(0), path);
}

Volume read_dicom(const fs::path& path, DType dtype) {
  prepare_dcmtk();
  ChildProcess child([&](const ToParent& parent) { SeriesSender(parent, path).send(/*with_voxels=*/true); });
  const SeriesSummary summary = child.receive_all<SeriesSummary>().at(0);
  const VolumeHeader header = receive_header(summary, path);
  VolumeBuilder volume(header.shape, dtype);
  for (std::size_t file = 0; file < summary.files; ++file) {
    const std::vector<PlacedPlane> planes = child.receive_all<PlacedPlane>();
    const std::string_view pixels = child.receive();
    try {
      for (const auto& [plane, target] : planes) volume.add(pixels, plane, target);
    } catch (const Error& error) {
      child.blame(error.what());
    }
  }
  return {volume.finish(), header.geometry};
}

}  // namespace voxgrad::itk_bridge

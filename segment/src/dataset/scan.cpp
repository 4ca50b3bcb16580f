#include "dataset/scan.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <voxgrad/rearrange.hpp>

#include "fail.hpp"
#include "limits.hpp"
#include "log.hpp"

namespace voxgrad::segment {
namespace {

Grid read_grid(const Path& file) {
  if (const std::string_view format = scan_format(file); !format.empty() && format != "NIfTI") {
    fail("{}: is in the {} format, which cannot be read; convert it to NIfTI", file.string(), format);
  }
  const NiftiHeader header = read_nifti_header(file);
  return {header.shape, header.geometry};
}

Scan finish_scan(Tensor data, const VolumeGeometry& geometry, const std::string& axes) {
  Scan scan = {.data = std::move(data), .spacing = Orientation(geometry, axes).spacing(), .geometry = geometry};
  const std::int64_t voxels = spatial_size(scan.data.shape()).product();
  for (std::int64_t c = 0; c < scan.data.size(0); ++c) {
    const std::span channel(scan.data.data<float>() + c * voxels, voxels);
    const auto is_bad = [](float value) { return !std::isfinite(value); };
    const std::int64_t bad = std::count_if(channel.begin(), channel.end(), is_bad);
    scan.replaced.push_back(bad);
    if (bad == 0) continue;
    // NaN most often stands for "outside the body", which is dark in every modality.
    float lowest = bad == voxels ? 0 : INFINITY;
    for (const float value : channel) lowest = is_bad(value) ? lowest : std::min(lowest, value);
    std::replace_if(channel.begin(), channel.end(), is_bad, lowest);
  }
  return scan;
}

}  // namespace

ScanFile::ScanFile(Path file) : path(std::move(file)), grid(read_grid(path)) {
  check_volume(path.string(), grid.shape, grid.geometry);
}

Orientation ScanFile::reorder_to(const ScanFile& reference) const {
  const std::optional<Orientation> reorder = match_grid(grid, reference.grid);
  if (!reorder) fail("{}: {}", path.string(), describe_mismatch(grid, reference.grid, reference.path.string()));
  return *reorder;
}

void check_volume(const std::string& name, const Shape& shape, const VolumeGeometry& geometry) {
  const double values = static_cast<double>(shape[0]) * shape[1] * shape[2] * shape[3];
  if (values < 1 || values > max_voxels) {
    fail("{}: has {} voxels in {} channels, but the limit is 1 to {} in all", name, describe_size(shape), shape[0],
         max_voxels);
  }
  if (shape[0] > max_channels) fail("{}: has {} channels, but the limit is {}", name, shape[0], max_channels);
  const Affine affine = geometry.affine();
  const std::array<double, 3> size = geometry.voxel_size();
  for (int axis = 0; axis < 3; ++axis) {
    if (!std::isfinite(size[axis] + affine[axis][3]) || size[axis] <= 0) {
      fail("{}: expected a finite origin and voxel sizes above 0, but its voxels are {} x {} x {} mm", name, size[0],
           size[1], size[2]);
    }
  }
}

Scan read_scan(const std::vector<Path>& files, const std::string& axes) {
  const ScanFile first(files.front());
  std::vector<Orientation> reorders;
  Shape shape = first.grid.shape;
  shape[0] = 0;
  for (const Path& path : files) {
    const ScanFile file(path);
    reorders.push_back(file.reorder_to(first));
    shape[0] += file.grid.shape[0];
  }
  check_volume(first.path.string(), shape, first.grid.geometry);

  std::vector<Tensor> parts;
  parts.reserve(files.size());
  for (std::size_t i = 0; i < files.size(); ++i) {
    parts.push_back(Orientation(first.grid.geometry, axes).apply(reorders[i].apply(read_nifti(files[i]).data)));
  }
  return finish_scan(parts.size() == 1 ? parts[0] : cat(parts, 0).contiguous(), first.grid.geometry, axes);
}

Scan copy_scan(const Volume& volume, const std::string& axes) {
  Tensor copy = empty(volume.data.shape());
  copy.copy_(volume.data);
  return finish_scan(Orientation(volume.geometry, axes).apply(copy), volume.geometry, axes);
}

void warn_of_replaced(const Scan& scan, const std::vector<Path>& files) {
  for (std::size_t c = 0; c < scan.replaced.size(); ++c) {
    if (scan.replaced[c] == 0) continue;
    log_warning(fmt::format("{}: {} voxels are NaN or infinite, and count as the darkest value",
                            files[c * files.size() / scan.replaced.size()].string(), scan.replaced[c]));
  }
}

Tensor read_stored_labels(const Path& file, const ScanFile& reference) {
  const ScanFile labels(file);
  if (labels.grid.shape[0] != 1) {
    fail("{}: expected one label for each voxel, but it has {} channels", file.string(), labels.grid.shape[0]);
  }
  const Orientation reorder = labels.reorder_to(reference);
  return reorder.apply(read_nifti(file, DType::Int32).data).squeeze(0);
}

Tensor read_labels(const Path& file, const ScanFile& reference, const std::string& axes) {
  return Orientation(reference.grid.geometry, axes).apply(read_stored_labels(file, reference).unsqueeze(0)).squeeze(0);
}

}  // namespace voxgrad::segment

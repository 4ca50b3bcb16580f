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

/// How far apart the matching corners of two grids of one oriented size lie, at most, in millimetres.
double corner_distance(const Orientation& a, const Shape& shape_a, const Orientation& b, const Shape& shape_b) {
  const Int3 size = a.size(shape_a);
  double most = 0;
  for_each_voxel(2, [&](Int3 side, std::int64_t) {
    const Int3 corner(side.d * (size.d - 1), side.h * (size.h - 1), side.w * (size.w - 1));
    const std::array<double, 3> p = a.position(corner, shape_a);
    const std::array<double, 3> q = b.position(corner, shape_b);
    most = std::max(most, std::hypot(p[0] - q[0], p[1] - q[1], p[2] - q[2]));
  });
  return most;
}

Orientation by_qform(VolumeGeometry geometry) {
  geometry.sform_code = 0;
  return {geometry, standard_axes};
}

/// "512 x 512 x 300", in the order that viewers show.
std::string describe_size(const Shape& shape) { return fmt::format("{} x {} x {}", shape[3], shape[2], shape[1]); }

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

ScanFile::ScanFile(Path file) : path(std::move(file)), header(read_nifti_header(path)) {
  check_volume(path.string(), header.shape, header.geometry);
}

VolumeGeometry ScanFile::geometry_over(const ScanFile& reference) const {
  const VolumeGeometry& mine = header.geometry;
  const VolumeGeometry& theirs = reference.header.geometry;
  const Orientation a(mine, standard_axes);
  const Orientation b(theirs, standard_axes);
  const double tolerance = 0.25 * *std::min_element(b.spacing().begin(), b.spacing().end());
  const auto distance = [&](const Orientation& of_mine, const Orientation& of_theirs) {
    return corner_distance(of_mine, header.shape, of_theirs, reference.header.shape);
  };

  // Some editors save a mask with its image's qform alone, where the image also has another sform.
  const bool qforms_decide =
      mine.qform_code > 0 && theirs.qform_code > 0 && (mine.sform_code == 0 || theirs.sform_code == 0);
  if (qforms_decide && spatial_size(header.shape) == spatial_size(reference.header.shape)) {
    double most = 0;
    for (int row = 0; row < 3; ++row) {
      for (int i = 0; i < 3; ++i) most = std::max(most, std::abs(mine.qform[row][i] - theirs.qform[row][i]));
    }
    if (most <= tolerance && distance(by_qform(mine), by_qform(theirs)) <= tolerance) return theirs;
  }
  if (a.size(header.shape) != b.size(reference.header.shape)) {
    fail("{}: has {} voxels, but {} has {}", path.string(), describe_size(header.shape), reference.path.string(),
         describe_size(reference.header.shape));
  }
  if (distance(a, b) > tolerance) {
    fail("{}: lies up to {:.3g} mm from {}: their spacing, origin or orientation differ", path.string(), distance(a, b),
         reference.path.string());
  }
  return mine;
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
  std::vector<VolumeGeometry> geometries;
  Shape shape = first.header.shape;
  shape[0] = 0;
  for (const Path& path : files) {
    const ScanFile file(path);
    geometries.push_back(file.geometry_over(first));
    shape[0] += file.header.shape[0];
  }
  check_volume(first.path.string(), shape, first.header.geometry);

  std::vector<Tensor> parts;
  parts.reserve(files.size());
  for (std::size_t i = 0; i < files.size(); ++i) {
    parts.push_back(Orientation(geometries[i], axes).apply(read_nifti(files[i]).data));
  }
  return finish_scan(parts.size() == 1 ? parts[0] : cat(parts, 0).contiguous(), first.header.geometry, axes);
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

Tensor read_labels(const Path& file, const ScanFile& reference, const std::string& axes) {
  const ScanFile labels(file);
  if (labels.header.shape[0] != 1) {
    fail("{}: expected one label for each voxel, but it has {} channels", file.string(), labels.header.shape[0]);
  }
  const Orientation orientation(labels.geometry_over(reference), axes);
  return orientation.apply(read_nifti(file, DType::Int32).data).squeeze(0);
}

}  // namespace voxgrad::segment

#include <algorithm>
#include <cmath>
#include <span>
#include <voxgrad/nifti.hpp>
#include <voxgrad/rearrange.hpp>

#include "fail.hpp"
#include "folders/limits.hpp"
#include "folders/scan_reading.hpp"

namespace voxgrad::data {
namespace {

void check_is_nifti(const Path& file) {
  const std::string_view format = scan_format(file);
  if (format.empty() || format == "NIfTI") return;
  if (const auto reason = why_unreadable(format)) fail("{}: {}", file.string(), *reason);
  fail(
      "{}: is in the {} format, which needs the ITK bridge. Install libinsighttoolkit5-dev and build voxgrad again "
      "(`make bridges` does both); in C++, also pass vg::itk_io(). Or convert it to NIfTI",
      file.string(), format);
}

VolumeHeader read_header(const Path& file, const VolumeIO& io) {
  if (io.read_header) return io.read_header(file);
  if (io.read) {
    const Volume volume = io.read(file, DType::Float32);
    return {volume.data.shape(), volume.geometry};
  }
  check_is_nifti(file);
  const NiftiHeader header = read_nifti_header(file);
  return {header.shape, header.geometry};
}

/// Lays a mask (D, H, W) that covers `box` into a volume of `size`. What is cut off must be empty.
Tensor uncrop(const Tensor& mask, const Box& box, Int3 size, const Path& file, const Path& scan) {
  Tensor whole = zeros({size.d, size.h, size.w}, DType::Int32);
  Tensor from = mask;
  Tensor to = whole;
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t begin = std::clamp<std::int64_t>(box.begin[axis], 0, size[axis]);
    const std::int64_t length = std::clamp<std::int64_t>(box.end[axis], 0, size[axis]) - begin;
    const std::int64_t skipped = length == 0 ? 0 : begin - box.begin[axis];
    from = from.slice(axis, skipped, skipped + length);
    to = to.slice(axis, begin, begin + length);
  }
  to.copy_(from);
  const auto count_labelled = [](const Tensor& labels) {
    return labels.numel() - std::ranges::count(std::span(labels.data<std::int32_t>(), labels.numel()), 0);
  };
  if (const std::int64_t lost = from.numel() == mask.numel() ? 0 : count_labelled(mask) - count_labelled(whole);
      lost > 0) {
    fail("{}: {} voxels of its segments lie outside of {}; was it drawn on another scan?", file.string(), lost,
         scan.string());
  }
  return whole;
}

}  // namespace

ScanFile::ScanFile(Path file, const VolumeIO& io) : path(std::move(file)), header(read_header(path, io)), io_(&io) {
  if (header.shape.size() != 4) fail("{}: expected (C, D, H, W), but got {}", path.string(), to_string(header.shape));
  check_volume(path.string(), header);
}

Tensor ScanFile::read(DType dtype) const {
  const Tensor voxels = (io_->read ? io_->read(path, dtype) : read_nifti(path, dtype)).data;
  if (voxels.shape() != header.shape) fail("{}: has changed while it was being read", path.string());
  return voxels.to(dtype).contiguous();
}

Tensor ScanFile::read_over(const ScanFile& reference, DType dtype) const {
  const std::optional<AxisOrder> reorder = match_grid(header, reference.header);
  if (!reorder) fail("{}: {}", path.string(), describe_mismatch(header, reference.header, reference.path.string()));
  return reorder->apply(read(dtype));
}

MaskFile::MaskFile(Path file, const VolumeIO& io)
    : ScanFile(std::move(file), io), segments(io.read_segments ? io.read_segments(path) : std::nullopt) {}

Tensor MaskFile::read_labels_over(const ScanFile& reference, const SegmentLabels& labels) const {
  if (!segments) {
    if (header.shape[0] != 1) {
      fail("{}: expected one label for each voxel, but it has {} channels", path.string(), header.shape[0]);
    }
    labels.check_values_hold(path);
    return read_over(reference, DType::Int32).squeeze(0);
  }

  const Tensor merged = labels.merge(read(DType::Int32), *segments, path);
  if (const std::optional<AxisOrder> reorder = match_grid(header, reference.header))
    return reorder->apply(merged).squeeze(0);
  const Int3 size = spatial_size(reference.header.shape);
  // Slicer saves a segmentation that has no voxels as a single one, which may lie anywhere.
  if (merged.numel() == 1 && merged.item() == 0) return zeros({size.d, size.h, size.w}, DType::Int32);
  const std::optional<PartOfGrid> part = match_part(header, reference.header);
  if (!part) {
    fail(
        "{}: its voxels are not those of {}, in their size, direction or place; in Slicer, export it to a label map "
        "with that scan as the reference volume",
        path.string(), reference.path.string());
  }
  return uncrop(part->reorder.apply(merged).squeeze(0), part->box, size, path, reference.path);
}

void check_volume(const std::string& name, const VolumeHeader& header) {
  const auto& [shape, geometry] = header;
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

Tensor read_channels(const ScanFile& first, const std::vector<Path>& others, const VolumeIO& io) {
  std::vector<ScanFile> files = {first};
  VolumeHeader whole = first.header;
  for (const Path& path : others) whole.shape[0] += files.emplace_back(path, io).header.shape[0];
  check_volume(first.path.string(), whole);

  std::vector<Tensor> parts;
  parts.reserve(files.size());
  for (const ScanFile& file : files) parts.push_back(file.read_over(first, DType::Float32));
  return parts.size() == 1 ? parts[0] : cat(parts, 0).contiguous();
}

std::vector<std::string> replace_non_finite(Tensor& image, const std::vector<Path>& files) {
  std::vector<std::string> warnings;
  const std::int64_t voxels = spatial_size(image.shape()).product();
  for (std::int64_t c = 0; c < image.size(0); ++c) {
    const std::span channel(image.data<float>() + c * voxels, voxels);
    const auto is_bad = [](float value) { return !std::isfinite(value); };
    const std::int64_t bad = std::count_if(channel.begin(), channel.end(), is_bad);
    if (bad == 0) continue;
    // NaN most often stands for "outside the body", which is dark in every modality.
    float lowest = bad == voxels ? 0 : INFINITY;
    for (const float value : channel) lowest = is_bad(value) ? lowest : std::min(lowest, value);
    std::replace_if(channel.begin(), channel.end(), is_bad, lowest);
    warnings.push_back(fmt::format("{}: {} voxels are NaN or infinite, and count as the darkest value",
                                   files[c * files.size() / image.size(0)].string(), bad));
  }
  return warnings;
}

void write_labels(const Path& path, const Volume& mask, const LabelNames& names, const VolumeIO& io) {
  if (io.write_mask) return io.write_mask(path, mask.data, mask.geometry, names);
  io.write ? io.write(path, mask.data, mask.geometry) : write_nifti(path, mask.data, mask.geometry);
}

}  // namespace voxgrad::data

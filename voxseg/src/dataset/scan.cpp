#include "dataset/scan.hpp"

#include "fingerprint.hpp"

namespace voxgrad::segment {
namespace {

Scan orient(const Volume& stored, const std::string& axes, const std::vector<Path>& files) {
  const AxisOrder order(stored.geometry, axes);
  Scan scan = {.data = order.apply(stored.data), .spacing = order.spacing(), .geometry = stored.geometry};
  scan.warnings = replace_non_finite(scan.data, files);
  return scan;
}

}  // namespace

Scan read_scan(const std::vector<Path>& files, const std::string& axes, const VolumeIO& io) {
  const ScanFile first(files.front(), io);
  const Volume stored = {read_channels(first, {files.begin() + 1, files.end()}, io), first.header.geometry};
  Scan scan = orient(stored, standard_axes, files);
  scan.fingerprint = Fingerprint().add_tensor(scan.data).text();
  if (axes == standard_axes) return scan;
  const AxisOrder order(stored.geometry, axes);
  scan.data = order.apply(AxisOrder(stored.geometry, standard_axes).undo(scan.data));
  scan.spacing = order.spacing();
  return scan;
}

Scan copy_scan(const Volume& volume, const std::string& axes, const std::string& name) {
  return orient({empty(volume.data.shape()).copy_(volume.data), volume.geometry}, axes, {name});
}

Tensor read_labels(const Path& mask, const Path& image, const std::string& axes, const VolumeIO& io,
                   const SegmentLabels& segments) {
  const ScanFile reference(image, io);
  const Tensor stored = MaskFile(mask, io).read_labels_over(reference, segments);
  return AxisOrder(reference.header.geometry, axes).apply(stored.unsqueeze(0)).squeeze(0);
}

}  // namespace voxgrad::segment

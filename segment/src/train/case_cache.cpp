#include "train/case_cache.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "dataset/scan.hpp"
#include "fail.hpp"
#include "plan/normalization.hpp"
#include "voxels/label_map.hpp"
#include "voxels/resample.hpp"

namespace voxgrad::segment {
namespace {

struct Header {
  std::int32_t d, h, w, channels, classes;
};

struct Anchors {
  std::int32_t count;
  std::array<std::int32_t, 1023> offsets;
};

Tensor resample_classes(const Tensor& classes, Int3 size) {
  const Int3 from = spatial_size(classes.shape());
  if (from == size) return classes;
  Warp warp;
  for (int axis = 0; axis < 3; ++axis) {
    warp.matrix[axis][axis] = static_cast<double>(from[axis]) / size[axis];
    warp.shift[axis] = source_position(0, from[axis], size[axis]);
  }
  Tensor result = empty({size.d, size.h, size.w}, DType::Int16);
  warp_case({.size = from, .classes = classes.data<std::int16_t>()}, warp,
            {.size = size, .classes = result.data<std::int16_t>()});
  return result;
}

std::vector<Anchors> find_anchors(std::span<const std::int16_t> classes, std::size_t count) {
  std::vector<std::int64_t> voxels(count);
  for (const std::int16_t index : classes) {
    if (index != ignored_class) ++voxels[index];
  }
  std::vector<Anchors> anchors(count);
  std::vector<std::int64_t> to_skip(count);
  for (std::size_t i = 0; i < classes.size(); ++i) {
    const std::int16_t index = classes[i];
    if (index == ignored_class || to_skip[index]-- > 0) continue;
    Anchors& own = anchors[index];
    own.offsets[own.count++] = i;
    to_skip[index] = (voxels[index] - 1) / std::ssize(own.offsets);
  }
  return anchors;
}

}  // namespace

Tensor read_classes(const Case& item, const Plan& plan, std::optional<std::int32_t> ignore_label) {
  const LabelMap map = map_labels(read_labels(item.labels, ScanFile(item.images[0]), plan.axes), item.labels.string());
  std::vector<std::int16_t> table;
  for (const LabelCount& count : map.counts) {
    const auto found = std::ranges::find(plan.classes, count.label, &PlanClass::label);
    if (count.label != ignore_label && found == plan.classes.end()) {
      fail("{}: holds label {}, which the plan has no class for", item.labels.string(), count.label);
    }
    table.push_back(count.label == ignore_label ? ignored_class : found - plan.classes.begin());
  }
  return look_up(map.indices, table);
}

void write_cached_case(const Path& file, const Case& item, const Plan& plan, std::optional<std::int32_t> ignore_label) {
  Scan scan = read_scan(item.images, plan.axes);
  const Int3 size = plan.grid_size(spatial_size(scan.data.shape()), scan.spacing, item.images[0].string());
  normalize(scan.data, plan.channels);
  scan.data = resample(scan.data, size, {.end = size});
  const Tensor classes = resample_classes(read_classes(item, plan, ignore_label), size);

  const std::span voxels(classes.data<std::int16_t>(), classes.numel());
  const std::vector<Anchors> anchors = find_anchors(voxels, plan.classes.size());
  const auto narrow = [](std::int64_t value) { return static_cast<std::int32_t>(value); };
  const Header header = {narrow(size.d), narrow(size.h), narrow(size.w), narrow(scan.data.size(0)),
                         narrow(std::ssize(anchors))};
  std::ofstream out(file, std::ios::binary);
  const auto write = [&](auto values) { out.write(reinterpret_cast<const char*>(values.data()), values.size_bytes()); };
  write(std::span(&header, 1));
  write(std::span(anchors));
  write(std::span(scan.data.data<const float>(), scan.data.numel()));
  write(voxels);
  out.close();
  if (!out) fail("cannot write {}: {}", file.string(), std::generic_category().message(errno));
}

CachedCase::CachedCase(const Path& file) {
  const int descriptor = ::open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail("cannot read {}: {}", file.string(), std::generic_category().message(errno));
  bytes_ = ::lseek(descriptor, 0, SEEK_END);
  mapping_ = ::mmap(nullptr, bytes_, PROT_READ, MAP_SHARED, descriptor, 0);
  const int cause = errno;
  ::close(descriptor);
  if (mapping_ == MAP_FAILED) fail("cannot map {}: {}", file.string(), std::generic_category().message(cause));
}

CachedCase::~CachedCase() { ::munmap(mapping_, bytes_); }

WarpSource CachedCase::buffers() const {
  const auto* header = static_cast<const Header*>(mapping_);
  const Int3 size(header->d, header->h, header->w);
  const auto* image = reinterpret_cast<const float*>(reinterpret_cast<const Anchors*>(header + 1) + header->classes);
  return {.size = size,
          .channels = header->channels,
          .image = image,
          .classes = reinterpret_cast<const std::int16_t*>(image + header->channels * size.product())};
}

std::span<const std::int32_t> CachedCase::anchors(std::int64_t index) const {
  const Anchors& own = reinterpret_cast<const Anchors*>(static_cast<const Header*>(mapping_) + 1)[index];
  return std::span(own.offsets).first(own.count);
}

}  // namespace voxgrad::segment

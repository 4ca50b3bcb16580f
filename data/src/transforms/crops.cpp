#include <algorithm>
#include <cmath>
#include <numeric>
#include <voxgrad/compare.hpp>
#include <voxgrad/crop_transforms.hpp>

#include "fail.hpp"
#include "transforms/working_sample.hpp"

namespace voxgrad {
namespace {

using namespace data;
using detail::fixed_step, detail::identify, detail::random_step, detail::require, detail::WorkingSample;

/// `wanted`, with the sample's own size for an axis that it leaves open.
Int3 or_whole(Int3 wanted, Int3 size) {
  for (int axis = 0; axis < 3; ++axis) wanted[axis] = wanted[axis] > 0 ? wanted[axis] : size[axis];
  return wanted;
}

/// Takes a box of `wanted` voxels, or of all that there are. `choose(axis, length)` says where it starts.
void crop(WorkingSample& work, Int3 wanted, const std::function<std::int64_t(int, std::int64_t)>& choose) {
  Box box;
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t length = std::min(or_whole(wanted, work.size())[axis], work.size()[axis]);
    box.begin[axis] = std::clamp<std::int64_t>(choose(axis, length), 0, work.size()[axis] - length);
    box.end[axis] = box.begin[axis] + length;
  }
  work.take_box(box);
}

void crop_about(WorkingSample& work, Int3 wanted, Int3 centre) {
  crop(work, wanted, [&](int axis, std::int64_t length) { return centre[axis] - length / 2; });
}

void pad_to(WorkingSample& work, Int3 wanted) {
  Box box;
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t added = std::max<std::int64_t>(wanted[axis] - work.size()[axis], 0);
    box.begin[axis] = -(added / 2);
    box.end[axis] = box.begin[axis] + work.size()[axis] + added;
  }
  work.take_box(box);
}

void crop_foreground(WorkingSample& work, const CropForegroundOptions& options) {
  const Sample& sample = work.view();
  require(!options.from_labels || detail::is_on_grid(sample.labels), "CropForeground",
          "a sample with labels for each voxel");
  const Tensor above = ((options.from_labels ? sample.labels : sample.image) > options.threshold).contiguous();
  const Int3 size = work.size();
  Box box = {.begin = size, .end = 0};
  const bool* row = above.data<bool>();
  for (std::int64_t i = 0; i < above.numel() / size.w; ++i, row += size.w) {
    const Int3 first(i / size.h % size.d, i % size.h, std::find(row, row + size.w, true) - row);
    if (first.w == size.w) continue;
    Int3 last(first.d, first.h, size.w - 1);
    while (!row[last.w]) --last.w;
    for (int axis = 0; axis < 3; ++axis) {
      box.begin[axis] = std::min(box.begin[axis], first[axis] - options.margin[axis]);
      box.end[axis] = std::max(box.end[axis], last[axis] + 1 + options.margin[axis]);
    }
  }
  if (box.end != Int3(0)) work.take_box(box);
}

/// Draws one of the sample's labels by its weight, then one of that label's voxels, and crops around it.
void crop_on_label(std::string_view name, WorkingSample& work, Generator& generator, Int3 wanted,
                   const std::function<double(const IndexedLabel&)>& weight_of) {
  const Int3 size = work.size();
  require(detail::is_mask(work.view().labels), name, "a sample with labels that are a mask: integers, (D, H, W)");
  if (wanted.d > size.d || wanted.h > size.h || wanted.w > size.w) {
    fail("{}: the sample is {}, which is smaller than the box, {}; put SpatialPad first", name, to_string(size),
         to_string(wanted));
  }
  const std::vector<IndexedLabel>& labels = work.label_index().labels;
  std::vector<double> sums(labels.size());
  std::transform(labels.begin(), labels.end(), sums.begin(), weight_of);
  std::partial_sum(sums.begin(), sums.end(), sums.begin());
  if (sums.back() == 0) {  // the sample has none of the labels that are asked for, so any voxel will do
    return crop_about(work, wanted, voxel_at(generator.below(size.product()), size));
  }
  const auto drawn = std::upper_bound(sums.begin(), sums.end() - 1, generator.uniform() * sums.back());
  const IndexedLabel& label = labels[drawn - sums.begin()];
  crop_about(work, wanted, voxel_at(find_voxel(label, work.view().labels, generator.below(label.voxels)), size));
}

bool is_weight(double weight) { return weight >= 0 && std::isfinite(weight); }

}  // namespace

SpatialCrop::SpatialCrop(Int3 roi_start, Int3 roi_end)
    : Transform(fixed_step(identify("SpatialCrop", roi_start, roi_end), [=](WorkingSample& work) {
        Box box;
        for (int axis = 0; axis < 3; ++axis) {
          box.begin[axis] = std::max<std::int64_t>(roi_start[axis], 0);
          box.end[axis] = std::min(roi_end[axis], work.size()[axis]);
          if (box.begin[axis] < box.end[axis]) continue;
          fail("SpatialCrop: the box from {} to {} holds no voxel of a sample of {}", to_string(roi_start),
               to_string(roi_end), to_string(work.size()));
        }
        work.take_box(box);
      })) {}

CenterSpatialCrop::CenterSpatialCrop(Int3 roi_size)
    : Transform(fixed_step(identify("CenterSpatialCrop", roi_size), [=](WorkingSample& work) {
        crop_about(work, roi_size, {work.size().d / 2, work.size().h / 2, work.size().w / 2});
      })) {}

RandSpatialCrop::RandSpatialCrop(Int3 roi_size)
    : Transform(random_step("RandSpatialCrop", 1, [=](WorkingSample& work, Generator& generator) {
        crop(work, roi_size,
             [&](int axis, std::int64_t length) { return generator.below(work.size()[axis] - length + 1); });
      })) {}

CropForeground::CropForeground(const CropForegroundOptions& options)
    : Transform(fixed_step(identify("CropForeground", options.margin, options.threshold, options.from_labels),
                           [=](WorkingSample& work) { crop_foreground(work, options); })) {
  require(std::min({options.margin.d, options.margin.h, options.margin.w}) >= 0, "CropForeground",
          "a margin of 0 or more");
}

RandCropByPosNegLabel::RandCropByPosNegLabel(Int3 spatial_size, const RandCropByPosNegLabelOptions& options)
    : Transform(random_step("RandCropByPosNegLabel", 1, [=](WorkingSample& work, Generator& generator) {
        // The labels of one side share its weight by their sizes, so each voxel of that side is as likely as any.
        std::array<double, 2> voxels = {};
        for (const IndexedLabel& entry : work.label_index().labels) voxels[entry.label > 0 ? 1 : 0] += entry.voxels;
        crop_on_label("RandCropByPosNegLabel", work, generator, spatial_size, [&](const IndexedLabel& entry) {
          return entry.voxels * (entry.label > 0 ? options.pos / voxels[1] : options.neg / voxels[0]);
        });
      })) {
  require(is_weight(options.pos) && is_weight(options.neg) && options.pos + options.neg > 0, "RandCropByPosNegLabel",
          "pos and neg of 0 or more, and not both 0");
}

RandCropByLabelClasses::RandCropByLabelClasses(Int3 spatial_size, const RandCropByLabelClassesOptions& options)
    : Transform(random_step("RandCropByLabelClasses", 1, [=](WorkingSample& work, Generator& generator) {
        crop_on_label("RandCropByLabelClasses", work, generator, spatial_size,
                      [&](const IndexedLabel& entry) -> double {
                        if (entry.label < 0) return 0;
                        if (options.ratios.empty()) return 1;
                        return entry.label < std::ssize(options.ratios) ? options.ratios[entry.label] : 0;
                      });
      })) {
  require(std::ranges::all_of(options.ratios, is_weight), "RandCropByLabelClasses", "ratios of 0 or more");
}

SpatialPad::SpatialPad(Int3 spatial_size)
    : Transform(
          fixed_step(identify("SpatialPad", spatial_size), [=](WorkingSample& work) { pad_to(work, spatial_size); })) {}

DivisiblePad::DivisiblePad(Int3 k)
    : Transform(fixed_step(identify("DivisiblePad", k), [=](WorkingSample& work) {
        Int3 size = work.size();
        for (int axis = 0; axis < 3; ++axis) {
          if (k[axis] > 0) size[axis] = (size[axis] + k[axis] - 1) / k[axis] * k[axis];
        }
        pad_to(work, size);
      })) {}

ResizeWithPadOrCrop::ResizeWithPadOrCrop(Int3 spatial_size)
    : Transform{CenterSpatialCrop(spatial_size), SpatialPad(spatial_size)} {}

}  // namespace voxgrad

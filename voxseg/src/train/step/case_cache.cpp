#include <algorithm>
#include <voxgrad/spatial_transforms.hpp>

#include "dataset/label_map.hpp"
#include "dataset/scan.hpp"
#include "datasets/sample_file.hpp"
#include "fail.hpp"
#include "plan/normalization.hpp"
#include "train/step/case_cache.hpp"

namespace voxgrad::segment {

Tensor CaseReader::read_classes(const CaseFiles& item) const {
  const LabelMap map =
      map_labels(read_labels(item.labels, item.images[0], plan.axes, io, segments), item.labels.string());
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

void CaseReader::write_cached_case(const CaseFiles& item, const Path& file) const {
  Scan scan = read_scan(item.images, plan.axes, io);
  const Int3 size = plan.grid_size(spatial_size(scan.data.shape()), scan.spacing, item.images[0].string());
  normalize(scan.data, plan.channels);
  const Sample sample = {.image = scan.data, .labels = read_classes(item), .name = item.name};
  write_sample_file(file, AntialiasedResize(size)(sample), /*key=*/0, Flush::No);
}

}  // namespace voxgrad::segment

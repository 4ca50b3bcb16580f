#include "metrics/mask_pair.hpp"

#include <algorithm>
#include <map>

#include "dataset/label_map.hpp"
#include "fail.hpp"
#include "folders/scan_reading.hpp"
#include "log.hpp"
#include "metrics/surface.hpp"
#include "predict/mask_folder.hpp"
#include "text/text.hpp"
#include "voxels/affine.hpp"

namespace voxgrad::segment {
namespace {

using Masks = std::array<Tensor, 2>;

/// What is known of one label in the two masks.
struct LabelPair {
  std::array<std::int64_t, 2> voxels = {};
  std::array<Surface, 2> surfaces = {};
  std::int64_t shared = 0;  ///< voxels that have the label in both
};

/// The file whose grid the two are compared on. It is the true mask, unless that has lost a part of its header, or was
/// saved with just one of the two transforms that the prediction has from their scan.
const ScanFile& choose_reference(const ScanFile& prediction, const ScanFile& truth) {
  const VolumeGeometry& found = prediction.header.geometry;
  const VolumeGeometry& wanted = truth.header.geometry;
  // A mask that voxseg wrote has its scan's spacing, where a drawn TIFF may have a default of 72 dots per inch.
  const bool truth_says_less =
      (!has_placement(wanted) &&
       (has_placement(found) || (found.unit != LengthUnit::Unknown && read_mask_record(prediction.path)))) ||
      (wanted.unit == LengthUnit::Unknown && found.unit != LengthUnit::Unknown);
  const bool prefers_prediction = truth_says_less || !match_grid(prediction.header, truth.header);
  return prefers_prediction && match_grid(truth.header, prediction.header) ? prediction : truth;
}

/// Segmentations of 3D Slicer may be cropped. Then the grid is that of the other mask, or else a box around both.
ScanFile common_grid(const MaskFile& prediction, const MaskFile& truth) {
  const ScanFile& usual = choose_reference(prediction, truth);
  if (match_grid(prediction.header, usual.header) && match_grid(truth.header, usual.header)) return usual;
  const auto is_blank = [](const ScanFile& file) { return spatial_size(file.header.shape) == Int3(1); };
  if (!truth.segments || is_blank(prediction)) return truth;
  if (!prediction.segments || is_blank(truth)) return prediction;
  const std::optional<PartOfGrid> part = match_part(truth.header, prediction.header);
  if (!part) return prediction;
  Box both = {.end = spatial_size(prediction.header.shape)};
  for (int axis = 0; axis < 3; ++axis) {
    both.begin[axis] = std::min(both.begin[axis], part->box.begin[axis]);
    both.end[axis] = std::max(both.end[axis], part->box.end[axis]);
  }
  ScanFile around = prediction;
  around.header = part_of(prediction.header, both);
  check_volume(truth.path.string(), around.header);
  return around;
}

/// Changes each label of a mask by `change`, which is asked once for each.
template <class Change>
Tensor change_labels(const Tensor& mask, const Path& file, const Change& change) {
  const LabelMap map = map_labels(mask, file.string());
  std::vector<std::int32_t> table(map.counts.size());
  std::ranges::transform(map.counts, table.begin(), change, &LabelCount::label);
  return look_up(map.indices, table);
}

/// The model may have other numbers for its structures than the true masks have. A structure that those do not know is
/// taken out if they use its number for another.
Tensor match_names(const Tensor& mask, const Path& file, const Labelling& truth) {
  const LabelNames wanted = truth.segment_names();
  Labelling own = read_mask_record(file).value_or(MaskRecord()).labels;
  own.ignored.reset();
  std::map<std::int32_t, std::int32_t> moved;
  for (const auto& [label, name] : own.segment_names()) {
    const auto found =
        std::ranges::find(wanted, structure_key(name), [](const auto& entry) { return structure_key(entry.second); });
    if (found != wanted.end()) {
      if (found->first != label) moved[label] = found->first;
    } else if (wanted.contains(label) && label != own.background.value_or(0)) {
      log_warning_once(fmt::format(
          "the predicted {} is not scored: the true masks have no structure of that name, and their label {} is {}",
          json_text(name), label, json_text(wanted.at(label))));
      moved[label] = truth.background.value_or(0);
    }
  }
  if (moved.empty()) return mask;
  return change_labels(mask, file, [&](std::int32_t label) { return moved.contains(label) ? moved.at(label) : label; });
}

/// A score for each label but the background.
std::vector<MaskScore> score_labels(const Masks& masks, const std::array<MaskFile, 2>& files, const Affine& affine,
                                    std::int32_t background, std::optional<std::int32_t> ignored) {
  const Int3 size = spatial_size(masks[0].shape());
  const std::int32_t* found = masks[0].data<std::int32_t>();
  const std::int32_t* wanted = masks[1].data<std::int32_t>();
  std::map<std::int32_t, LabelPair> pairs;
  for (const int side : {0, 1}) {
    for (const LabelCount& count : map_labels(masks[side], files[side].path.string()).counts) {
      pairs[count.label].voxels[side] = count.voxels;
    }
    for_each_surface_voxel(masks[side].data<const std::int32_t>(), size, background,
                           [&](std::int32_t label, std::int64_t i) { pairs[label].surfaces[side].push_back(i); });
  }
  // Labels come in long runs, so the map is looked up once for each run.
  for (std::int64_t begin = 0, end = 0; begin < size.product(); begin = end) {
    std::int64_t shared = 0;
    for (; end < size.product() && wanted[end] == wanted[begin]; ++end) shared += found[end] == wanted[end] ? 1 : 0;
    pairs[wanted[begin]].shared += shared;
  }

  const double ml = voxel_volume(affine) / 1000;
  std::vector<MaskScore> scores;
  for (const auto& [label, pair] : pairs) {
    if (label == background || label == ignored) continue;
    scores.push_back({.case_name = case_name(files[0].path),
                      .label = label,
                      .dice = 2.0 * pair.shared / (pair.voxels[0] + pair.voxels[1]),
                      .predicted_ml = pair.voxels[0] * ml,
                      .true_ml = pair.voxels[1] * ml,
                      .hausdorff95_mm = surface_distance(pair.surfaces[0], pair.surfaces[1], size, affine, 95)});
  }
  return scores;
}

}  // namespace

void MaskScoring::add_scores(const Path& prediction, const Path& truth, MaskEvaluation& evaluation) const {
  const std::array<MaskFile, 2> files = {MaskFile(prediction, io), MaskFile(truth, io)};
  const ScanFile reference = common_grid(files[0], files[1]);
  const Affine affine = reference.header.geometry.affine();
  Masks masks = {files[0].read_labels_over(reference, segments[0]), files[1].read_labels_over(reference, segments[1])};
  if (!files[0].segments) masks[0] = match_names(masks[0], prediction, labelling);
  if (labelling.ignored) {
    std::int32_t* found = masks[0].data<std::int32_t>();
    for (const std::int32_t wanted : std::span(masks[1].data<const std::int32_t>(), masks[1].numel())) {
      if (wanted == labelling.ignored) *found = wanted;
      ++found;
    }
  }

  for (MaskScore& score : score_labels(masks, files, affine, labelling.background.value_or(0), labelling.ignored)) {
    const auto name = labelling.names.find(score.label);
    if (name != labelling.names.end() && name->second != default_label_name(score.label)) score.name = name->second;
    evaluation.scores.push_back(score);
  }
  for (const auto& [name, labels] : labelling.regions) {
    const auto is_inside = [&own = labels](std::int32_t label) { return own.contains(label) ? 1 : 0; };
    const Masks inside = {change_labels(masks[0], prediction, is_inside), change_labels(masks[1], truth, is_inside)};
    for (MaskScore& score : score_labels(inside, files, affine, 0, std::nullopt)) {
      score.label = 0;
      score.name = name;
      score.region = {labels.begin(), labels.end()};
      evaluation.regions.push_back(score);
    }
  }
}

}  // namespace voxgrad::segment

#include "plan/survey.hpp"

#include <algorithm>
#include <map>
#include <voxgrad/parallel.hpp>

#include "dataset/label_map.hpp"
#include "dataset/scan.hpp"
#include "fail.hpp"
#include "inference/components.hpp"
#include "limits.hpp"
#include "log.hpp"
#include "plan/normalization.hpp"
#include "plan/stopwatch.hpp"
#include "text/text.hpp"
#include "voxels/affine.hpp"

namespace voxgrad::segment {
namespace {

using Problems = std::vector<std::string>;

/// Runs `work`, and returns whether it succeeded. If it throws an Error, the message is added to the problems once.
bool attempt(Problems& problems, const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    if (std::find(problems.begin(), problems.end(), error.what()) == problems.end())
      problems.emplace_back(error.what());
    return false;
  }
}

std::vector<Structure> measure_structures(const Scan& scan, const LabelMap& map) {
  constexpr std::int64_t samples_per_structure = 4096;
  const Int3 size = spatial_size(map.indices.shape());
  const std::int16_t* index = map.indices.data<std::int16_t>();
  const std::size_t count = map.counts.size();

  // A line along an axis enters a structure wherever the voxel before has another label.
  std::vector<Int3> entries(count);
  std::vector<std::vector<std::int64_t>> sampled(count);
  std::vector<std::int64_t> to_skip(count);
  const Int3 step(size.h * size.w, size.w, 1);
  for_each_voxel(size, [&](Int3 voxel, std::int64_t i) {
    const std::int16_t own = index[i];
    for (int axis = 0; axis < 3; ++axis) {
      if (voxel[axis] == 0 || index[i - step[axis]] != own) ++entries[own][axis];
    }
    if (to_skip[own]-- > 0) return;
    sampled[own].push_back(i);
    to_skip[own] = map.counts[own].voxels / samples_per_structure;
  });

  std::vector<Structure> structures(count);
  for (std::size_t k = 0; k < count; ++k) {
    Structure& structure = structures[k];
    structure = {.label = map.counts[k].label, .voxels = map.counts[k].voxels};
    structure.cubic_mm = structure.voxels * voxel_volume(scan.geometry.affine());
    for (int axis = 0; axis < 3; ++axis) {
      structure.thickness[axis] = scan.spacing[axis] * structure.voxels / entries[k][axis];
    }
    for (const std::int64_t i : sampled[k]) {
      const Int3 voxel = voxel_at(i, size);
      for (int axis = 0; axis < 3; ++axis)
        structure.centre[axis] += (voxel[axis] + 0.5) / (size[axis] * std::ssize(sampled[k]));
    }
    for (std::int64_t c = 0; c < scan.data.size(0); ++c) {
      const float* channel = scan.data.data<float>() + c * size.product();
      std::vector<float> values;
      for (const std::int64_t i : sampled[k]) values.push_back(channel[i]);
      structure.ranges.push_back(usual_range(values));
    }
  }

  const std::int64_t commonest = std::ranges::max_element(structures, {}, &Structure::voxels) - structures.begin();
  const auto is_wanted = [&](std::int16_t k) { return k != commonest; };
  for_each_component(index, size, 3, is_wanted, [&](std::int16_t k, std::span<const std::int32_t> piece) {
    structures[k].largest_piece = std::max<std::int64_t>(structures[k].largest_piece, std::ssize(piece));
  });
  return structures;
}

/// A summary without ranges stands for a case that could not be read.
CaseSummary summarize(const CaseFiles& item, const VolumeIO& io, const SegmentLabels& segments, Problems& problems) {
  const Stopwatch stopwatch;
  Scan scan;
  LabelMap map;
  const bool has_scan = attempt(problems, [&] { scan = read_scan(item.images, standard_axes, io); });
  // Masks are checked even where the image is broken, so that one run lists everything.
  const bool has_labels = attempt(problems, [&] {
    const Path& reference = has_scan ? item.images.front() : item.labels;
    map = map_labels(read_labels(item.labels, reference, standard_axes, io, segments), item.labels.string());
  });
  if (!has_scan || !has_labels) return {};
  for (const std::string& warning : scan.warnings) log_warning(warning);

  CaseSummary summary = {
      .size = spatial_size(scan.data.shape()), .spacing = scan.spacing, .fingerprint = scan.fingerprint};
  for (std::int64_t c = 0, voxels = summary.size.product(); c < scan.data.size(0); ++c) {
    std::vector<float> sample = sample_of(std::span(scan.data.data<const float>() + c * voxels, voxels));
    summary.ranges.push_back(usual_range(sample));
    summary.tissues.push_back(tissue_range(sample));
  }
  summary.structures = measure_structures(scan, map);
  summary.seconds = stopwatch.seconds();
  return summary;
}

/// How many cases can be read at once in a gigabyte, which any machine has. Reading takes about 16 bytes a value.
int count_workers(const DatasetFolder& dataset, const VolumeIO& io) {
  std::int64_t largest = 1;
  Problems found_again_later;
  for (const CaseFiles& item : dataset.cases) {
    attempt(found_again_later, [&] {
      const Shape shape = ScanFile(item.images.front(), io).header.shape;
      largest = std::max<std::int64_t>(largest, std::ssize(item.images) * shape[0] * spatial_size(shape).product());
    });
  }
  return std::clamp<std::int64_t>((std::int64_t{1} << 30) / (16 * largest), 1, get_num_threads());
}

void check_channels(const DatasetFolder& dataset, const Survey& survey, Problems& problems) {
  std::map<std::size_t, std::int64_t> cases_with;
  for (const CaseSummary& summary : survey.cases) {
    if (!summary.ranges.empty()) ++cases_with[summary.ranges.size()];
  }
  if (cases_with.empty()) return;
  const auto commonest = std::ranges::max_element(cases_with, {}, [](const auto& entry) { return entry.second; });
  const bool is_named = !dataset.json.channel_names.empty();
  const std::size_t expected = is_named ? dataset.json.channel_names.size() : commonest->first;
  for (std::size_t i = 0; i < survey.cases.size(); ++i) {
    const std::size_t channels = survey.cases[i].ranges.size();
    if (channels == 0 || channels == expected) continue;
    problems.push_back(fmt::format("{}: this case has {} channels, but {} {}", dataset.cases[i].images[0].string(),
                                   channels, is_named ? "dataset.json names" : "most have", expected));
  }
}

struct LabelUse {
  std::int64_t voxels = 0;
  std::vector<std::size_t> cases = {};
};

/// An unnamed label in a few masks is a slip of the brush. In most of them, it is dataset.json that is out of date.
void check_named(const DatasetFolder& dataset, const std::map<std::int32_t, LabelUse>& uses, Problems& problems) {
  const LabelNames& names = dataset.json.labels.names;
  for (const auto& [label, use] : uses) {
    if (names.empty() || label == 0 || names.contains(label) || label == dataset.json.labels.ignored) continue;
    if (2 * use.cases.size() > dataset.cases.size()) {
      log_warning(fmt::format("dataset.json does not name label {}, which most masks hold; it is trained too", label));
      continue;
    }
    for (const std::size_t i : use.cases) {
      problems.push_back(fmt::format("{}: holds label {}, which dataset.json does not name; name it or ignore it",
                                     dataset.cases[i].labels.string(), label));
    }
  }
}

}  // namespace

Survey survey_dataset(const DatasetFolder& dataset, const VolumeIO& io, std::optional<std::int32_t> ignore_label,
                      const std::function<void()>& before_case) {
  Survey survey = {.cases = std::vector<CaseSummary>(dataset.cases.size()),
                   .ignore_label = ignore_label,
                   .workers = count_workers(dataset, io)};
  std::vector<Problems> case_problems(dataset.cases.size());
  parallel_for(std::ssize(dataset.cases), survey.workers, [&](std::int64_t i, int /*worker*/) {
    before_case();
    survey.cases[i] = summarize(dataset.cases[i], io, dataset.segments, case_problems[i]);
  });

  Problems problems = dataset.problems;
  std::map<std::int32_t, LabelUse> uses;
  for (std::size_t i = 0; i < survey.cases.size(); ++i) {
    problems.insert(problems.end(), case_problems[i].begin(), case_problems[i].end());
    for (const Structure& structure : survey.cases[i].structures) {
      uses[structure.label].voxels += structure.voxels;
      uses[structure.label].cases.push_back(i);
    }
  }
  survey.partly_labeled = ignore_label && uses.erase(*ignore_label) > 0;
  check_channels(dataset, survey, problems);
  check_named(dataset, uses, problems);
  throw_problems(dataset.folder, problems);
  if (uses.size() < 2 || std::ssize(uses) > max_classes) {
    fail("{}: expected from 2 to {} different labels in its masks, background included, but they hold {}",
         dataset.folder.string(), max_classes, uses.size());
  }

  for (const auto& [label, use] : uses) survey.voxels[label] = use.voxels;
  return survey;
}

}  // namespace voxgrad::segment

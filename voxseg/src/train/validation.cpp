#include "train/validation.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <voxgrad/metrics.hpp>
#include <voxgrad/rearrange.hpp>

#include "fail.hpp"
#include "log.hpp"
#include "predict/inputs.hpp"
#include "text/text.hpp"
#include "voxels/statistics.hpp"

namespace voxgrad::segment {
namespace {

/// Along each axis, the slice that shows the most of the true structures or, if there are none, of the predicted.
Int3 fullest_slices(const Tensor& truth, const Tensor& prediction) {
  const Int3 size = spatial_size(truth.shape());
  std::array<std::vector<double>, 3> amounts;
  for (int axis = 0; axis < 3; ++axis) amounts[axis].resize(size[axis]);
  const std::int16_t* wanted = truth.data<std::int16_t>();
  const std::int16_t* found = prediction.data<std::int16_t>();
  for_each_voxel(size, [&](Int3 voxel, std::int64_t i) {
    if (wanted[i] <= 0 && found[i] == 0) return;
    for (int axis = 0; axis < 3; ++axis) amounts[axis][voxel[axis]] += wanted[i] > 0 ? 1 : 1e-6;
  });
  Int3 slices;
  for (int axis = 0; axis < 3; ++axis) slices[axis] = std::ranges::max_element(amounts[axis]) - amounts[axis].begin();
  return slices;
}

/// A row of truth over a row of prediction, in three planes. The head or the front is up, and the patient's right is
/// on the left, as radiologists look at scans.
std::vector<std::vector<Panel>> draw_panels(const Scan& scan, const Tensor& truth, const Tensor& prediction,
                                            const std::string& axes) {
  struct Plane {
    const char* name;
    char across, up, left;
  };
  const Int3 slices = fullest_slices(truth, prediction);
  std::vector<std::vector<Panel>> rows(2);
  for (const Plane& plane : {Plane{"axial", 'S', 'A', 'R'}, {"coronal", 'A', 'S', 'R'}, {"sagittal", 'R', 'S', 'A'}}) {
    const auto axis = [&](char direction) { return axis_towards(axes, direction); };
    const auto cut = [&](const Tensor& volume) {
      const Tensor turned = volume.permute({axis(plane.across), axis(plane.up), axis(plane.left)});
      return flip(turned.select(0, slices[axis(plane.across)]), {0, 1}).contiguous();
    };
    for (int row = 0; row < 2; ++row) {
      Tensor classes = cut(row == 0 ? truth : prediction);
      std::ranges::replace(std::span(classes.data<std::int16_t>(), classes.numel()), ignored_class, 0);
      rows[row].push_back({.image = cut(scan.data.select(0, 0)),
                           .labels = classes,
                           .caption = fmt::format("{}, {}", row == 0 ? "truth" : "prediction", plane.name),
                           .aspect = scan.spacing[axis(plane.up)] / scan.spacing[axis(plane.left)]});
    }
  }
  return rows;
}

double region_dice(const Tensor& prediction, const Tensor& truth, const Plan& plan,
                   const std::set<std::int32_t>& region) {
  std::vector<std::uint8_t> is_inside(plan.classes.size());
  std::ranges::transform(plan.classes, is_inside.begin(),
                         [&](const PlanClass& item) { return region.contains(item.label); });
  const std::int16_t* found = prediction.data<std::int16_t>();
  double shared = 0;
  double sizes = 0;
  for (const std::int16_t wanted : std::span(truth.data<std::int16_t>(), truth.numel())) {
    const bool is_found = is_inside[*found++] != 0;
    if (wanted == ignored_class) continue;
    shared += is_found ? is_inside[wanted] : 0;
    sizes += is_inside[wanted] + (is_found ? 1 : 0);
  }
  return sizes > 0 ? 2 * shared / sizes : NAN;
}

/// A mask that someone has corrected since an earlier scoring is kept. The record has no volumes, so its recipe is not
/// that of `predict`.
Path save_held_out(const Model& model, const CaseFiles& item, const Scan& scan, const Tensor& classes,
                   const Path& folder, const VolumeIO& io) {
  std::string name = item.name + mask_extension(item.images[0]);
  std::ranges::replace(name, '/', '_');
  Path file = folder / name;
  const Tensor labels =
      AxisOrder(scan.geometry, model.plan.axes).undo(labels_of(classes, model.plan.classes).unsqueeze(0));
  try {
    MaskFolder(folder, /*overwrite=*/false)
        .save(file, {.origin = origin_of(scan, "held out " + model.fingerprint()), .labels = model.labelling}, [&] {
          write_predicted(file, {labels, scan.geometry}, model.labelling, io);
        });
  } catch (const Error& error) {
    log_warning(error.what());
  }
  return file;
}

}  // namespace

void Validation::add(Model& model, const CaseFiles& item, const CaseReader& reader, const Path& masks,
                     const std::function<void()>& may_stop) {
  may_stop();
  Scan scan = read_scan(item.images, model.plan.axes, reader.io);
  const ClassMap map = classify(std::array{&model}, scan, item.images[0].string(),
                                {.on_progress = [&](double /*done*/) { may_stop(); }});
  const Tensor prediction = keep_largest_pieces(map.classes, model.plan.classes);
  const Tensor truth = reader.read_classes(item);
  CaseScore score = {
      .name = item.name,
      .dice = dice_scores(prediction, truth, std::ssize(model.plan.classes), {.ignore_index = ignored_class})};
  score.dice.erase(score.dice.begin());
  for (const auto& [name, labels] : model.labelling.regions) {
    score.region_dice.push_back(region_dice(prediction, truth, model.plan, labels));
  }
  score.mean = nan_mean(score.dice);
  score.mask = save_held_out(model, item, scan, prediction, masks, reader.io);
  cases.push_back(score);

  if (std::isnan(score.mean)) return;
  const bool is_best = !best || score.mean > best->score.mean;
  const bool is_worst = !worst || score.mean <= worst->score.mean;
  if (!is_best && !is_worst) return;
  const Example example = {.score = score, .panels = draw_panels(scan, truth, prediction, model.plan.axes)};
  if (is_best) best = example;
  if (is_worst) worst = example;
}

void Validation::include(const Validation& other, std::size_t fold) {
  for (const CaseScore& score : other.cases) cases.emplace_back(score).fold = fold;
  if (other.best && (!best || other.best->score.mean > best->score.mean)) best = other.best;
  if (other.worst && (!worst || other.worst->score.mean <= worst->score.mean)) worst = other.worst;
}

std::vector<ClassDice> Validation::class_means(const Plan& plan) const {
  std::vector<ClassDice> means;
  for (std::size_t c = 1; c < plan.classes.size(); ++c) {
    std::vector<double> scores(cases.size());
    std::transform(cases.begin(), cases.end(), scores.begin(),
                   [&](const CaseScore& score) { return score.dice[c - 1]; });
    means.push_back({.label = plan.classes[c].label, .name = plan.classes[c].name, .dice = nan_mean(scores)});
  }
  return means;
}

double Validation::mean_dice(const Plan& plan) const {
  std::vector<double> means;
  for (const ClassDice& mean : class_means(plan)) means.push_back(mean.dice);
  return nan_mean(means);
}

std::vector<RegionDice> Validation::region_means(const Labelling& labelling) const {
  std::vector<RegionDice> means;
  for (const auto& [name, labels] : labelling.regions) {
    std::vector<double> scores(cases.size());
    std::ranges::transform(cases, scores.begin(),
                           [&](const CaseScore& score) { return score.region_dice.at(means.size()); });
    means.push_back({name, nan_mean(scores)});
  }
  return means;
}

std::string Validation::to_csv(const Plan& plan, const Labelling& labelling, bool with_folds) const {
  std::string csv = with_folds ? "case,label,name,dice,fold\n" : "case,label,name,dice\n";
  for (const CaseScore& score : cases) {
    const auto add_row = [&](const auto& label, const std::string& name, double dice) {
      csv += fmt::format("{},{},{},{}{}\n", csv_text(score.name), label, csv_text(name), fixed(dice, 6),
                         with_folds ? fmt::format(",{}", score.fold) : "");
    };
    for (std::size_t c = 1; c < plan.classes.size(); ++c)
      add_row(plan.classes[c].label, plan.classes[c].name, score.dice[c - 1]);
    auto dice = score.region_dice.begin();
    for (const auto& [name, labels] : labelling.regions)
      add_row(fmt::format("{}", fmt::join(labels, "+")), name, *dice++);
  }
  return csv;
}

}  // namespace voxgrad::segment

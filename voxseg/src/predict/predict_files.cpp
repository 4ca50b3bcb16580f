#include "predict/predict_files.hpp"

#include <optional>
#include <set>
#include <voxgrad/nifti.hpp>

#include "fail.hpp"
#include "log.hpp"
#include "predict/doubt.hpp"
#include "predict/mask_folder.hpp"

namespace voxgrad::segment {
namespace {

/// Predicts scans into one folder.
class FolderPrediction {
 public:
  FolderPrediction(const Ensemble& ensemble, const SegmenterOptions& segmenter, const Path& folder,
                   const PredictFilesOptions& options)
      : ensemble_(ensemble), segmenter_(segmenter), masks_(folder, options.overwrite) {
    if (options.doubt_table) table_.emplace(masks_, ensemble.classes());
    if (options.probabilities) maps_.emplace(folder / probabilities_folder, options.overwrite);
  }

  /// Nothing if the file is a channel of a scan that has been done.
  std::optional<PredictedFile> add(const Path& file, const InputFinder& inputs) {
    if (done_.contains(identity(file))) return std::nullopt;
    PredictedFile result = {.image = file};
    try {
      if (is_mask(file, segmenter_.io)) fail("{}: is a mask, and not a scan", file.string());
      const Input input = inputs.find(file);
      for (const Path& channel : input.files) done_.insert(identity(channel));
      result = predict(file, input);
      if (table_) table_->add(result);
    } catch (const std::exception& error) {
      const std::string cause = error.what();
      result.problem = cause.find(file.filename().string()) == std::string::npos ? file.string() + ": " + cause : cause;
    }
    if (table_) table_->save_if_due();
    return result;
  }

  void finish() {
    if (table_) table_->save();
  }

 private:
  static Path identity(const Path& file) { return std::filesystem::absolute(file).lexically_normal(); }

  PredictedFile predict(const Path& file, const Input& input) {
    PredictedFile result = {.image = file, .mask = masks_.claim(input.stem + mask_extension(file), file)};
    if (maps_) result.probabilities = maps_->claim(input.stem + ".nii.gz", file);
    Scan scan = read_scan(input.files, ensemble_.plan().axes, segmenter_.io);
    if (ensemble_.takes_for_mask(scan)) fail("{}: is a mask, and not a scan: every voxel is a label", file.string());
    MaskRecord record = {.origin = origin_of(scan, ensemble_.fingerprint()), .labels = ensemble_.labelling()};
    const bool needs_mask = masks_.needs_writing(result.mask, record.origin);
    const bool needs_map = maps_ && maps_->needs_writing(result.probabilities, record.origin);
    result.skipped = !needs_mask && !needs_map;
    if (result.skipped) {
      record = read_mask_record(result.mask).value_or(record);
    } else {
      const Prediction found =
          ensemble_.predict(std::move(scan), input.files[0], needs_map, segmenter_.on_task_progress);
      record.structures = found.structures;
      record.doubt = found.doubt;
      const Volume& map = found.probabilities;
      if (needs_map)
        maps_->save(result.probabilities, record, [&] { write_nifti(result.probabilities, map.data, map.geometry); });
      if (needs_mask)
        masks_.save(result.mask, record,
                    [&] { write_predicted(result.mask, found.mask, record.labels, segmenter_.io); });
    }
    result.structures = record.structures;
    result.doubt = record.doubt;
    return result;
  }

  const Ensemble& ensemble_;
  const SegmenterOptions& segmenter_;
  MaskFolder masks_;
  std::optional<MaskFolder> maps_;
  std::optional<DoubtTable> table_;
  std::set<Path> done_;
};

}  // namespace

std::vector<PredictedFile> predict_files(const Ensemble& ensemble, const SegmenterOptions& segmenter,
                                         const std::vector<Path>& places, const Path& folder,
                                         const std::function<void(const PredictedFile&)>& on_file,
                                         const PredictFilesOptions& options) {
  const Path maps = folder / probabilities_folder;
  std::vector<FolderListing> listings;
  std::vector<Path> scans;
  for (const Path& place : places) {
    listings.push_back(list_scans(place, [&](const Path& file) { return is_mask(file, segmenter.io); }));
    scans.insert(scans.end(), listings.back().scans.begin(), listings.back().scans.end());
  }
  check_may_hold_masks(folder, scans);
  if (options.probabilities) check_may_hold_masks(maps, scans);
  if (!options.probabilities && std::filesystem::is_directory(maps)) {
    log_warning(maps.string() + ": is from an earlier call, and may not match the new masks");
  }

  FolderPrediction prediction(ensemble, segmenter, folder, options);
  std::vector<PredictedFile> results;
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (const auto warning = listings[i].without(folder).warning()) log_warning(*warning);
    const InputFinder inputs(places[i], std::ssize(ensemble.plan().channels), segmenter.io);
    for (const Path& file : listings[i].scans) {
      const std::optional<PredictedFile> result = prediction.add(file, inputs);
      if (result) results.push_back(*result);
      if (result && on_file) on_file(*result);
    }
  }
  prediction.finish();
  return results;
}

}  // namespace voxgrad::segment

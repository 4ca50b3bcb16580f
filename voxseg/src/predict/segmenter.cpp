#include <optional>
#include <set>
#include <voxgrad/nifti.hpp>
#include <voxgrad/segmenter.hpp>

#include "checks.hpp"
#include "log.hpp"
#include "predict/doubt.hpp"
#include "predict/ensemble.hpp"
#include "predict/inputs.hpp"

namespace voxgrad {
namespace {

using namespace segment;

Prediction predict_input(const Ensemble& ensemble, const Input& input, const SegmenterOptions& options,
                         bool with_probabilities) {
  Prediction prediction = ensemble.predict(read_scan(input.files, ensemble.plan().axes, options.io), input.files[0],
                                           with_probabilities, options.on_task_progress);
  prediction.mask.geometry.time_step = 0;
  return prediction;
}

Prediction predict_file(const Ensemble& ensemble, const Path& image, const SegmenterOptions& options,
                        bool with_probabilities) {
  const InputFinder inputs(image, std::ssize(ensemble.plan().channels), options.io);
  return predict_input(ensemble, inputs.find(image), options, with_probabilities);
}

Prediction predict_image(const Ensemble& ensemble, const Volume& image, const SegmenterOptions& options,
                         bool with_probabilities) {
  const std::string op = with_probabilities ? "Segmenter::predict_with_probabilities" : "Segmenter::predict";
  const Tensor& x = image.data;
  check_defined(op, "image", x);
  if (x.dim() != 3 && x.dim() != 4) {
    fail("{}: expected an image of shape (C, D, H, W) or (D, H, W), but got {}", op, to_string(x.shape()));
  }
  const Volume volume = {.data = x.dim() == 3 ? x.detach().unsqueeze(0) : x.detach(), .geometry = image.geometry};
  check_volume(op, {volume.data.shape(), volume.geometry});
  return ensemble.predict(copy_scan(volume, ensemble.plan().axes, op), op, with_probabilities,
                          options.on_task_progress);
}

}  // namespace

Segmenter::Segmenter(SegmenterOptions options, const std::vector<std::filesystem::path>& runs)
    : ensemble_(std::make_shared<Ensemble>(runs, options.mirror)), options_(std::move(options)) {}

Segmenter::Segmenter(const std::filesystem::path& run, SegmenterOptions options)
    : Segmenter(std::move(options), std::vector{run}) {}

Segmenter Segmenter::ensemble(const std::vector<std::filesystem::path>& runs, SegmenterOptions options) {
  return {std::move(options), runs};
}

Volume Segmenter::predict(const std::filesystem::path& image) const {
  return predict_file(*ensemble_, image, options_, /*with_probabilities=*/false).mask;
}

Volume Segmenter::predict(const Tensor& image, const VolumeGeometry& geometry) const {
  return predict_image(*ensemble_, {image, geometry}, options_, /*with_probabilities=*/false).mask;
}

Prediction Segmenter::predict_with_probabilities(const std::filesystem::path& image) const {
  return predict_file(*ensemble_, image, options_, /*with_probabilities=*/true);
}

Prediction Segmenter::predict_with_probabilities(const Tensor& image, const VolumeGeometry& geometry) const {
  return predict_image(*ensemble_, {image, geometry}, options_, /*with_probabilities=*/true);
}

std::vector<PredictedFile> Segmenter::predict_files(const std::filesystem::path& images,
                                                    const std::filesystem::path& folder,
                                                    const std::function<void(const PredictedFile&)>& on_file,
                                                    const PredictFilesOptions& options) const {
  const FolderListing listing = list_scans(images);
  MaskFolder masks(folder, images, listing.scans);
  std::optional<DoubtTable> table;
  if (options.doubt_table) table.emplace(folder, ensemble_->classes());
  std::optional<MaskFolder> maps;
  if (options.probabilities) maps.emplace(folder / probabilities_folder, images, listing.scans);
  if (!maps && std::filesystem::is_directory(folder / probabilities_folder)) {
    log_warning((folder / probabilities_folder).string() +
                ": is from an earlier call, and may not match the new masks");
  }
  if (const auto warning = listing.without(folder).warning()) log_warning(*warning);

  const InputFinder inputs(images, std::ssize(ensemble_->plan().channels), options_.io);
  std::vector<PredictedFile> results;
  std::set<Path> done;
  for (const Path& file : listing.scans) {
    if (done.contains(file.filename())) continue;
    PredictedFile result = {.image = file};
    try {
      const Input input = inputs.find(file);
      for (const Path& channel : input.files) done.insert(channel.filename());
      const Path mask = masks.claim(input, mask_extension(input));
      const Path map = maps ? maps->claim(input, ".nii.gz") : Path();
      const Prediction found = predict_input(*ensemble_, input, options_, options.probabilities);
      if (maps) write_nifti(map, found.probabilities.data, found.probabilities.geometry);
      write_scan(mask, found.mask, options_.io);
      result = {
          .image = file, .mask = mask, .probabilities = map, .structures = found.structures, .doubt = found.doubt};
      if (table) table->add(result);
    } catch (const std::exception& error) {
      const std::string cause = error.what();
      result.problem = cause.find(file.filename().string()) == std::string::npos ? file.string() + ": " + cause : cause;
    }
    if (table) table->save_if_due();
    results.push_back(result);
    if (on_file) on_file(result);
  }
  if (table) table->save();
  return results;
}

std::vector<std::string> Segmenter::channel_names() const {
  std::vector<std::string> names;
  for (const PlanChannel& channel : ensemble_->plan().channels) names.push_back(channel.name);
  return names;
}

std::map<std::int32_t, std::string> Segmenter::label_names() const {
  std::map<std::int32_t, std::string> names;
  for (const PlanClass& item : ensemble_->classes()) names[item.label] = item.name;
  return names;
}

std::vector<std::int32_t> Segmenter::class_labels() const { return ensemble_->plan().labels(); }

}  // namespace voxgrad

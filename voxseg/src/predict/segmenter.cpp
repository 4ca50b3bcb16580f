#include <voxgrad/segmenter.hpp>

#include "checks.hpp"
#include "predict/predict_files.hpp"

namespace voxgrad {
namespace {

using namespace segment;

Prediction predict_file(const Ensemble& ensemble, const Path& image, const SegmenterOptions& options,
                        bool with_probabilities) {
  if (is_mask(image, options.io)) fail("{}: is a mask, and not a scan", image.string());
  const Input input = InputFinder(image, std::ssize(ensemble.plan().channels), options.io).find(image);
  Prediction prediction = ensemble.predict(read_scan(input.files, ensemble.plan().axes, options.io), input.files[0],
                                           with_probabilities, options.on_task_progress);
  prediction.mask.geometry.time_step = 0;
  return prediction;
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
  return predict_files(std::vector{images}, folder, on_file, options);
}

std::vector<PredictedFile> Segmenter::predict_files(const std::vector<std::filesystem::path>& images,
                                                    const std::filesystem::path& folder,
                                                    const std::function<void(const PredictedFile&)>& on_file,
                                                    const PredictFilesOptions& options) const {
  return segment::predict_files(*ensemble_, options_, images, folder, on_file, options);
}

std::vector<std::string> Segmenter::channel_names() const {
  std::vector<std::string> names;
  for (const PlanChannel& channel : ensemble_->plan().channels) names.push_back(channel.name);
  return names;
}

std::map<std::int32_t, std::string> Segmenter::label_names() const { return ensemble_->labelling().names; }

std::vector<std::int32_t> Segmenter::class_labels() const { return ensemble_->plan().labels(); }

}  // namespace voxgrad

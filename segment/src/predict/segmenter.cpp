#include <set>
#include <voxgrad/safetensors.hpp>
#include <voxgrad/segmenter.hpp>

#include "checks.hpp"
#include "log.hpp"
#include "plan/normalization.hpp"
#include "plan/run_folder.hpp"
#include "predict/inputs.hpp"
#include "predict/model.hpp"

namespace voxgrad {
namespace {

using namespace segment;

CaseSummary summarize(const Scan& scan) {
  CaseSummary summary = {.size = spatial_size(scan.data.shape()), .spacing = scan.spacing};
  for (std::int64_t c = 0, voxels = summary.size.product(); c < scan.data.size(0); ++c) {
    std::vector<float> sample = sample_of(std::span(scan.data.data<float>() + c * voxels, voxels));
    summary.ranges.push_back(usual_range(sample));
  }
  return summary;
}

Volume predict_scan(Model& model, Scan scan, const Path& source, const TaskProgress& on_progress) {
  const std::string name = source.string();
  const auto report = [&](double fraction) {
    if (on_progress) on_progress(source.filename().string(), fraction);
  };
  for (const std::string& warning : scan.warnings) log_warning(warning);
  warn_if_unlike(summarize(scan), name, model.training_scans, model.plan);
  const Tensor classes = model.classify(scan, name, report);
  scan.data = {};
  const Tensor labels = model.labels_of(classes).unsqueeze(0);
  report(1);
  return {.data = AxisOrder(scan.geometry, model.plan.axes).undo(labels), .geometry = scan.geometry};
}

Volume predict_input(Model& model, const Input& input, const SegmenterOptions& options) {
  Volume mask = predict_scan(model, read_scan(input.files, model.plan.axes, options.io), input.files[0],
                             options.on_task_progress);
  mask.geometry.time_step = 0;
  return mask;
}

}  // namespace

Segmenter::Segmenter(const std::filesystem::path& run, SegmenterOptions options) : options_(std::move(options)) {
  const RunFolder folder(run);
  folder.check_is_run();
  if (!std::filesystem::exists(folder.weights)) fail("{}: has no weights yet; resume its training", run.string());
  model_ = std::make_shared<Model>(read_plan(folder.plan), 0);
  model_->training_scans = folder.read_training_scans(model_->plan);
  const StateDict weights = load_safetensors(folder.weights);
  try {
    model_->net.load_state_dict(weights);
  } catch (const Error& error) {
    fail("{}: does not fit {}: {}", folder.weights.string(), folder.plan.string(), error.what());
  }
}

Volume Segmenter::predict(const std::filesystem::path& image) const {
  return predict_input(*model_, InputFinder(image, std::ssize(model_->plan.channels), options_.io).find(image),
                       options_);
}

Volume Segmenter::predict(const Tensor& image, const VolumeGeometry& geometry) const {
  const std::string op = "Segmenter::predict";
  check_defined(op, "image", image);
  if (image.dim() != 3 && image.dim() != 4) {
    fail("{}: expected an image of shape (C, D, H, W) or (D, H, W), but got {}", op, to_string(image.shape()));
  }
  const Volume volume = {.data = image.dim() == 3 ? image.detach().unsqueeze(0) : image.detach(), .geometry = geometry};
  check_volume(op, {volume.data.shape(), geometry});
  return predict_scan(*model_, copy_scan(volume, model_->plan.axes, op), op, options_.on_task_progress);
}

std::vector<PredictedFile> Segmenter::predict_files(const std::filesystem::path& images,
                                                    const std::filesystem::path& folder,
                                                    const std::function<void(const PredictedFile&)>& on_file) const {
  const FolderListing listing = list_scans(images);
  MaskFolder masks(folder, images, listing.scans);
  FolderListing skipped = {.others = listing.others};
  std::erase_if(skipped.others, [&](const Path& other) {
    std::error_code missing;
    return std::filesystem::equivalent(other, folder, missing);
  });
  if (const auto warning = skipped.warning()) log_warning(*warning);

  const InputFinder inputs(images, std::ssize(model_->plan.channels), options_.io);
  std::vector<PredictedFile> results;
  std::set<Path> done;
  for (const Path& file : listing.scans) {
    if (done.contains(file.filename())) continue;
    PredictedFile& result = results.emplace_back(PredictedFile{.image = file});
    try {
      const Input input = inputs.find(file);
      for (const Path& channel : input.files) done.insert(channel.filename());
      const Path path = masks.claim(input);
      write_scan(path, predict_input(*model_, input, options_), options_.io);
      result.mask = path;
    } catch (const std::exception& error) {
      const std::string cause = error.what();
      result.problem = cause.find(file.filename().string()) == std::string::npos ? file.string() + ": " + cause : cause;
    }
    if (on_file) on_file(result);
  }
  return results;
}

std::vector<std::string> Segmenter::channel_names() const {
  std::vector<std::string> names;
  for (const PlanChannel& channel : model_->plan.channels) names.push_back(channel.name);
  return names;
}

std::map<std::int32_t, std::string> Segmenter::label_names() const {
  std::map<std::int32_t, std::string> names;
  for (const PlanClass& item : model_->plan.classes) names[item.label] = item.name;
  return names;
}

}  // namespace voxgrad

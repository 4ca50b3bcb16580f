#include <set>
#include <voxgrad/safetensors.hpp>
#include <voxgrad/segmenter.hpp>

#include "checks.hpp"
#include "plan/run_folder.hpp"
#include "predict/model.hpp"

namespace voxgrad {
namespace {

using namespace segment;

/// The files of one scan, and the stem of its mask.
struct Input {
  std::vector<Path> files;
  std::string stem;
};

/// The file beside `file` that holds this channel of the scan `name`, with any extension; empty if there is none.
Path find_channel(const Path& file, const std::string& name, std::size_t channel) {
  for (const std::string& extension : {scan_extension(file), std::string(".nii.gz"), std::string(".nii")}) {
    Path sibling = file.parent_path() / fmt::format("{}_{:04}{}", name, channel, extension);
    if (std::filesystem::exists(sibling)) return sibling;
  }
  return {};
}

/// scan_0001.nii may be the second channel of "scan", or the second of many scans. Its header tells which.
Input gather(const Path& file, std::int64_t channels) {
  const std::optional<ChannelName> part = split_channel(scan_stem(file));
  if (!part) return {{file}, scan_stem(file)};
  if (const std::int64_t own = ScanFile(file).header.shape[0]; own > 1 || channels == 1) {
    const bool is_alone = part->channel == 0 && find_channel(file, part->name, 1).empty();
    return {{file}, is_alone ? part->name : scan_stem(file)};
  }
  Input input = {.files = {}, .stem = part->name};
  for (std::int64_t channel = 0; channel < std::max<std::int64_t>(channels, part->channel + 1); ++channel) {
    input.files.push_back(find_channel(file, part->name, channel));
    if (input.files.back().empty()) {
      fail("{}: the model takes {} channels, but there is no {}_{:04} beside it", file.string(), channels, part->name,
           channel);
    }
  }
  return input;
}

Volume predict_scan(Model& model, Scan scan, const std::vector<Path>& sources) {
  warn_of_replaced(scan, sources);
  const Tensor classes = model.classify(scan, sources[0].string());
  scan.data = {};
  const Tensor labels = model.labels_of(classes).unsqueeze(0);
  return {.data = Orientation(scan.geometry, model.plan.axes).undo(labels), .geometry = scan.geometry};
}

Volume predict_input(Model& model, const Input& input) {
  Volume mask = predict_scan(model, read_scan(input.files, model.plan.axes), input.files);
  mask.geometry.time_step = 0;
  return mask;
}

}  // namespace

Segmenter::Segmenter(const std::filesystem::path& run) {
  const RunFolder folder(run);
  folder.check_is_run();
  if (!std::filesystem::exists(folder.weights)) fail("{}: has no weights yet; resume its training", run.string());
  model_ = std::make_shared<Model>(read_plan(folder.plan), 0);
  const StateDict weights = load_safetensors(folder.weights);
  try {
    model_->net.load_state_dict(weights);
  } catch (const Error& error) {
    fail("{}: does not fit {}: {}", folder.weights.string(), folder.plan.string(), error.what());
  }
}

Volume Segmenter::predict(const std::filesystem::path& image) const {
  return predict_input(*model_, gather(image, std::ssize(model_->plan.channels)));
}

Volume Segmenter::predict(const Tensor& image, const VolumeGeometry& geometry) const {
  const std::string op = "Segmenter::predict";
  check_defined(op, "image", image);
  if (image.dim() != 3 && image.dim() != 4) {
    fail("{}: expected an image of shape (C, D, H, W) or (D, H, W), but got {}", op, to_string(image.shape()));
  }
  const Volume volume = {.data = image.dim() == 3 ? image.detach().unsqueeze(0) : image.detach(), .geometry = geometry};
  check_volume(op, volume.data.shape(), geometry);
  return predict_scan(*model_, copy_scan(volume, model_->plan.axes), {op});
}

std::vector<PredictedFile> Segmenter::predict_files(const std::filesystem::path& images,
                                                    const std::filesystem::path& folder,
                                                    const std::function<void(const PredictedFile&)>& on_file) const {
  if (!std::filesystem::exists(images)) fail("{}: there is no such file or folder", images.string());
  const std::vector<Path> files = std::filesystem::is_directory(images) ? list_scans(images) : std::vector{images};
  if (files.empty()) fail("{}: holds no scans; expected NIfTI files (.nii or .nii.gz)", images.string());
  // A scan may be a link to a file elsewhere, and a mask of its name must land on neither.
  std::error_code missing;
  for (const Path& file : files) {
    for (const Path& place : {std::filesystem::absolute(file), std::filesystem::canonical(file, missing)}) {
      if (std::filesystem::equivalent(place.parent_path(), folder, missing)) {
        fail("{}: holds the scans, which their masks would replace; choose another folder", folder.string());
      }
    }
  }
  make_folder(folder);

  std::vector<PredictedFile> results;
  std::set<Path> done;
  std::set<Path> masks;
  for (const Path& file : files) {
    if (done.contains(file)) continue;
    PredictedFile& result = results.emplace_back(PredictedFile{.image = file});
    try {
      const Input input = gather(file, std::ssize(model_->plan.channels));
      done.insert(input.files.begin(), input.files.end());
      const Path path = folder / (input.stem + scan_extension(input.files[0]));
      if (!masks.insert(path).second) fail("{}: another scan's mask is already {}", file.string(), path.string());
      if (std::filesystem::equivalent(path, file, missing))
        fail("{}: is the same file as {}", file.string(), path.string());
      const Volume mask = predict_input(*model_, input);
      write_nifti(path, mask.data, mask.geometry);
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

#include <nlohmann/json.hpp>
#include <voxgrad/nifti.hpp>
#include <voxgrad/phantoms.hpp>

#include "atomic_file.hpp"
#include "fail.hpp"
#include "limits.hpp"
#include "text/json.hpp"

namespace voxgrad {

void write_phantom_dataset(const std::filesystem::path& folder, const PhantomDatasetOptions& options) {
  const Int3 size = options.size;
  const double voxels = static_cast<double>(size.d) * size.h * size.w;
  if (options.cases < 1 || options.test_cases < 0 || std::min({size.d, size.h, size.w}) < 1 ||
      voxels > segment::max_voxels) {
    fail("write_phantom_dataset: expected at least 1 case, of 1 to {} voxels, but got {} and {} for testing, of {}",
         segment::max_voxels, options.cases, options.test_cases, to_string(size));
  }
  if (std::filesystem::exists(folder) && !std::filesystem::is_empty(folder)) {
    fail("{}: is not empty; choose a new folder for the phantoms", folder.string());
  }

  const VolumeGeometry geometry = VolumeGeometry::from_affine(identity_affine);
  Generator generator(options.seed);
  using nlohmann::ordered_json;
  ordered_json json = {{"name", "Phantoms"},
                       {"modality", {{"0", "phantom"}}},
                       {"labels", {{"0", "background"}, {"1", "ball"}, {"2", "tube"}}},
                       {"training", ordered_json::array()},
                       {"test", ordered_json::array()}};
  for (std::int64_t i = 0; i < options.cases + options.test_cases; ++i) {
    const bool is_test = i >= options.cases;
    const std::string image = fmt::format("images{}/phantom_{:03}.nii.gz", is_test ? "Ts" : "Tr", i);
    const std::string labels = fmt::format("labels{}/phantom_{:03}.nii.gz", is_test ? "Ts" : "Tr", i);
    const LabeledBatch phantom = make_phantoms(1, size, generator);
    for (const std::string& file : {image, labels}) make_folder((folder / file).parent_path());
    write_nifti(folder / image, phantom.images.squeeze(0), geometry);
    write_nifti(folder / labels, phantom.labels.to(DType::UInt8), geometry);
    if (is_test) {
      json["test"].push_back("./" + image);
    } else {
      json["training"].push_back({{"image", "./" + image}, {"label", "./" + labels}});
    }
  }
  write_atomically("write_phantom_dataset", folder / "dataset.json", segment::format_json(json));
}

}  // namespace voxgrad

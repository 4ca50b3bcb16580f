#pragma once
#include <string>
#include <voxgrad/nifti.hpp>
#include <voxgrad/phantoms.hpp>

#include "support/expect.hpp"
#include "support/scratch_folder.hpp"

/// A test with a dataset in `data` and a place for a run at `run`.
class DatasetTest : public testing::Test {
 protected:
  DatasetTest() {
    std::filesystem::create_directories(data / "imagesTr");
    std::filesystem::create_directories(data / "labelsTr");
  }

  /// The same for the same number: an image (1, D, H, W) and labels (1, D, H, W).
  static vg::LabeledBatch phantom(int number, vg::Int3 size = {12, 14, 16}) {
    vg::Generator generator(number);
    const auto [images, labels] = vg::make_phantoms(1, size, generator);
    return {images.squeeze(0), labels};
  }

  static vg::VolumeGeometry spaced(double x, double y, double z) {
    return vg::VolumeGeometry::from_affine({{{x, 0, 0, 0}, {0, y, 0, 0}, {0, 0, z, 0}, {0, 0, 0, 1}}});
  }

  void add(const std::string& file, const vg::LabeledBatch& item,
           const vg::VolumeGeometry& geometry = spaced(1, 1, 1)) {
    vg::write_nifti(data / "imagesTr" / file, item.images, geometry);
    vg::write_nifti(data / "labelsTr" / file, item.labels, geometry);
  }

  /// c0.nii, c1.nii, ...
  void add_phantoms(int count) {
    for (int i = 0; i < count; ++i) add("c" + std::to_string(i) + ".nii", phantom(i));
  }

  ScratchFolder folder;
  std::filesystem::path data = folder / "data";
  std::filesystem::path run = folder / "run";
};

inline testing::AssertionResult contains(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "\"" << part << "\" is not in: " << text.substr(0, 2000);
}

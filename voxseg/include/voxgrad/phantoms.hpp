// Made-up scans with known labels, for examples and tests.
#pragma once
#include <cstdint>
#include <filesystem>
#include <voxgrad/random.hpp>
#include <voxgrad/sample.hpp>

namespace voxgrad {

/// `count` noisy volumes of one channel that hold balls (class 1) and tubes (class 2). Both have brightness 1 on a
/// background of 0, so only shape tells them apart. Together they fill at least a tenth of each volume.
LabeledBatch make_phantoms(std::int64_t count, Int3 size, Generator& generator = default_generator());

struct PhantomDatasetOptions {
  std::int64_t cases = 20;      ///< in imagesTr and labelsTr
  std::int64_t test_cases = 4;  ///< in imagesTs and labelsTs
  Int3 size = 32;
  std::uint64_t seed = 0;
};

/// Writes phantoms as a dataset in the Medical Segmentation Decathlon's layout, into a folder that is new or empty.
void write_phantom_dataset(const std::filesystem::path& folder, const PhantomDatasetOptions& options = {});

}  // namespace voxgrad

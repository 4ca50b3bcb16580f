// Made-up scans: as tensors, from the framework, and as a dataset on disk.
#pragma once
#include <cstdint>
#include <filesystem>
#include <voxgrad/make_phantoms.hpp>

namespace voxgrad {

struct PhantomDatasetOptions {
  std::int64_t cases = 20;      ///< in imagesTr and labelsTr
  std::int64_t test_cases = 4;  ///< in imagesTs and labelsTs
  Int3 size = 32;
  std::uint64_t seed = 0;
};

/// Writes phantoms as a dataset in the Medical Segmentation Decathlon's layout, into a folder that is new or empty.
void write_phantom_dataset(const std::filesystem::path& folder, const PhantomDatasetOptions& options = {});

}  // namespace voxgrad

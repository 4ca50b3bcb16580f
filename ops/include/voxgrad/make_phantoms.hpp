// Made-up scans with known labels, for examples and tests.
#pragma once
#include <cstdint>
#include <voxgrad/labeled_batch.hpp>
#include <voxgrad/random.hpp>

namespace voxgrad {

/// `count` noisy volumes of one channel that hold balls (class 1) and tubes (class 2). Both have brightness 1 on a
/// background of 0, so only shape tells them apart. Together they fill at least a tenth of each volume.
LabeledBatch make_phantoms(std::int64_t count, Int3 size, Generator& generator = default_generator());

}  // namespace voxgrad

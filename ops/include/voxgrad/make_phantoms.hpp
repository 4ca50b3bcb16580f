// Made-up scans with known labels, for examples and tests.
#pragma once
#include <cstdint>
#include <voxgrad/labeled_batch.hpp>
#include <voxgrad/random.hpp>

namespace voxgrad {

/// `count` noisy volumes of one channel that hold balls (class 1) and tubes (class 2). Both have brightness 1 on a
/// background of 0, so only shape tells them apart. Together they fill at least a tenth of each volume.
LabeledBatch make_phantoms(std::int64_t count, Int3 size, Generator& generator = default_generator());

/// The same, with solid balls (class 1) and hollow ones (class 2), whose cavity is background. From outside the two
/// look alike, so a network needs a wide view to tell them apart. In a volume of size 24 or more, the balls are 13 to
/// 15 voxels across and a cavity is 6. In a smaller one they shrink.
LabeledBatch make_hollow_phantoms(std::int64_t count, Int3 size, Generator& generator = default_generator());

}  // namespace voxgrad

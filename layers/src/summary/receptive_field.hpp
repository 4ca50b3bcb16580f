#pragma once
#include <cstdint>
#include <voxgrad/tape.hpp>

namespace voxgrad {

/// How much of value `input` (N, C, ...) one voxel of value `output` can depend on, along each axis after the
/// channels. Empty if that cannot be told.
Shape receptive_field(const Tape& tape, std::int64_t input, std::int64_t output);

}  // namespace voxgrad

#pragma once
#include <voxgrad/npy.hpp>

#include "bytes/input_file.hpp"

namespace voxgrad {

/// Reads a .npy file, which may be a member of an archive.
Tensor read_npy(InputFile& file, const LoadOptions& options);

}  // namespace voxgrad

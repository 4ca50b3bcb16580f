// This library is built on data/, and shares the headers of data/internal/ (folders/, text/, voxels/ and others) with
// it. Their names are used here without their namespace.
#pragma once
#include "voxels/grid.hpp"

namespace voxgrad::segment {

using namespace data;

}  // namespace voxgrad::segment

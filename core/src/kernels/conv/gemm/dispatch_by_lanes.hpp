// For the end of a file that Highway compiles for each target.
#pragma once
#include <hwy/highway.h>

/// The exported function's version for vectors of `lanes` floats, as `lanes_for` gave them.
#if HWY_TARGETS & HWY_AVX2
#define VOXGRAD_DISPATCH_BY_LANES(lanes, function) ((lanes) == 8 ? N_AVX2::function : HWY_DYNAMIC_DISPATCH(function))
#else
#define VOXGRAD_DISPATCH_BY_LANES(lanes, function) (static_cast<void>(lanes), HWY_DYNAMIC_DISPATCH(function))
#endif

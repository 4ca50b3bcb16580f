#pragma once

namespace voxgrad {

/// Whether convolutions may pick Winograd's algorithm. It is several times faster, rounds a little worse, and
/// spreads a NaN or an infinity over a whole tile. On at first, unless the environment has `VOXGRAD_WINOGRAD=0`.
bool is_winograd_enabled();
/// Sets that for the whole process.
void set_winograd_enabled(bool enabled);

}  // namespace voxgrad

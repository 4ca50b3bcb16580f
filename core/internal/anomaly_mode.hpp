#pragma once

namespace voxgrad {

/// Whether a `DetectAnomaly` lives on this thread.
bool is_detecting_anomalies();

}  // namespace voxgrad

#pragma once

namespace voxgrad {

/// For `load_safetensors` and `load_npy`.
struct LoadOptions {
  bool keep_half = false;  ///< float16 and bfloat16 load as they are, and not as float32
};

}  // namespace voxgrad

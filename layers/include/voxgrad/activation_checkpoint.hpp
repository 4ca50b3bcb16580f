// Trading time for memory: a checkpointed piece of a network saves only its inputs, and runs again during backward.
#pragma once
#include <cstdint>
#include <functional>
#include <vector>
#include <voxgrad/containers.hpp>

namespace voxgrad {

/// `module(x)`, with the same gradients. The second run draws the same numbers from the default generator, and leaves
/// buffers such as batch norm's as the first run left them. The module must stay where it is until backward is over.
/// If anything else that it reads has changed by then, backward throws.
Tensor checkpoint(Module& module, const Tensor& x);

/// The same for any function of several tensors. The second run sees `owner` in the mode, and with the buffers, that
/// the first run saw.
Tensor checkpoint(Module& owner, const std::function<Tensor(const std::vector<Tensor>& inputs)>& function,
                  const std::vector<Tensor>& inputs);

/// `layers(x)`, cut into `segments` parts of nearly equal length. Each is checkpointed but the last, which backward
/// needs at once.
Tensor checkpoint_sequential(Sequential& layers, std::int64_t segments, const Tensor& x);

}  // namespace voxgrad

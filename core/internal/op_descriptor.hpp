// A built-in op says what it is in a descriptor, which stands beside its formula. A user's op has none, so nothing can
// take it for a built-in one. docs/adding_an_op.md goes through the choices.
#pragma once
#include <string_view>
#include <voxgrad/tape.hpp>

namespace voxgrad {

/// What an op does with the axis along which the samples lie. `per_sample_grads` follows that axis by it.
enum class Batch {
  Unknown,      ///< treated like a user's op: its hook runs once for each sample, on the whole batch
  Elementwise,  ///< every axis is kept, lined up from the end as in broadcasting
  FirstAxis,    ///< axis 0 of each input is kept
  Layer,        ///< axis 0 of input 0 is kept, and the other inputs are weights
  Dense,        ///< the same for all axes of input 0 but its last
  Matmul,       ///< the stack's axes are kept, and the rows of input 0
  Attention,    ///< the same, and the rows of the masks, but no rows if the setting "is_causal" is true
  Reshape,      ///< the elements stay in order
  Permute,      ///< the setting "axes" moves them
  AlongAxes,    ///< all are kept but the setting "axis" or "axes"
  Sum,          ///< the same, and along those the samples are added up
  Pad,          ///< all are kept that the setting "amounts" leaves alone
  ClassLoss,    ///< axis 0 is kept, or is added up if the result is one number
  Mixed,        ///< each sample's result depends on the others
};

/// The inputs in which an op is linear. A loss that has been added up over the samples may pass only through those.
enum class LinearIn { None, All, Either, First };

/// Which input voxels an output voxel depends on. `summary` finds receptive fields by it.
enum class Window {
  Voxel,       ///< the one in its place
  Everything,  ///< all of them
  AlongAxes,   ///< all of them along the setting "axis" or "axes"
  Sliding,     ///< those under the settings "kernel", "stride", "padding" and "dilation"
  Transposed,  ///< those whose such window covers it
  Resize,      ///< those at the same share of the axis, by the setting "mode"
  Slice,
  Pad,
  Permute,
  Reshape,
};

struct OpDescriptor {
  const char* name;
  Batch batch = Batch::Unknown;
  Window window = Window::Voxel;
  LinearIn linear_in = LinearIn::None;
  const char* advice = nullptr;  ///< what to do instead, if it mixes the samples

  /// So that it can stand for its name in the checks of checks.hpp.
  constexpr operator std::string_view() const { return name; }
};

/// `record` for a built-in op. The descriptor must outlive all tapes, and the hook must be differentiable.
Tensor record(const OpDescriptor& op, const std::vector<Tensor>& inputs, const Tensor& output, RecordOptions options,
              BackwardHook hook);
std::vector<Tensor> record_many(const OpDescriptor& op, const std::vector<Tensor>& inputs,
                                const std::vector<Tensor>& outputs, RecordOptions options, BackwardHook hook);

}  // namespace voxgrad

#pragma once
#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>
#include <voxgrad/module.hpp>

namespace voxgrad {

/// One call of a module. The figures include its children's.
struct SummaryRow {
  std::string name = {};
  std::string type = {};
  std::int64_t depth = 0;  ///< how many calls enclose this one
  Shape output_shape = {};
  std::int64_t parameters = 0;  ///< trainable ones
  double flops = 0;             ///< multiplications plus additions in convolutions and matrix products, for the batch
  /// Along each axis after the channels, how many input voxels one output voxel can depend on, leaving aside norms'
  /// statistics. After global pooling it is the whole input. Empty if an op on the way moves those axes, or is
  /// your own.
  Shape receptive_field = {};
};

struct Summary {
  std::vector<SummaryRow> rows = {};  ///< in the order of the calls, so the first is the whole model
};

/// The rows as a table.
std::ostream& operator<<(std::ostream& out, const Summary& summary);

/// Runs `model` once on zeros, in eval mode, and describes each module that it calls. The model's mode, buffers and
/// gradients and the default generator end as they began.
Summary summary(Module& model, const Shape& input_shape);

}  // namespace voxgrad

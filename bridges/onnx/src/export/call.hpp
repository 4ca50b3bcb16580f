// One traced call of a network, cut down to the ops that its outputs depend on.
#pragma once
#include <functional>
#include <string>
#include <vector>
#include <voxgrad/module.hpp>

#include "trace.hpp"

namespace voxgrad::onnx_bridge {

using Network = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

/// Values are numbered in the order in which they are first needed, starting with the inputs. So two calls that ran the
/// same ops have the same numbers.
struct Call {
  struct Value : Trace::Value {
    std::string name = {};  ///< of a parameter or a buffer
    bool is_parameter = false;
  };

  std::vector<Value> values;
  std::vector<Trace::Op> ops;
  std::size_t input_count = 0;
  std::vector<std::int64_t> outputs;
  std::vector<Trace::Look> looks;
  std::string first_read;
};

/// `owner` holds the network's parameters, and is left as it was.
Call trace_call(Module& owner, const Network& network, const std::vector<Tensor>& inputs);

/// Whether both ran the same ops on the same parameters, with the same wiring. Sizes, settings and constants may
/// differ.
bool have_same_ops(const Call& a, const Call& b);

/// Whether two tensors have the same shape and elements, where NaN equals NaN.
bool have_same_elements(const Tensor& a, const Tensor& b);

}  // namespace voxgrad::onnx_bridge

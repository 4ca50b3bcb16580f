#include "state.hpp"

#include <algorithm>

#include "fail.hpp"
#include "kernels/copy.hpp"
#include "layout.hpp"
#include "precision.hpp"
#include "storage/tensor_impl.hpp"

namespace voxgrad {
namespace {

// If each of `longer` is the matching one of `keys` with the same prefix, returns that prefix, and otherwise "".
std::string extra_prefix(const std::vector<std::string>& longer, const std::vector<std::string>& keys) {
  if (keys.empty() || longer.empty() || !longer[0].ends_with("." + keys[0])) return "";
  const std::string prefix = longer[0].substr(0, longer[0].size() - keys[0].size());
  const auto matches = [&](const std::string& whole, const std::string& key) { return whole == prefix + key; };
  return std::equal(longer.begin(), longer.end(), keys.begin(), keys.end(), matches) ? prefix : "";
}

}  // namespace

void StateMismatches::refuse_any(std::string_view who) const {
  std::string list;
  // A wrapper, such as PyTorch's DistributedDataParallel or torch.compile, renames every key alike.
  if (const std::string prefix = extra_prefix(unexpected, missing); !prefix.empty()) {
    list += fmt::format("\n  take \"{}\" off the front of the state's keys", prefix);
  }
  if (const std::string prefix = extra_prefix(missing, unexpected); !prefix.empty()) {
    list += fmt::format("\n  put \"{}\" in front of the state's keys", prefix);
  }
  for (const std::string& key : missing) list += fmt::format("\n  \"{}\" is missing", key);
  for (const std::string& key : unexpected) list += fmt::format("\n  \"{}\" is unexpected", key);
  for (const std::string& sentence : wrong) list += "\n  " + sentence;
  if (!list.empty()) fail("{}::load_state_dict: the state does not fit, so nothing was loaded:{}", who, list);
}

StateMismatches compare_state(const StateDict& expected, const StateDict& given) {
  StateMismatches mismatches;
  for (const auto& [key, wanted] : expected) {
    const auto found = given.find(key);
    if (found == given.end()) {
      mismatches.missing.push_back(key);
    } else if (!found->second.defined()) {
      mismatches.wrong.push_back(fmt::format("\"{}\" is an undefined tensor", key));
    } else if (found->second.shape() != wanted.shape()) {
      mismatches.wrong.push_back(fmt::format("\"{}\" should have shape {}, but has {}", key, to_string(wanted.shape()),
                                             to_string(found->second.shape())));
    }
  }
  for (const auto& [key, value] : given) {
    if (!expected.contains(key)) mismatches.unexpected.push_back(key);
  }
  return mismatches;
}

void convert_in_place(const Tensor& leaf, DType dtype) {
  if (leaf.dtype() == dtype) return;
  const Tensor converted = empty_in_order(leaf.shape(), memory_order(leaf), dtype);
  kernels::copy(converted, leaf);
  const TensorImpl& source = TensorImpl::of(converted);
  TensorImpl& self = TensorImpl::of(leaf);
  self.storage = source.storage;
  self.offset = source.offset;
  self.strides = source.strides;
  self.dtype = dtype;
  self.serial = source.serial;  // to a live tape it is a new tensor
  self.grad = {};
}

void widen_gradient(const Tensor& leaf) {
  Tensor& grad = TensorImpl::of(leaf).grad;
  grad = kernels::dense_in(grad, memory_order(grad), working_dtype(grad.dtype()));
}

std::uint64_t identity_of(const Tensor& tensor) { return TensorImpl::of(tensor).serial; }

}  // namespace voxgrad

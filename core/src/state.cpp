#include "state.hpp"

#include "fail.hpp"
#include "tensor_impl.hpp"

namespace voxgrad {

void StateMismatches::refuse_any(std::string_view who) const {
  std::string list;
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
  const Tensor converted = leaf.detach().to(dtype);
  const TensorImpl& source = TensorImpl::of(converted);
  TensorImpl& self = TensorImpl::of(leaf);
  self.storage = source.storage;
  self.offset = source.offset;
  self.strides = source.strides;
  self.dtype = dtype;
  self.serial = source.serial;  // to a live tape it is a new tensor
  self.grad = {};
}

}  // namespace voxgrad

#include "tape/saved.hpp"

#include "fail.hpp"
#include "kernels/copy.hpp"
#include "profile.hpp"
#include "storage/tensor_impl.hpp"

namespace voxgrad {
namespace {

class Kept : public Saved {
 public:
  // A buffer that a user's pointer leads to may well be refilled before backward, so it is copied.
  explicit Kept(std::vector<Tensor> tensors) : tensors_(std::move(tensors)), watches_(tensors_.size()) {
    for (std::size_t i = 0; i < tensors_.size(); ++i) {
      const Tensor given = tensors_[i];
      if (!given.defined()) continue;
      if (TensorImpl::of(given).storage->guard.is_exposed) kernels::copy(tensors_[i] = empty_like(given), given);
      watches_[i] = Watch(tensors_[i]);
    }
  }

  std::vector<Tensor> unpack(const TapeEntry& entry) override {
    check(entry);  // again, since a hook may have written to one
    return tensors_;
  }

  void check(const TapeEntry& entry) const override {
    for (std::size_t i = 0; i < tensors_.size(); ++i) {
      if (!watches_[i].has_changed(tensors_[i])) continue;
      fail(
          "backward: tensor {} has changed since {} saved it; step the optimizer after backward, and build new tensors "
          "with where(), cat() or slice_scatter()",
          to_string(tensors_[i].shape()), describe_op(entry));
    }
  }

  std::int64_t bytes() const override { return static_cast<std::int64_t>(profile::bytes_of(tensors_)); }

 private:
  std::vector<Tensor> tensors_;
  std::vector<Watch> watches_;
};

}  // namespace

std::unique_ptr<Saved> keep(std::vector<Tensor> tensors) { return std::make_unique<Kept>(std::move(tensors)); }

std::vector<std::int64_t> ids_of_saved(const std::vector<Tensor>& saved, const OpCall& call, const TapeEntry& entry) {
  std::vector<std::int64_t> ids(saved.size(), -1);
  for (std::size_t k = 0; k < saved.size(); ++k) {
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      if (saved[k].is_same(call.inputs[i])) ids[k] = entry.inputs[i];
    }
    for (std::size_t i = 0; i < call.outputs.size(); ++i) {
      if (saved[k].is_same(call.outputs[i])) ids[k] = entry.outputs[i];
    }
  }
  return ids;
}

}  // namespace voxgrad

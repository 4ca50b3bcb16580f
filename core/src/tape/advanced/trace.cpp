#include "trace.hpp"

#include <algorithm>
#include <utility>
#include <voxgrad/name_scope.hpp>

#include "storage/tensor_impl.hpp"

namespace voxgrad {
namespace {

thread_local Trace* current_trace = nullptr;

/// Numbers that are equal for two handles to the same elements in the same order.
Shape view_of(const Tensor& tensor) {
  const TensorImpl& impl = TensorImpl::of(tensor);
  Shape view = {static_cast<std::int64_t>(impl.storage->serial), impl.offset};
  view.insert(view.end(), impl.shape.begin(), impl.shape.end());
  view.insert(view.end(), impl.strides.begin(), impl.strides.end());
  return view;
}

std::int64_t version_of(const Tensor& tensor) { return TensorImpl::of(tensor).storage->version; }

}  // namespace

Trace::Trace() : outer_(std::exchange(current_trace, this)) {}
Trace::~Trace() { current_trace = outer_; }
Trace* Trace::current() { return current_trace; }

std::int64_t Trace::add_value(const Tensor& tensor, bool is_constant) {
  values.push_back({tensor.shape(), tensor.dtype(), is_constant ? tensor : Tensor(), version_of(tensor)});
  return by_handle_[TensorImpl::of(tensor).serial] = std::ssize(values) - 1;
}

std::int64_t Trace::id_of(const Tensor& tensor) {
  if (!tensor.defined()) return -1;
  const auto look_up = [&](const auto& known, const auto& key) {
    const auto found = known.find(key);
    return found != known.end() && values[found->second].version == version_of(tensor) ? found->second : -1;
  };
  std::int64_t id = look_up(by_handle_, TensorImpl::of(tensor).serial);
  if (id < 0) id = look_up(by_view_, view_of(tensor));
  if (id < 0) id = by_view_[view_of(tensor)] = add_value(tensor, /*is_constant=*/true);
  return id;
}

bool Trace::has_changed(std::int64_t id) const { return version_of(values[id].constant) != values[id].version; }

void Trace::note(const std::string& name, const std::vector<Tensor>& inputs, const std::vector<Tensor>& results,
                 const RecordOptions& options, bool has_hook) {
  // A user's op may have any name, but a built-in one can be differentiated twice or not at all.
  Op op = {{.name = name, .scope = NameScope::current(), .settings = options.settings},
           options.higher_order || !has_hook};
  for (const Tensor& input : inputs) op.inputs.push_back(id_of(input));
  for (const OpSetting& setting : options.settings) {
    if (const auto* tensor = std::get_if<Tensor>(&setting.value)) op.inputs.push_back(id_of(*tensor));
  }
  for (const Tensor& result : results) {
    op.outputs.push_back(add_value(result, /*is_constant=*/false));
    // A view that happens to show the same as an older tensor, as a slice of everything does, must not stand in for it.
    const bool is_view = index_of_base(result, inputs) >= 0;
    const auto [known, is_new] = by_view_.emplace(view_of(result), op.outputs.back());
    if (!is_view || values[known->second].version != version_of(result)) known->second = op.outputs.back();
  }
  ops.push_back(std::move(op));
}

}  // namespace voxgrad

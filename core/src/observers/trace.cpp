#include "trace.hpp"

#include <algorithm>
#include <voxgrad/name_scope.hpp>

#include "storage/tensor_impl.hpp"

namespace voxgrad {
namespace {

std::uint64_t storage_of(const Tensor& tensor) { return TensorImpl::of(tensor).storage->serial; }

/// Numbers that are equal for two handles to the same elements in the same order.
Shape view_of(const Tensor& tensor) {
  const TensorImpl& impl = TensorImpl::of(tensor);
  Shape view = {static_cast<std::int64_t>(impl.storage->serial), impl.offset};
  view.insert(view.end(), impl.shape.begin(), impl.shape.end());
  view.insert(view.end(), impl.strides.begin(), impl.strides.end());
  return view;
}

/// Whether a source file is one of those whose use of sizes an export can follow.
bool is_library_file(std::string_view file) {
  constexpr std::string_view this_file = __FILE__;
  constexpr std::string_view root = this_file.substr(0, this_file.rfind("core/src/"));
  if (!file.starts_with(root)) return false;
  const auto folders = {"core/src/",   "core/internal/",   "ops/src/",         "ops/internal/",
                        "layers/src/", "layers/internal/", "bridges/onnx/src/"};
  return std::ranges::any_of(folders, [&](const char* folder) { return file.substr(root.size()).starts_with(folder); });
}

}  // namespace

Trace::Trace(const std::vector<Tensor>& inputs) {
  for (const Tensor& input : inputs) {
    id_of(input);
    varying_.insert(storage_of(input));
  }
}

bool Trace::is_on() {
  bool found = false;
  for_each_observer([&](Observer& observer) { found = found || dynamic_cast<Trace*>(&observer) != nullptr; });
  return found;
}

std::int64_t Trace::add_value(const Tensor& tensor, bool is_constant) {
  values.push_back({tensor.shape(), tensor.dtype(), is_constant ? tensor : Tensor(), Watch(tensor),
                    varying_.contains(storage_of(tensor))});
  return by_handle_[TensorImpl::of(tensor).serial] = std::ssize(values) - 1;
}

std::int64_t Trace::id_of(const Tensor& tensor) {
  if (!tensor.defined()) return -1;
  const auto look_up = [&](const auto& known, const auto& key) {
    const auto found = known.find(key);
    return found != known.end() && !values[found->second].watch.has_changed(tensor) ? found->second : -1;
  };
  std::int64_t id = look_up(by_handle_, TensorImpl::of(tensor).serial);
  if (id < 0) id = look_up(by_view_, view_of(tensor));
  if (id < 0) id = by_view_[view_of(tensor)] = add_value(tensor, /*is_constant=*/true);
  return id;
}

void Trace::on_op(const OpCall& call, bool /*is_step*/) {
  const std::lock_guard lock(mutex_);
  Op op = {.name = std::string(call.name),
           .scope = NameScope::current(),
           .settings = call.settings,
           .descriptor = call.descriptor};
  std::vector<Tensor> inputs = call.inputs;
  for (const OpSetting& setting : call.settings) {
    if (const auto* tensor = std::get_if<Tensor>(&setting.value)) inputs.push_back(*tensor);
  }
  bool varies = false;
  for (const Tensor& input : inputs) {
    op.inputs.push_back(id_of(input));
    varies = varies || (input.defined() && varying_.contains(storage_of(input)));
  }
  for (const Tensor& result : call.results) {
    if (varies) varying_.insert(storage_of(result));
    op.outputs.push_back(add_value(result, /*is_constant=*/false));
    // A view that happens to show the same as an older tensor, as a slice of everything does, must not stand in for it.
    const auto [known, is_new] = by_view_.emplace(view_of(result), op.outputs.back());
    if (!call.is_view() || values[known->second].watch.has_changed(result)) known->second = op.outputs.back();
  }
  ops.push_back(std::move(op));
}

void Trace::on_read(const Tensor& tensor, std::string_view how) {
  const std::lock_guard lock(mutex_);
  const bool is_part_of_op = is_inside_op() && modes().op_descriptor != nullptr;
  if (is_part_of_op || !first_read.empty() || !varying_.contains(storage_of(tensor))) return;
  first_read = describe_op(how, NameScope::current());
}

void Trace::on_sizes(std::span<const std::int64_t> sizes, CallSite site) {
  if (is_library_file(site.file)) return;
  const std::lock_guard lock(mutex_);
  looks.push_back(
      {site.line > 0 ? site.file + (":" + std::to_string(site.line)) : site.file, {sizes.begin(), sizes.end()}});
}

}  // namespace voxgrad

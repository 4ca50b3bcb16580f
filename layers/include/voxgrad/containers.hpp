#pragma once
#include <concepts>
#include <cstdint>
#include <string>
#include <utility>
#include <voxgrad/module.hpp>

namespace voxgrad {

/// Children named "0", "1", ..., for a `forward` to loop over. `ModuleList<>` holds modules of any types.
template <std::derived_from<Module> Item = Module>
class ModuleList : public Module {
 public:
  /// Takes `item` over, and returns it in its new place.
  template <std::derived_from<Item> Added>
  Added& append(Added item) {
    return add(std::to_string(size()), std::move(item));
  }

  /// Destroys the module at `index`, and puts `item` in its place. Do this before making an optimizer.
  template <std::derived_from<Item> Added>
  Added& replace(std::int64_t index, Added item) {
    return static_cast<Added&>(replace_child(index, std::make_unique<Added>(std::move(item))));
  }

  std::int64_t size() const { return static_cast<std::int64_t>(child_count()); }
  /// A negative index counts from the end.
  Item& operator[](std::int64_t index) const { return dynamic_cast<Item&>(child_at(index)); }

  /// Enough of an iterator for `for (auto& item : list)`.
  struct Iterator {
    const ModuleList* list;
    std::int64_t index;

    Item& operator*() const { return (*list)[index]; }
    void operator++() { ++index; }
    bool operator==(const Iterator&) const = default;
  };
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }
};

/// Runs its children one after another: `Sequential net(Conv3d(1, 8, 3), ReLU());`
class Sequential : public ModuleList<> {
 public:
  Sequential() = default;
  template <std::derived_from<Module>... Layers>
  explicit Sequential(Layers... layers) {
    (append(std::move(layers)), ...);
  }

  Tensor forward(const Tensor& x) override;
};

/// Returns its input.
class Identity : public Module {
 public:
  Tensor forward(const Tensor& x) override { return x; }
};

}  // namespace voxgrad

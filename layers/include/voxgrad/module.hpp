#pragma once
#include <concepts>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <list>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>
#include <voxgrad/random.hpp>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

/// The last argument of every layer that has parameters.
struct LayerOptions {
  bool bias = true;
  DType dtype = DType::Float32;
  Generator* generator = nullptr;  ///< draws the first weights; null is this thread's default generator
};

inline constexpr LayerOptions no_bias = {.bias = false};

struct LoadStateOptions {
  bool strict = true;  ///< false lets missing and unexpected keys pass; a wrong shape or wiring is always an error
};

/// What a `load_state_dict` that was not strict passed over.
struct IncompatibleKeys {
  std::vector<std::string> missing_keys = {};
  std::vector<std::string> unexpected_keys = {};
};

/// A piece of a network: parameters, child modules, and a `forward` that uses them.
///
/// Children and parameters live on the heap, so the references that `add` and `register_parameter` return stay good
/// when the module is moved.
class Module {
 public:
  Module() = default;
  virtual ~Module() = default;
  Module(Module&&) = default;
  /// Takes over the contents of `other`, and keeps its own place and name in a network.
  /// Assignment cannot change what a module is, so one that would lose a part of `other` is refused, as in
  /// `net[0] = ReLU()`. Use `ModuleList::replace` for that.
  Module& operator=(Module&& other);  // NOLINT(performance-noexcept-move-constructor)
  template <std::derived_from<Module> Other>
  Module& operator=(Other&& other) {
    check_assignment(other, std::is_move_assignable_v<Other>, sizeof(Other) > sizeof(Module));
    return *this = static_cast<Module&&>(other);
  }

  /// Runs `forward` under this module's name, which tapes, profiles and summaries show.
  Tensor operator()(const Tensor& x);

  /// Override this. With several inputs or outputs, write `using Module::forward;` and declare your own.
  virtual Tensor forward(const Tensor& x);

  /// Gets a module with its input and its result. It may return a result to use instead, or an undefined tensor.
  using ForwardHook = std::function<Tensor(Module& module, const Tensor& x, const Tensor& y)>;
  /// Has `operator()` call `hook` after `forward`. Returns a function that removes it.
  std::function<void()> register_forward_hook(ForwardHook hook);
  /// The same for a hook that returns nothing.
  template <class Hook>
  requires std::is_void_v<std::invoke_result_t<Hook&, Module&, const Tensor&, const Tensor&>> std::function<void()>
  register_forward_hook(Hook hook) {
    return register_forward_hook([hook](Module& module, const Tensor& x, const Tensor& y) mutable {
      hook(module, x, y);
      return Tensor();
    });
  }

  // ---- Building

  /// Takes `child` over, and returns it in its new place.
  template <std::derived_from<Module> Child>
  Child& add(const std::string& name, Child child) {
    return static_cast<Child&>(add(name, std::unique_ptr<Module>(std::make_unique<Child>(std::move(child)))));
  }
  /// The same for a child whose type is chosen at run time.
  Module& add(const std::string& name, std::unique_ptr<Module> child);

  /// Says that this network is trained and saved by itself, so that another may call it without adding it.
  Module& set_standalone();

  /// Makes `value` a parameter: it gets gradients, and is saved. An undefined one stands for "none" and is not listed.
  Tensor& register_parameter(const std::string& name, const Tensor& value);
  /// Makes `value` a buffer: it is saved, but not trained.
  Tensor& register_buffer(const std::string& name, const Tensor& value);

  // ---- Looking inside. Names are paths from this module, such as "encoder.0.conv1.weight".

  /// Those of this module and of all below it, frozen or not. One that is shared comes once.
  std::vector<Tensor> parameters() const;
  std::vector<std::pair<std::string, Tensor>> named_parameters() const;
  std::vector<std::pair<std::string, Tensor>> named_buffers() const;
  /// The numbers that training can change: frozen parameters and unconnected taps do not count.
  std::int64_t num_parameters() const;

  /// The modules directly below this one.
  std::vector<std::pair<std::string, Module*>> named_children() const;
  /// This module, named "", and all below it.
  std::vector<std::pair<std::string, Module*>> named_modules();

  /// The path from the outermost module to this one; "" for the outermost.
  const std::string& name() const { return path_; }
  /// The class's name, without its namespace.
  std::string type_name() const;
  /// The settings that printing shows between the parentheses.
  virtual std::string extra_repr() const { return {}; }

  // ---- Changing this module and all below it

  /// Training mode, the one a module starts in, turns on dropout and batch statistics.
  virtual Module& train(bool training = true);
  Module& eval() { return train(false); }
  bool is_training() const { return training_; }

  /// `false` freezes the parameters.
  Module& set_requires_grad(bool wanted = true);
  /// Forgets the parameters' gradients.
  void zero_grad();
  /// Converts parameters and float buffers in place, so every handle to them sees it, and forgets their gradients.
  Module& to(DType dtype);

  // ---- Saving

  /// Parameters and buffers by name. They share the module's memory: `clone()` them to keep a snapshot.
  StateDict state_dict() const;
  /// Copies values in, converting their dtype. If anything does not fit, it lists every mismatch and changes nothing.
  IncompatibleKeys load_state_dict(const StateDict& state, const LoadStateOptions& options = {});

 protected:
  /// A buffer that says how the module is built, such as a connection table. Loading another value is an error.
  void register_constant(const std::string& name, const Tensor& value);
  /// How many elements of one of this module's own parameters have any effect.
  virtual std::int64_t count_effective(const Tensor& parameter) const { return parameter.numel(); }

  std::size_t child_count() const { return children_.size(); }
  Module& child_at(std::int64_t index) const;
  /// Destroys the child at `index`, and gives its place and its name to `child`.
  Module& replace_child(std::int64_t index, std::unique_ptr<Module> child);

 private:
  friend class ModuleCall;
  enum class Role { Parameter, Buffer, Constant };
  struct Slot {
    std::string name;
    Tensor value;
    Role role;
  };
  struct Child {
    std::string name;
    std::unique_ptr<Module> module;
  };
  struct Found {
    std::string name;
    const Slot* slot;
    const Module* owner;
  };

  Tensor& register_slot(const std::string& name, const Tensor& value, Role role);
  void take_name(const std::string& name);
  void check_assignment(const Module& other, bool is_assignable, bool has_members) const;
  [[noreturn]] void refuse_assignment(const Module& other) const;
  void set_place(std::string path, std::uint64_t network);
  void find_slots(const std::string& prefix, std::vector<Found>& found) const;
  /// The defined tensors of this module and all below it.
  std::vector<Found> slots() const;
  /// The parameters among them, each once.
  std::vector<Found> parameter_slots() const;

  std::list<Slot> slots_;  // a list, so that references to the tensors last
  std::vector<Child> children_;
  std::set<std::string> names_;  // of both
  std::string path_;
  static constexpr std::uint64_t standalone = 0;
  static std::uint64_t new_network();
  std::uint64_t network_ = new_network();  // the same in all modules of one tree
  std::vector<std::shared_ptr<ForwardHook>> forward_hooks_;
  bool training_ = true;
};

/// The tree of modules, each with its settings.
std::ostream& operator<<(std::ostream& out, const Module& module);

}  // namespace voxgrad

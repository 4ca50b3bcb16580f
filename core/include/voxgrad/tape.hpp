#pragma once
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>
#include <voxgrad/tensor.hpp>

namespace voxgrad {

struct OpDescriptor;
struct Recording;
class BackwardPass;

/// An op's settings as text, for printing: {{"stride", "2"}}.
using Attributes = std::vector<std::pair<std::string, std::string>>;

/// One of an op's settings, with its type: {"axis", axis}.
struct OpSetting {
  std::string name = {};
  std::variant<bool, std::int64_t, double, std::string, Int3, Shape, std::vector<double>, Tensor> value = {};
  bool is_shown = true;  ///< whether a printed tape has it. Built-in ops leave out most that are at their default
};
using OpSettings = std::vector<OpSetting>;

/// What a tape remembers of a tensor. Its id is its place in `Tape::values()`.
struct TapeValue {
  /// Tensors with up to this many elements leave their numbers on the tape.
  static constexpr std::int64_t max_elements = 9;

  std::string name = {};
  Shape shape = {};
  DType dtype = DType::Float32;
  bool requires_grad = false;
  bool is_leaf = false;                    ///< no entry made it: a parameter, or a constant
  std::vector<double> elements = {};       ///< empty if there are more than that
  std::vector<double> grad_elements = {};  ///< likewise, and once backward has passed it
};

/// One recorded op.
struct TapeEntry {
  std::string name = {};
  std::string scope = {};  ///< the module that ran it: "encoder.0.conv1"
  Attributes attributes = {};
  std::vector<std::int64_t> inputs = {};  ///< ids of values; -1 for an undefined tensor
  std::vector<std::int64_t> outputs = {};
  std::int64_t saved_bytes = 0;
  OpSettings settings = {};                  ///< all of them; `attributes` has the text of those that are shown
  const OpDescriptor* descriptor = nullptr;  ///< what the library knows of a built-in op; null for one of your own
};

struct GradOptions {
  Tensor dy = {};             ///< the gradient that reaches `y`. It may be left out if `y` has one element
  bool create_graph = false;  ///< record the computation, so that the gradients can be differentiated in turn
  bool allow_unused = false;  ///< an input that `y` does not depend on gets an undefined tensor, and not an error
};

struct PerSampleOptions {
  Tensor batch = {};  ///< a tensor on the tape with one sample at each position of axis 0, for when that is in doubt
};

/// While a tape lives, each op on this thread whose inputs need gradients appends an entry to it.
/// Tapes nest, and the innermost records. A tape stays on the thread that made it.
class Tape {
 public:
  [[nodiscard]] Tape();
  ~Tape();
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;

  /// Walks the entries in reverse, and adds d loss / d leaf into each leaf's `grad()`. After that the tape records
  /// nothing more. It throws, and changes nothing, if the gradient would be wrong, as when a saved tensor has changed.
  void backward(const Tensor& loss);
  /// The same for a result of any shape, given the gradient `dy` that reaches it.
  void backward(const Tensor& y, const Tensor& dy);

  /// Returns d y / d input for each of `inputs`, which are leaves or recorded results. It changes no `grad()`, and
  /// the tape stays usable.
  std::vector<Tensor> grad(const Tensor& y, const std::vector<Tensor>& inputs, const GradOptions& options = {});

  /// Each sample's share of d loss / d parameter, in one backward pass: for each parameter, a tensor of its shape with
  /// the batch axis in front. The loss is a sum or a mean over the samples, and no op before that may mix them.
  /// Like `grad`, it changes no `grad()` and leaves the tape usable.
  std::vector<Tensor> per_sample_grads(const Tensor& loss, const std::vector<Tensor>& parameters,
                                       const PerSampleOptions& options = {});

  /// Sees an entry just after its hook has run: the gradients of its outputs, and those it gave its inputs.
  using Watcher =
      std::function<void(const TapeEntry& entry, const std::vector<Tensor>& dy, const std::vector<Tensor>& dx)>;
  /// Has `backward` call `watcher` for each entry that it runs.
  void watch(Watcher watcher);

  const std::vector<TapeEntry>& entries() const;
  const std::vector<TapeValue>& values() const;

  /// The graph in Graphviz's language, grouped by module, with small values and their gradients.
  std::string to_dot() const;

 private:
  std::unique_ptr<Recording> recording_;
};

/// A table of the entries, with their shapes and saved bytes.
std::ostream& operator<<(std::ostream& out, const Tape& tape);

/// Pauses this thread's tape while it lives.
class NoGrad {
 public:
  [[nodiscard]] NoGrad();
  ~NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;
};

/// Whether a tape is recording on this thread.
bool is_grad_enabled();

/// What a backward hook is given. Indices follow the lists that were passed to `record`.
class Backward {
 public:
  /// The gradient of output `i`; zeros if nothing used that output.
  const Tensor& dy(std::int64_t i = 0) const;
  const Tensor& saved(std::int64_t i) const;
  /// Whether anything wants the gradient of input `i`.
  bool needs(std::int64_t i) const;
  /// Hands over the gradient of input `i`, in that input's shape. It is converted to that input's dtype, and
  /// ignored unless `needs(i)`.
  void give(std::int64_t i, Tensor gradient);
  /// Whether the hook's own ops are being recorded, as they are under `create_graph`.
  bool is_recorded() const;

 private:
  friend class BackwardPass;
  Backward(const BackwardPass& pass, const TapeEntry& entry) : pass_(pass), entry_(entry) {}

  const BackwardPass& pass_;
  const TapeEntry& entry_;
  std::vector<bool> needs_;
  std::vector<Tensor> saved_;
  std::vector<Tensor> dy_;
  std::vector<Tensor> dx_;
};

/// Turns the gradients of an op's outputs into those of its inputs. It captures no tensors.
using BackwardHook = std::function<void(Backward& back)>;

struct RecordOptions {
  std::vector<Tensor> saved = {};  ///< what the hook will read: the only tensors that the tape keeps alive
  Attributes attributes = {};
  /// Promises that the hook can be differentiated: it computes with recorded ops alone, from `dy`, from inputs and
  /// outputs that were saved as they are, and from constants. Without this, `create_graph` refuses the op.
  bool higher_order = false;
  OpSettings settings = {};
};

/// Marks where op `name` begins. Until `record` is called with the same name, other ops count as steps of this one,
/// so a `Profiler` and `DetectAnomaly` see it as a whole. An op works without one.
class OpScope {
 public:
  [[nodiscard]] explicit OpScope(std::string_view name);
  [[nodiscard]] explicit OpScope(const OpDescriptor& built_in);
  ~OpScope();
  OpScope(const OpScope&) = delete;
  OpScope& operator=(const OpScope&) = delete;
};

/// Notes on the tape that op `name` made `output` from `inputs`, and returns the output as a recorded result.
/// If no tape is recording or no input needs a gradient, it returns the output as a constant.
Tensor record(const std::string& name, const std::vector<Tensor>& inputs, const Tensor& output, RecordOptions options,
              BackwardHook hook);

/// `record` for an op with several outputs.
std::vector<Tensor> record_many(const std::string& name, const std::vector<Tensor>& inputs,
                                const std::vector<Tensor>& outputs, RecordOptions options, BackwardHook hook);

}  // namespace voxgrad

// Recording without gradients, for export.
#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <vector>
#include <voxgrad/tape.hpp>

namespace voxgrad {

/// While it lives, every op on this thread is written down: also those on whole numbers, on constants, under `NoGrad`
/// and inside other ops. It follows a tensor through `detach`. Only the constants are kept alive.
/// Code that runs several ops as one kernel must run them one by one while there is a trace.
class Trace {
 public:
  struct Value {
    Shape shape = {};
    DType dtype = DType::Float32;
    Tensor constant = {};      ///< defined if no op made it, or if it was written to in place after that
    std::int64_t version = 0;  ///< of its storage, when it was noted
  };
  /// A setting that is a tensor counts as one more input, after the op's own.
  struct Op : TapeEntry {
    bool is_built_in = false;
  };

  Trace();
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  /// The innermost one on this thread, or null.
  static Trace* current();

  /// The tensor's place in `values`, or -1 if it is undefined. One that is not known yet becomes a constant.
  std::int64_t id_of(const Tensor& tensor);
  /// Whether a constant has been written to since an op read it.
  bool has_changed(std::int64_t id) const;

  /// Called by `record`.
  void note(const std::string& name, const std::vector<Tensor>& inputs, const std::vector<Tensor>& results,
            const RecordOptions& options, bool has_hook);

  std::vector<Value> values;
  std::vector<Op> ops;

 private:
  std::int64_t add_value(const Tensor& tensor, bool is_constant);

  Trace* outer_;
  std::map<std::uint64_t, std::int64_t> by_handle_;
  std::map<Shape, std::int64_t> by_view_;
};

}  // namespace voxgrad

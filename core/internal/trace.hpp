// Recording without gradients, for export.
#pragma once
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "observer.hpp"
#include "write_guard.hpp"

namespace voxgrad {

/// While it lives, every op on this thread is written down: also those on whole numbers, on constants, under `NoGrad`
/// and inside other ops. It follows a tensor through `detach`. Only the constants are kept alive.
/// It also notes where code looks at the inputs without an op, since it cannot follow what comes of that.
class Trace : public Observer {
 public:
  struct Value {
    Shape shape = {};
    DType dtype = DType::Float32;
    Tensor constant = {};  ///< defined if no op made it, or if it was written to in place after that
    Watch watch = {};      ///< since it was noted
    bool varies = false;   ///< its elements depend on those of the inputs
  };
  /// A setting that is a tensor counts as one more input, after the op's own.
  using Op = TapeEntry;
  /// Sizes that code outside the library has asked for, or on which the library's own steps depend.
  struct Look {
    std::string place;
    Shape sizes;
    bool operator==(const Look&) const = default;
  };

  /// The inputs become the first values.
  explicit Trace(const std::vector<Tensor>& inputs);

  /// Whether one watches this thread. A loss with a fused kernel then runs as plain ops.
  static bool is_on();

  /// The tensor's place in `values`, or -1 if it is undefined. One that is not known yet becomes a constant.
  std::int64_t id_of(const Tensor& tensor);

  void on_op(const OpCall& call, bool is_step) override;
  void on_read(const Tensor& tensor, std::string_view how) override;
  void on_sizes(std::span<const std::int64_t> sizes, CallSite site) override;

  std::vector<Value> values;
  std::vector<Op> ops;
  std::vector<Look> looks;
  std::string first_read;  ///< how elements that depend on the inputs were first read without an op, if they were

 private:
  std::int64_t add_value(const Tensor& tensor, bool is_constant);

  std::mutex mutex_;
  std::map<std::uint64_t, std::int64_t> by_handle_;
  std::map<Shape, std::int64_t> by_view_;
  std::set<std::uint64_t> varying_;  // the storages whose elements depend on those of the inputs
};

}  // namespace voxgrad

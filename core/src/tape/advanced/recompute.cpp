// Activation checkpointing. A checkpointed function is recorded like any other code, so gradients and hooks are those
// of the plain call. Only the tensors that its ops save are packed in another way: they are dropped, and a checksum is
// kept. To unpack them, the function runs again on a scratch tape, and the tensors that are saved there take their
// place. If the function read anything that has changed meanwhile, the checksums show it.
#include "recompute.hpp"

#include <mutex>
#include <voxgrad/name_scope.hpp>
#include <voxgrad/parallel.hpp>

#include "fail.hpp"
#include "kernels/copy.hpp"
#include "profile.hpp"
#include "tape/backward_pass.hpp"

namespace voxgrad {
namespace {

/// A hash of the elements, computed on all threads.
std::size_t checksum(const std::vector<Tensor>& tensors) {
  constexpr std::size_t part_size = 1 << 17;
  const std::hash<std::string_view> hash;
  std::vector<std::size_t> parts;
  for (Tensor tensor : tensors) {
    const std::string_view bytes = tensor.defined() ? dense_bytes(tensor) : "";
    const std::size_t first = parts.size();
    parts.resize(first + bytes.size() / part_size + 1);
    parallel_for(static_cast<std::int64_t>(parts.size() - first),
                 [&](std::int64_t i) { parts[first + i] = hash(bytes.substr(i * part_size, part_size)); });
  }
  return hash({reinterpret_cast<const char*>(parts.data()), parts.size() * sizeof(std::size_t)});
}

/// Notes the values of older tensors before they are written to, so that the writes can be undone. The running
/// statistics of a batch norm then move only once, whichever module it belongs to.
class UndoLog : public Observer {
 public:
  bool needs_each_op() const override { return false; }

  void on_write(const Tensor& tensor) override {
    const TensorImpl& impl = TensorImpl::of(tensor);
    if (impl.storage->serial > start_) return;
    if (const std::lock_guard lock(mutex_); !known_.insert(impl.serial).second) return;
    const Tensor values = empty_like(tensor);
    kernels::copy(values, tensor);
    const std::lock_guard lock(mutex_);
    originals_.emplace_back(tensor, values);
  }

  void undo() {
    for (std::int64_t i = std::ssize(originals_) - 1; i >= 0; --i)
      kernels::copy(originals_[i].first, originals_[i].second);
  }

 private:
  std::uint64_t start_ = next_serial();
  std::mutex mutex_;
  std::unordered_set<std::uint64_t> known_;
  std::vector<std::pair<Tensor, Tensor>> originals_;
};

/// What the ops of one checkpointed call share.
struct Checkpoint {
  /// Fills `made` up to number `last`. Backward has passed the later ops.
  void run_again(std::size_t last) {
    const std::vector<Tensor> same = kept->unpack(entry);
    const double start = profile::now();
    made.clear();
    Recording scratch;
    scratch.notes.is_rerun = true;
    scratch.pack = [&](std::vector<Tensor> tensors) {
      if (!tensors.empty() && made.size() <= last) made.push_back(std::move(tensors));
      return keep({});
    };
    UndoLog writes;
    const RunningHooks recording(&scratch);
    second_run(same);
    writes.undo();
    profile::count(entry.name, entry.scope, /*backward=*/true, start, 0);
  }

  TapeEntry entry;
  std::function<void(const std::vector<Tensor>& kept)> second_run;
  std::unique_ptr<Saved> kept = keep({});
  std::size_t count = 0;                       // of the ops that save anything
  std::vector<std::vector<Tensor>> made = {};  // what those saved in the second run, until it is unpacked
};

class Dropped : public Saved {
 public:
  Dropped(std::shared_ptr<Checkpoint> checkpoint, std::size_t sum)
      : checkpoint_(std::move(checkpoint)), number_(checkpoint_->count++), checksum_(sum) {}

  std::vector<Tensor> unpack(const TapeEntry& entry) override {
    std::vector<std::vector<Tensor>>& made = checkpoint_->made;
    if (made.size() <= number_) checkpoint_->run_again(number_);
    if (made.size() <= number_ || checksum(made[number_]) != checksum_) {
      fail(
          "backward: {} ran its function again, but {} was not given the same values. Something that the function "
          "reads has changed since the first run, such as a tensor or a variable that it captures, or a Generator of "
          "your own",
          describe_op(checkpoint_->entry), describe_op(entry));
    }
    std::vector<Tensor> tensors = std::move(made[number_]);
    made.resize(number_);
    return tensors;
  }

  // This takes as long as there are parameters, so only the first op does it. Unpacking checks them in any case.
  void check(const TapeEntry& /*entry*/) const override {
    if (number_ == 0) checkpoint_->kept->check(checkpoint_->entry);
  }

  std::int64_t bytes() const override { return 0; }

 private:
  std::shared_ptr<Checkpoint> checkpoint_;
  std::size_t number_;
  std::size_t checksum_;
};

/// While it lives, the tape drops what ops save.
class Dropping {
 public:
  Dropping(Recording& tape, const std::shared_ptr<Checkpoint>& checkpoint) : tape_(tape), outer_(std::move(tape.pack)) {
    ++tape.notes.open_checkpoints;
    tape.pack = [checkpoint, is_rerun = tape.notes.is_rerun](const auto& tensors) -> std::unique_ptr<Saved> {
      return tensors.empty() || is_rerun ? keep({}) : std::make_unique<Dropped>(checkpoint, checksum(tensors));
    };
  }
  ~Dropping() {
    --tape_.notes.open_checkpoints;
    tape_.pack = std::move(outer_);
  }

 private:
  Recording& tape_;
  Pack outer_;
};

}  // namespace

bool is_inside_checkpoint() {
  const Recording* const tape = Recording::current();
  return tape != nullptr && (tape->notes.open_checkpoints > 0 || tape->notes.is_rerun);
}

Tensor record_without_saving(const std::function<Tensor()>& first_run, std::vector<Tensor> kept,
                             std::function<void(const std::vector<Tensor>& kept)> second_run) {
  Recording& tape = *Recording::current();
  const auto checkpoint = std::make_shared<Checkpoint>(
      Checkpoint{.entry = {.name = "checkpoint", .scope = NameScope::current()}, .second_run = std::move(second_run)});
  const std::size_t before = tape.entries.size();
  Tensor y;
  {
    const Dropping dropping(tape, checkpoint);
    y = first_run();
  }
  if (tape.entries.size() == before) return y;  // nothing needs a gradient

  checkpoint->kept = tape.pack(std::move(kept));  // an outer checkpoint drops these in turn
  checkpoint->entry.saved_bytes = checkpoint->kept->bytes();
  tape.entries.push_back(checkpoint->entry);  // it has no values, and only shows on a printed tape
  tape.steps.emplace_back();
  return y;
}

}  // namespace voxgrad

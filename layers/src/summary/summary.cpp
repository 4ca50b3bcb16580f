#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <ostream>
#include <voxgrad/profiler.hpp>
#include <voxgrad/summary.hpp>
#include <voxgrad/tape.hpp>

#include "observer.hpp"
#include "run_state.hpp"
#include "summary/receptive_field.hpp"
#include "text_table.hpp"

namespace voxgrad {
namespace {

// Writes a row for each call. A profiler counts the FLOPs and a tape keeps the graph, so ops that a user's `forward`
// calls directly count too.
class Summarizer : public Observer {
 public:
  explicit Summarizer(const Tensor& input) : input_(id_of(input)) {}

  void on_enter(const std::string& name, const std::string& type, std::int64_t parameters) override {
    if (&modes() != own_modes_) return;
    rows_.push_back(
        {.name = name, .type = type, .depth = std::ssize(open_), .parameters = parameters, .flops = -flops_so_far()});
    open_.push_back(rows_.size() - 1);
  }

  void on_leave(const Tensor& y) override {
    if (&modes() != own_modes_) return;
    SummaryRow& row = rows_[open_.back()];
    open_.pop_back();
    row.flops += flops_so_far();
    if (!y.defined()) return;
    row.output_shape = y.shape();
    if (y.requires_grad() && is_grad_enabled()) row.receptive_field = receptive_field(tape_, input_, id_of(y));
  }

  const std::vector<SummaryRow>& rows() const { return rows_; }

 private:
  // A tensor's id on the tape is found by recording an op that reads it.
  std::int64_t id_of(const Tensor& tensor) const {
    record("look", {tensor}, tensor, {}, [](Backward& /*back*/) {});
    return tape_.entries().back().inputs[0];
  }

  double flops_so_far() const {
    double flops = 0;
    for (const ProfileRow& row : profiler_.rows()) flops += row.flops;
    return flops;
  }

  const Modes* own_modes_ = &modes();  // calls in the tasks of a parallel_for have no order, and get no rows
  Tape tape_;
  Profiler profiler_;
  std::int64_t input_;
  std::vector<SummaryRow> rows_;
  std::vector<std::size_t> open_;  // the rows whose calls have not returned
};

}  // namespace

Summary summary(Module& model, const Shape& input_shape) {
  const std::vector<Tensor> parameters = model.parameters();
  const Tensor x = zeros(input_shape, parameters.empty() ? DType::Float32 : parameters[0].dtype()).set_requires_grad();
  Summary result;
  keeping_run_state({&model}, [&] {
    model.eval();
    Summarizer summarizer(x);
    model(x);
    result.rows = summarizer.rows();
  });
  return result;
}

std::ostream& operator<<(std::ostream& out, const Summary& summary) {
  TextTable table({{"layer"},
                   {"type"},
                   {"output shape"},
                   {"parameters", Align::Right},
                   {"FLOPs", Align::Right},
                   {"receptive field"}});
  for (const SummaryRow& row : summary.rows) {
    table.add_row({std::string(2 * row.depth, ' ') + (row.name.empty() && row.depth == 0 ? "(whole model)" : row.name),
                   row.type, to_string(row.output_shape), with_commas(row.parameters),
                   with_commas(std::llround(row.flops)), fmt::format("{}", fmt::join(row.receptive_field, "x"))});
  }
  return out << table.text();
}

}  // namespace voxgrad

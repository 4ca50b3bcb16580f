#include "kernels/conv/choice.hpp"

#include <atomic>
#include <cstdlib>
#include <string_view>
#include <voxgrad/parallel.hpp>
#include <voxgrad/winograd.hpp>

#include "fail.hpp"
#include "kernels/conv/algorithms.hpp"

namespace voxgrad {
namespace {

std::atomic<bool>& winograd_switch() {
  static const char* const setting = std::getenv("VOXGRAD_WINOGRAD");
  static std::atomic<bool> enabled = setting == nullptr || std::string_view(setting) != "0";
  return enabled;
}

}  // namespace

bool is_winograd_enabled() { return winograd_switch(); }
void set_winograd_enabled(bool enabled) { winograd_switch() = enabled; }

}  // namespace voxgrad

namespace voxgrad::kernels {
namespace {

/// Only the reference kernel visits the taps of a table's unconnected pairs.
template <class T>
void zero_unconnected(const Job<T>& job) {
  const ResolvedConv& conv = job.conv;
  if (conv.table.empty()) return;
  parallel_for(conv.y_channels, job.threads, [&](std::int64_t y, int /*worker*/) {
    for (std::int64_t x = 0; x < conv.x_channels; ++x) {
      if (!conv.is_connected(x, y)) for_each_in(conv.kernel, [&](Int3 tap) { job.weight(y, x, tap) = 0; });
    }
  });
}

}  // namespace

std::string to_string(Algorithm algorithm) {
  switch (algorithm) {
    case Algorithm::Auto: return "auto";
    case Algorithm::Reference: return "reference";
    case Algorithm::Gemm: return "gemm";
    case Algorithm::Direct: return "direct";
    case Algorithm::Winograd: return "winograd";
  }
  return "an unknown algorithm";
}

template <class T>
Choice choose(const Job<T>& job, Algorithm wanted) {
  if (wanted == Algorithm::Reference || wanted == Algorithm::Gemm) return {wanted};
  const ResolvedConv& conv = job.conv;
  if constexpr (std::is_same_v<T, double>) {
    if (wanted != Algorithm::Auto) fail("{}: {} serves only float32, but got float64", conv.name(), to_string(wanted));
    return {Algorithm::Gemm};
  } else {
    if (wanted == Algorithm::Direct || (wanted == Algorithm::Auto && !is_winograd_enabled()))
      return {Algorithm::Direct};
    const std::optional<WinogradPlan> plan = plan_winograd(job);
    if (plan && (wanted == Algorithm::Winograd || plan->cycles < direct_cycles(job)))
      return {Algorithm::Winograd, *plan};
    if (wanted == Algorithm::Auto) return {Algorithm::Direct};
    if (conv.wirings[0].depthwise)
      fail("{}: winograd does not serve depthwise layers, where it saves nothing", conv.name());
    fail(
        "{}: along each axis winograd needs a kernel of 1, 3 or 5 at stride 1, or an undilated one of 3 or 4 at "
        "stride 2, but got kernel {}, stride {} and dilation {}",
        conv.name(), to_string(conv.kernel), to_string(conv.stride), to_string(conv.dilation));
  }
}

std::string to_string(const Choice& choice) {
  const Int3 tile = choice.plan.cells;
  const bool is_tiled = choice.algorithm == Algorithm::Winograd;
  return to_string(choice.algorithm) + (is_tiled ? fmt::format(" {}x{}x{}", tile.d, tile.h, tile.w) : "");
}

template <class T>
void run(const Job<T>& job, const Choice& choice, Workspace& workspace) {
  if (job.conv.batch == 0 || choice.algorithm == Algorithm::Reference) {
    if (!workspace.is_measuring()) reference(job);
    return;
  }
  if (job.pass == Pass::WeightGrad && !job.accumulate && !workspace.is_measuring()) zero_unconnected(job);
  if constexpr (std::is_same_v<T, float>) {
    if (choice.algorithm == Algorithm::Winograd) return winograd(job, choice.plan, workspace);
    if (choice.algorithm == Algorithm::Direct) return direct(job, workspace);
  }
  vol2col_gemm(job, workspace);
}

template Choice choose(const Job<float>&, Algorithm);
template Choice choose(const Job<double>&, Algorithm);
template void run(const Job<float>&, const Choice&, Workspace&);
template void run(const Job<double>&, const Choice&, Workspace&);

}  // namespace voxgrad::kernels

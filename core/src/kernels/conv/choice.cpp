#include "kernels/conv/choice.hpp"

#include <atomic>
#include <cstdlib>
#include <string_view>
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
  // With no samples there is nothing to sum, and the fast kernels never visit the taps of unconnected pairs.
  const bool is_empty = job.conv.batch == 0;
  const bool has_unvisited = job.pass == Pass::WeightGrad && !job.conv.table.empty() && !job.accumulate;
  if ((is_empty || has_unvisited) && !workspace.is_measuring()) start_result(job);
  if (is_empty) return;

  if constexpr (std::is_same_v<T, float>) {
    if (choice.algorithm == Algorithm::Winograd) return winograd(job, choice.plan, workspace);
    if (choice.algorithm == Algorithm::Direct) return direct(job, workspace);
  }
  if (choice.algorithm == Algorithm::Gemm) return vol2col_gemm(job, workspace);
  if (!workspace.is_measuring()) reference(job);
}

template Choice choose(const Job<float>&, Algorithm);
template Choice choose(const Job<double>&, Algorithm);
template void run(const Job<float>&, const Choice&, Workspace&);
template void run(const Job<double>&, const Choice&, Workspace&);

}  // namespace voxgrad::kernels

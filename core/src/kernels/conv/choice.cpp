#include "kernels/conv/choice.hpp"

#include <atomic>
#include <cstdlib>
#include <string_view>
#include <voxgrad/parallel.hpp>
#include <voxgrad/winograd.hpp>

#include "fail.hpp"
#include "kernels/conv/direct/direct.hpp"
#include "kernels/conv/gemm/costs.hpp"
#include "kernels/conv/reference.hpp"
#include "kernels/conv/space_to_depth.hpp"
#include "kernels/conv/thin/thin.hpp"
#include "kernels/conv/vol2col.hpp"
#include "kernels/conv/winograd/depthwise.hpp"
#include "kernels/conv/winograd/winograd.hpp"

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

// Limits on `direct_waste`: past the first, vol2col is faster, and past the second, the memory would run out.
constexpr double most_waste_chosen = 1000;
constexpr double most_waste_served = 1e7;

/// The fast algorithms never touch the taps of a table's unconnected pairs, whose gradient has to be zero.
template <class T>
void zero_unconnected(const Problem<T>& problem) {
  const PlainConv& conv = problem.conv;
  if (conv.wiring == nullptr) return;
  parallel_for(conv.y_channels, problem.threads, [&](std::int64_t y, int /*worker*/) {
    for (std::int64_t x = 0; x < conv.x_channels; ++x) {
      if (!conv.is_connected(x, y)) for_each_in(conv.kernel, [&](Int3 tap) { problem.weight(y, x, tap) = 0; });
    }
  });
}

/// The faster of the SIMD algorithms that are allowed, on the problem as it is.
std::optional<Choice> fastest(const Problem<float>& problem, bool allows_direct, bool allows_winograd) {
  const bool could_win = allows_winograd && (problem.conv.kernel != 1 || !allows_direct);
  const std::optional<WinogradPlan> plan = could_win ? plan_winograd(problem) : std::nullopt;
  const double direct = direct_cycles(problem);
  if (plan && (!allows_direct || plan->cycles < direct)) return Choice{Algorithm::Winograd, *plan, false, plan->cycles};
  if (allows_direct) return Choice{.algorithm = Algorithm::Direct, .cycles = direct};
  return std::nullopt;
}

/// The same, on the problem as it is or after space to depth.
std::optional<Choice> fastest_in_any_form(const Problem<float>& problem, bool allows_direct, bool allows_winograd) {
  const std::optional<Choice> plain = fastest(problem, allows_direct, allows_winograd);
  if (!SpaceToDepth::serves(problem)) return plain;
  Workspace measuring;
  const SpaceToDepth rewritten(problem, measuring);
  // Channels that already fill their vectors gain too little to be worth a second search.
  if (plain && plain->algorithm == Algorithm::Winograd && problem.conv.x_channels >= line_floats) return plain;
  // A tap that is zero still passes a NaN on. The direct algorithm keeps a NaN to the results that depend on it, as
  // docs/reference/convolution.md says, so it only takes a kernel that was not filled up with zeros.
  std::optional<Choice> other =
      fastest(rewritten.inner(), allows_direct && SpaceToDepth::is_exact(problem.conv), allows_winograd);
  if (!other) return plain;
  other->space_to_depth = true;
  other->cycles += rewritten.cycles();
  return plain && plain->cycles <= other->cycles ? plain : other;
}

/// The same, or one of the forms of Winograd's algorithm that transform only two axes.
std::optional<Choice> fastest_of_all(const Problem<float>& problem, bool allows_direct, bool allows_winograd) {
  const std::optional<Choice> usual = fastest_in_any_form(problem, allows_direct, allows_winograd);
  if (!allows_winograd) return usual;
  if (const auto plan = plan_depthwise(problem)) {
    const double direct = problem.conv.kernel.product() * multiply_cycles(1);  // likewise for one vector of one cell
    if (!usual || plan->cycles < direct)
      return Choice{.algorithm = Algorithm::Winograd, .plan = *plan, .form = WinogradForm::Depthwise};
  }
  if (const auto plan = plan_thin(problem); plan && (!usual || plan->cycles < usual->cycles)) {
    return Choice{.algorithm = Algorithm::Winograd, .plan = *plan, .form = WinogradForm::Thin};
  }
  return usual;
}

template <class T>
void run_algorithm(const Problem<T>& problem, const Choice& choice, Workspace& workspace) {
  switch (choice.algorithm) {
    case Algorithm::Auto:  // `choose` never gives it
    case Algorithm::Reference:
      if (!workspace.is_measuring()) reference(problem);
      return;
    case Algorithm::Gemm: return vol2col_gemm(problem, workspace);
    case Algorithm::Direct:
    case Algorithm::Winograd:
      if constexpr (std::is_same_v<T, float>) {
        if (choice.algorithm == Algorithm::Direct) return direct(problem, workspace);
        if (choice.form == WinogradForm::Depthwise) return depthwise_winograd(problem, choice.plan, workspace);
        (choice.form == WinogradForm::Thin ? thin : winograd)(problem, choice.plan, workspace);
      }
      return;
  }
}

void run_through_space_to_depth(const Problem<float>& problem, const Choice& choice, Workspace& workspace) {
  const SpaceToDepth rewritten(problem, workspace);
  if (!workspace.is_measuring()) rewritten.before(workspace.has_weights());
  run_algorithm(rewritten.inner(), choice, workspace);
  if (!workspace.is_measuring()) rewritten.after();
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
Choice choose(const char* op, const Problem<T>& problem, Algorithm wanted, bool is_winograd_on) {
  if (wanted == Algorithm::Reference || wanted == Algorithm::Gemm) return {wanted};
  if constexpr (std::is_same_v<T, double>) {
    if (wanted != Algorithm::Auto) fail("{}: {} serves only float32, but got float64", op, to_string(wanted));
    return {Algorithm::Gemm};
  } else {
    const bool allows_winograd = wanted == Algorithm::Winograd || (wanted == Algorithm::Auto && is_winograd_on);
    const double waste = direct_waste(problem);
    if (wanted == Algorithm::Auto && waste > most_waste_chosen && problem.epilogue == nullptr) return {Algorithm::Gemm};
    if (wanted != Algorithm::Winograd && waste > most_waste_served) {
      fail("{}: direct does not serve a stride of {} with a dilation of {}, as they skip nearly all voxels", op,
           to_string(problem.conv.stride), to_string(problem.conv.dilation));
    }
    if (const auto choice = fastest_of_all(problem, wanted != Algorithm::Winograd, allows_winograd)) return *choice;
    const PlainConv& conv = problem.conv;
    if (conv.is_depthwise())
      fail("{}: for a depthwise layer winograd needs stride 1, and a kernel of at most 5x5x7 that is 3, 5 or 7 wide",
           op);
    fail(
        "{}: along each axis winograd needs a kernel of 1 to 5 at stride 1, or an undilated one of 3 or 4 at stride 2 "
        "(without groups or a table, of 1 to 5 times any stride), but got kernel {}, stride {} and dilation {}",
        op, to_string(conv.kernel), to_string(conv.stride), to_string(conv.dilation));
  }
}

std::string to_string(const Choice& choice) {
  const Int3 tile = choice.plan.cells;
  if (choice.form != WinogradForm::Full) {
    return fmt::format("winograd {}x{} ({})", tile.d, tile.h, choice.form == WinogradForm::Thin ? "thin" : "depthwise");
  }
  const bool is_tiled = choice.algorithm == Algorithm::Winograd;
  return to_string(choice.algorithm) + (is_tiled ? fmt::format(" {}x{}x{}", tile.d, tile.h, tile.w) : "") +
         (choice.space_to_depth ? " (space to depth)" : "");
}

template <class T>
void run(const Problem<T>& problem, const Choice& choice, Workspace& workspace) {
  if (problem.conv.batch == 0) return run_algorithm(problem, {Algorithm::Reference}, workspace);
  if (problem.pass == Pass::WeightGrad && !problem.accumulate && !workspace.is_measuring()) zero_unconnected(problem);
  if constexpr (std::is_same_v<T, float>) {
    if (choice.space_to_depth) return run_through_space_to_depth(problem, choice, workspace);
  }
  run_algorithm(problem, choice, workspace);
}

template Choice choose(const char*, const Problem<float>&, Algorithm, bool);
template Choice choose(const char*, const Problem<double>&, Algorithm, bool);
template void run(const Problem<float>&, const Choice&, Workspace&);
template void run(const Problem<double>&, const Choice&, Workspace&);

}  // namespace voxgrad::kernels

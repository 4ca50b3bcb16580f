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
Algorithm choose(const Job<T>& /*job*/, Algorithm wanted) {
  return wanted == Algorithm::Reference ? wanted : Algorithm::Gemm;
}

template <class T>
std::string describe(const Job<T>& /*job*/, Algorithm algorithm) {
  return to_string(algorithm);
}

template <class T>
void run(const Job<T>& job, Algorithm algorithm, Workspace& workspace) {
  // With no samples there is nothing to sum, and the fast kernels never visit the taps of unconnected pairs.
  const bool is_empty = job.conv.batch == 0;
  const bool has_unvisited = job.pass == Pass::WeightGrad && !job.conv.table.empty();
  if ((is_empty || has_unvisited) && !workspace.is_measuring()) start_result(job);
  if (is_empty) return;

  if (algorithm == Algorithm::Gemm) return vol2col_gemm(job, workspace);
  if (!workspace.is_measuring()) reference(job);
}

template Algorithm choose(const Job<float>&, Algorithm);
template Algorithm choose(const Job<double>&, Algorithm);
template std::string describe(const Job<float>&, Algorithm);
template std::string describe(const Job<double>&, Algorithm);
template void run(const Job<float>&, Algorithm, Workspace&);
template void run(const Job<double>&, Algorithm, Workspace&);

}  // namespace voxgrad::kernels

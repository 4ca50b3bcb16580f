// Counts calls of malloc and its relatives, which operator new, Eigen, OpenMP and the pool's small buffers all use.
#include <atomic>
#include <cstdlib>
#include <voxgrad/kernels.hpp>
#include <voxgrad/memory.hpp>

#include "support/expect.hpp"

// A program's own malloc takes the place of glibc's. Sanitizers need that place for themselves.
#if defined(__GLIBC__) && !defined(VOXGRAD_SANITIZED)

namespace {
std::atomic<std::int64_t> allocations = 0;
}

extern "C" {
void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

void* malloc(std::size_t size) noexcept { return ++allocations, __libc_malloc(size); }
void* calloc(std::size_t count, std::size_t size) noexcept { return ++allocations, __libc_calloc(count, size); }
void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return ++allocations, __libc_memalign(alignment, size);
}
}

namespace {

namespace kernels = vg::kernels;
using kernels::Algorithm;
using kernels::Pass;

template <class T>
void expect_no_allocation(Algorithm algorithm, int threads) {
  const vg::ConvOptions settings = {.padding = 1, .connections = vg::ConnectionTable::random(12, 100, 5)};
  const auto geometry = vg::ConvGeometry::conv3d({1, 12, 4, 5, 6}, {100, 12, 3, 3, 3}, settings);
  std::vector<T> x(12 * 120), weight(100 * 12 * 27), bias(100), y(100 * 120);
  kernels::Options options = {.algorithm = algorithm, .threads = threads};
  std::vector<std::byte> workspace(1);
  for (const Pass pass : {Pass::Output, Pass::InputGrad, Pass::WeightGrad}) {
    workspace.resize(std::max(workspace.size(), kernels::workspace_size(geometry, pass, vg::dtype_of<T>(), options)));
  }
  const auto all_passes = [&] {
    kernels::conv_output(geometry, x.data(), weight.data(), bias.data(), y.data(), options);
    kernels::conv_input_grad(geometry, y.data(), weight.data(), x.data(), options);
    kernels::conv_weight_grad(geometry, y.data(), x.data(), weight.data(), options);
    kernels::bias_grad(geometry, y.data(), bias.data(), options);
  };
  options.workspace = workspace;
  if (threads > 1) all_passes();  // OpenMP allocates when it starts its threads

  vg::reset_peak_memory();
  const std::int64_t before = allocations;
  all_passes();
  EXPECT_EQ(allocations - before, 0) << to_string(algorithm) << " on " << threads << " threads";
  EXPECT_EQ(vg::memory_stats().peak, vg::memory_stats().allocated);
}

TEST(Kernels, AllocateNothingWhenGivenAWorkspace) {
  const std::int64_t before = allocations;
  vg::zeros({1});
  ASSERT_GT(allocations, before) << "the counter does not count";

  for (const int threads : {1, 2}) {
    expect_no_allocation<double>(Algorithm::Auto, threads);
    for (const auto algorithm :
         {Algorithm::Auto, Algorithm::Reference, Algorithm::Gemm, Algorithm::Direct, Algorithm::Winograd}) {
      expect_no_allocation<float>(algorithm, threads);
    }
  }
}

}  // namespace
#endif

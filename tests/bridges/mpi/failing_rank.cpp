// Rank 1 fails, reports it and returns, as most programs do. The others must not wait for it for ever.
#include <cstdio>
#include <voxgrad/mpi.hpp>

int main() try {
  if (voxgrad::mpi::get_rank() == 1) throw voxgrad::Error("a bad scan");
  voxgrad::mpi::barrier();
} catch (const voxgrad::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

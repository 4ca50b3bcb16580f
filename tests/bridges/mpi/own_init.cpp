// A program that starts MPI itself, with too low a level of thread support, as two ranks that share two processors.
#include <mpi.h>
#include <sched.h>

#include <cstdlib>
#include <string>
#include <thread>
#include <voxgrad/mpi.hpp>
#include <voxgrad/parallel.hpp>

namespace {

void keep_two_processors() {
#ifdef __linux__
  cpu_set_t set;
  sched_getaffinity(0, sizeof set, &set);
  for (int i = CPU_SETSIZE - 1; CPU_COUNT(&set) > 2; --i) CPU_CLR(i, &set);
  sched_setaffinity(0, sizeof set, &set);
#endif
}

}  // namespace

int main() {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  keep_two_processors();
  unsetenv("OMP_NUM_THREADS");
  voxgrad::set_num_threads(8);
  voxgrad::mpi::barrier();
  const bool has_its_share = voxgrad::get_num_threads() == 1;

  bool is_refused = provided > MPI_THREAD_FUNNELED;
  std::thread([&] {
    try {
      voxgrad::mpi::barrier();
    } catch (const voxgrad::Error& error) {
      is_refused = std::string(error.what()).find("MPI_THREAD_SERIALIZED") != std::string::npos;
    }
  }).join();
  MPI_Finalize();
  return has_its_share && is_refused ? 0 : 1;
}

#include "launcher.hpp"

#include <algorithm>
#include <cstdlib>

#include "fail.hpp"
#include "log.hpp"

namespace voxgrad::mpi {
namespace {

/// The number in an environment variable, or -1 if it is not set.
long variable(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? -1 : std::strtol(text, nullptr, 10);
}

// Open MPI's mpirun sets the first. MPICH's and Intel's mpiexec, and srun --mpi=pmi2, set the second. Launchers that
// speak PMIx, such as srun --mpi=pmix, set only a rank, and Slurm then gives the size.
constexpr const char* open_mpi_size = "OMPI_COMM_WORLD_SIZE";
constexpr const char* pmi_size = "PMI_SIZE";
constexpr const char* pmix_rank = "PMIX_RANK";
constexpr const char* slurm_size = "SLURM_STEP_NUM_TASKS";

}  // namespace

bool may_have_other_ranks() {
  if (std::max(variable(open_mpi_size), variable(pmi_size)) > 1) return true;
  if (variable(pmix_rank) >= 0) return variable(open_mpi_size) != 1;
  if (variable(slurm_size) > 1) {
    log_warning(
        fmt::format("srun has started {} tasks without MPI, so each works on its own; add --mpi=pmix to make "
                    "them the ranks of one job",
                    variable(slurm_size)));
  }
  return false;
}

void check_world_size(int size) {
  const auto refuse = [&](const char* name) {
    fail(
        "mpi: the launcher has set {}={}, but MPI's world has {} rank{}; start the program with the launcher of the "
        "MPI that voxgrad was built with, or unset the variable",
        name, variable(name), size, size == 1 ? "" : "s");
  };
  // One launcher may run inside another, whose variables stay set. So it is enough that one of them is right.
  if (variable(open_mpi_size) == size || (size > 1 && variable(pmi_size) == size)) return;
  if (variable(open_mpi_size) > 1) refuse(open_mpi_size);
  if (size == 1 && variable(pmi_size) > 1) refuse(pmi_size);
  if (variable(pmix_rank) >= size) refuse(pmix_rank);
  if (size == 1 && variable(pmix_rank) >= 0 && variable(slurm_size) > 1) refuse(slurm_size);
}

}  // namespace voxgrad::mpi

// What the program that started this process (mpirun, mpiexec or srun) has told it in its environment.
#pragma once

namespace voxgrad::mpi {

/// Whether this process may be one of several ranks. If not, there is no reason to start MPI.
bool may_have_other_ranks();

/// Throws if a launcher has started several processes, but MPI sees a world of another size. That happens when the
/// launcher belongs to another MPI than the one that the program is linked with: each process then trains on its own.
void check_world_size(int size);

}  // namespace voxgrad::mpi

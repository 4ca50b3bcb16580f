#include "world.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <thread>
#include <voxgrad/parallel.hpp>

#include "fail.hpp"

namespace voxgrad::mpi {
namespace {

// What Open MPI's mpirun, Slurm's srun and MPICH's mpiexec tell each process. Starting MPI without them would start a
// daemon for nothing.
bool has_launcher() {
  return std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr || std::getenv("PMIX_RANK") != nullptr ||
         std::getenv("PMI_SIZE") != nullptr;
}

void finalize() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  if (finalized == 0) MPI_Finalize();
}

// FNV-1a, less one bit so that it can be negated.
std::int64_t fingerprint(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return static_cast<std::int64_t>(hash >> 1);
}

// MPI_Wait spins, which would take a processor from the rank that everyone is waiting for, as when one rank validates.
void wait_politely(MPI_Request& request) {
  using namespace std::chrono_literals;
  const auto patience = std::chrono::steady_clock::now() + 20ms;
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done == 0;) {
    if (std::chrono::steady_clock::now() < patience) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(200us);
    }
  }
}

}  // namespace

World& World::get() {
  static World world;
  return world;
}

World::World() {
  int initialized = 0;
  MPI_Initialized(&initialized);
  if (initialized == 0) {
    if (!has_launcher()) return;
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
    // At exit, a rank that failed has already printed its message, so the message outruns the end of the job.
    std::atexit(finalize);
  }
  MPI_Comm_dup(MPI_COMM_WORLD, &communicator_);
  MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_ARE_FATAL);  // nothing can be done about a lost connection
  MPI_Comm_rank(communicator_, &rank_);
  MPI_Comm_size(communicator_, &size_);
  share_processors();

  // Whoever calls MPI_Finalize, its first act is to delete the attributes of MPI_COMM_SELF.
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, this);
}

// Left alone, every rank on a machine would start a thread for each of its processors.
void World::share_processors() const {
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(communicator_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &machine);
  int neighbours = 1;
  MPI_Comm_size(machine, &neighbours);
  MPI_Comm_free(&machine);
  if (std::getenv("OMP_NUM_THREADS") != nullptr) return;
  set_num_threads(std::clamp<int>(::sysconf(_SC_NPROCESSORS_ONLN) / neighbours, 1, get_num_threads()));
}

int World::on_finalize(MPI_Comm /*self*/, int /*key*/, void* world, void* /*extra*/) {
  World& ending = *static_cast<World*>(world);
  if (ending.ended_rank_ < 0) ending.ended_rank_ = ending.answer({}, /*ending=*/true).ended_rank;
  return MPI_SUCCESS;
}

// The greatest x equals minus the greatest -x only if every rank has the same x.
World::Answers World::answer(std::string_view call, bool ending) {
  std::array<std::int64_t, 3> greatest = {fingerprint(call), -fingerprint(call), ending ? rank_ : -1};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, greatest.data(), greatest.size(), MPI_INT64_T, MPI_MAX, communicator_, &request);
  wait_politely(request);
  return {greatest[0] == -greatest[1], static_cast<int>(greatest[2])};
}

void World::roll_call(std::string_view op, std::string_view arguments) {
  if (size_ == 1) return;
  const Answers answers =
      ended_rank_ < 0 ? answer(fmt::format("{} {}", op, arguments), /*ending=*/false) : Answers{false, ended_rank_};
  ended_rank_ = answers.ended_rank;
  if (ended_rank_ >= 0) fail("{}: rank {} cannot go on, because rank {} has ended", op, rank_, ended_rank_);
  if (!answers.all_alike) {
    fail("{}: expected every rank to make this call, with the same shapes and dtypes; rank {} came with {:.300}", op,
         rank_, arguments.empty() ? "none" : arguments);
  }
}

}  // namespace voxgrad::mpi

#include "world.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <thread>
#include <vector>
#include <voxgrad/parallel.hpp>

#include "cpu_quota.hpp"
#include "fail.hpp"
#include "launcher.hpp"
#include "log.hpp"

namespace voxgrad::mpi {
namespace {

/// For each processor of the machine, 1 if this process may run on it, and otherwise 0.
std::vector<int> allowed_processors() {
#ifdef __linux__
  cpu_set_t set;
  std::vector<int> allowed(CPU_SETSIZE);
  const bool is_known = ::sched_getaffinity(0, sizeof set, &set) == 0;
  for (int i = 0; i < CPU_SETSIZE; ++i) allowed[i] = !is_known || CPU_ISSET(i, &set) ? 1 : 0;
  return allowed;
#else
  return std::vector<int>(std::thread::hardware_concurrency(), 1);
#endif
}

void finalize() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  if (finalized == 0) MPI_Finalize();
}

// The FNV-1a hash of the text, shortened to 63 bits so that it can be negated.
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
    if (!may_have_other_ranks()) return;
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
    // MPI is ended at exit and no sooner. By then a rank that failed has printed its message, which would be lost if
    // the launcher killed the job first.
    std::atexit(finalize);
  }
  int finalized = 0;
  MPI_Finalized(&finalized);
  if (finalized != 0) fail("mpi: the program has called MPI_Finalize already");
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
  check_world_size(size_);
  MPI_Query_thread(&thread_level_);
  check_thread("mpi");
  if (thread_level_ < MPI_THREAD_FUNNELED) {
    log_warning(
        "MPI was started without support for threads, which voxgrad uses; call MPI_Init_thread with "
        "MPI_THREAD_SERIALIZED in the place of MPI_Init");
  }

  MPI_Comm_dup(MPI_COMM_WORLD, &communicator_);
  MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_ARE_FATAL);  // nothing can be done about a lost connection
  MPI_Comm_rank(communicator_, &rank_);
  share_processors();

  // MPI_Finalize starts by deleting the attributes of MPI_COMM_SELF, so this has `on_finalize` run whoever calls it.
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, this);
}

// OpenMP's threads never call MPI, but they exist, which needs MPI_THREAD_FUNNELED. To call from another thread than
// the one that started MPI needs MPI_THREAD_SERIALIZED. A program that starts MPI itself may have asked for neither.
void World::check_thread(std::string_view op) const {
  int is_main = 0;
  MPI_Is_thread_main(&is_main);
  if (is_main == 0 && thread_level_ < MPI_THREAD_SERIALIZED) {
    fail(
        "{}: this MPI may be called only from the thread that started it; ask MPI_Init_thread for "
        "MPI_THREAD_SERIALIZED",
        op);
  }
}

// Left alone, every rank on a machine would start a thread for each processor that it may run on. A processor that
// several ranks may use is divided among them, and so is a container's CPU quota.
void World::share_processors() const {
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(communicator_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &machine);
  int ranks_here = 1;
  MPI_Comm_size(machine, &ranks_here);
  const std::vector<int> allowed = allowed_processors();
  std::vector<int> users(allowed.size());
  MPI_Allreduce(allowed.data(), users.data(), allowed.size(), MPI_INT, MPI_SUM, machine);
  MPI_Comm_free(&machine);
  if (std::getenv("OMP_NUM_THREADS") != nullptr) return;

  double share = 0;
  for (std::size_t i = 0; i < allowed.size(); ++i) share += allowed[i] == 1 ? 1.0 / users[i] : 0;
  if (const std::optional<int> quota = cpu_quota()) share = std::min(share, 1.0 * *quota / ranks_here);
  set_num_threads(std::clamp<int>(share + 1e-6, 1, get_num_threads()));
}

int World::on_finalize(MPI_Comm /*self*/, int /*key*/, void* world, void* /*extra*/) {
  World& ending = *static_cast<World*>(world);
  if (ending.ended_rank_ < 0) ending.ended_rank_ = ending.answer({}, /*ending=*/true).ended_rank;
  return MPI_SUCCESS;
}

// One reduction finds both the greatest hash and, as the greatest of the negated hashes, the least. They are equal only
// if every rank has made the same call.
World::Answers World::answer(std::string_view call, bool ending) {
  std::array<std::int64_t, 3> greatest = {fingerprint(call), -fingerprint(call), ending ? rank_ : -1};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, greatest.data(), greatest.size(), MPI_INT64_T, MPI_MAX, communicator_, &request);
  wait_politely(request);
  return {greatest[0] == -greatest[1], static_cast<int>(greatest[2])};
}

void World::roll_call(std::string_view op, std::string_view arguments) {
  if (size_ == 1) return;
  if (ended_rank_ < 0) check_thread(op);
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

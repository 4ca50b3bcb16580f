#pragma once
#include <mpi.h>

#include <string>
#include <string_view>

namespace voxgrad::mpi {

/// The ranks of this job, on a communicator of their own so that a program's other messages never mix with these.
///
/// MPI waits for ever on a rank that never comes. So each call starts with a roll call: a small exchange in which
/// the ranks compare what they are about to do. A rank that ends takes part in one last roll call, to say so.
class World {
 public:
  static World& get();

  int rank() const { return rank_; }
  int size() const { return size_; }
  MPI_Comm communicator() const { return communicator_; }

  /// Waits for the other ranks. Throws, on each of them, unless all came with the same op and arguments.
  void roll_call(std::string_view op, std::string_view arguments);

 private:
  struct Answers {
    bool all_alike;
    int ended_rank;  // or -1
  };

  World();
  Answers answer(std::string_view call, bool ending);
  void check_thread(std::string_view op) const;
  void share_processors() const;
  static int on_finalize(MPI_Comm self, int key, void* world, void* extra);

  MPI_Comm communicator_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  int thread_level_ = MPI_THREAD_SINGLE;
  int ended_rank_ = -1;
};

}  // namespace voxgrad::mpi

// GDCM ends the process on files that it does not expect, some of them valid, and a decoder that is given damaged data
// can crash or never return. So all the work on DICOM files is done in a child process, which sends its results back.
#pragma once
#include <sys/types.h>

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace voxgrad::itk_bridge {

/// The child's end of the pipe.
class ToParent {
 public:
  void send(std::span<const char> bytes) const;
  template <class T>
  requires std::is_trivially_copyable_v<T>
  void send_all(const std::vector<T>& values) const {
    send({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
  }

  /// Names what the parent is to blame for an error, and ends the child unless it calls this again within so many
  /// seconds of processor time.
  void start_on(std::string_view name, std::int64_t seconds) const;
};

class ChildProcess {
 public:
  /// Runs `work` in a copy of this process. That copy has only the calling thread, so `work` must take no lock that
  /// another thread might have held: it makes no tensor, and logs nothing.
  explicit ChildProcess(const std::function<void(const ToParent&)>& work);
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  /// What the child sent next, valid until the next call. Throws the child's error instead, or the cause of its death.
  std::string_view receive();
  template <class T>
  requires std::is_trivially_copyable_v<T> std::vector<T> receive_all() {
    const std::string_view bytes = receive();
    std::vector<T> values(bytes.size() / sizeof(T));
    bytes.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(T));
    return values;
  }

  /// Throws an error about what the child has last started on.
  [[noreturn]] void blame(std::string_view problem) const;

 private:
  void read_exactly(void* bytes, std::size_t count);
  /// Returns its status.
  int end_child();

  pid_t child_ = 0;
  int pipe_ = -1;
  std::string working_on_;
  std::string message_;
};

}  // namespace voxgrad::itk_bridge

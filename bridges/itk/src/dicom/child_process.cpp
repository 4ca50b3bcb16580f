#include "dicom/child_process.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "fail.hpp"

namespace voxgrad::itk_bridge {
namespace {

/// The child's end of the pipe. It closes every descriptor above this one.
constexpr int parent_pipe = 3;

enum class MessageKind : std::uint64_t { Result, WorkingOn, Failure };

struct MessageHead {
  MessageKind kind;
  std::uint64_t size;
};

void write_to_parent(const char* bytes, std::size_t count) {
  while (count > 0) {
    const ssize_t written = ::write(parent_pipe, bytes, count);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) ::_exit(1);  // the parent has lost interest
    bytes += written;
    count -= written;
  }
}

void send_message(MessageKind kind, std::span<const char> bytes) {
  const MessageHead head = {kind, bytes.size()};
  write_to_parent(reinterpret_cast<const char*>(&head), sizeof head);
  write_to_parent(bytes.data(), bytes.size());
}

/// The child holds none of the program's files and locks, prints nothing, runs none of its crash handlers, and leaves
/// no core file with a patient's data in it.
void detach_from_program(int pipe) {
  ::dup2(pipe, parent_pipe);
  ::closefrom(parent_pipe + 1);
  ::dup2(::open("/dev/null", O_WRONLY), STDERR_FILENO);
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  sigset_t fatal;
  sigemptyset(&fatal);
  for (const int number : {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) {
    std::signal(number, SIG_DFL);
    sigaddset(&fatal, number);
  }
  ::sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
  const rlimit none = {};
  ::setrlimit(RLIMIT_CORE, &none);
}

[[noreturn]] void run_child(int pipe, const std::function<void(const ToParent&)>& work) noexcept {
  detach_from_program(pipe);
  try {
    work(ToParent());
  } catch (const std::bad_alloc&) {
    send_message(MessageKind::Failure, std::string_view("there is not enough memory to read it"));
  } catch (const std::exception& error) {
    send_message(MessageKind::Failure, std::string_view(error.what()));
  }
  ::_exit(0);  // not exit(), which would flush the program's buffers and run its destructors a second time
}

}  // namespace

void ToParent::send(std::span<const char> bytes) const { send_message(MessageKind::Result, bytes); }

void ToParent::start_on(std::string_view name, std::int64_t seconds) const {
  send_message(MessageKind::WorkingOn, name);
  const itimerval limit = {.it_interval = {}, .it_value = {.tv_sec = seconds, .tv_usec = 0}};
  ::setitimer(ITIMER_PROF, &limit, nullptr);
}

ChildProcess::ChildProcess(const std::function<void(const ToParent&)>& work) {
  std::array<int, 2> ends = {};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}", std::generic_category().message(errno));
  ::fcntl(ends[0], F_SETPIPE_SZ, 1 << 20);  // room for a whole slice, so that the two processes work side by side
  child_ = ::fork();
  if (child_ == 0) run_child(ends[1], work);
  const int cause = errno;
  ::close(ends[1]);
  pipe_ = ends[0];
  if (child_ > 0) return;
  ::close(pipe_);
  fail("cannot start a process to read it: {}", std::generic_category().message(cause));
}

ChildProcess::~ChildProcess() {
  ::close(pipe_);
  if (child_ > 0) ::kill(child_, SIGKILL);
  end_child();
}

int ChildProcess::end_child() {
  int status = 0;
  while (child_ > 0 && ::waitpid(child_, &status, 0) < 0 && errno == EINTR) continue;
  child_ = 0;
  return status;
}

void ChildProcess::read_exactly(void* bytes, std::size_t count) {
  for (std::size_t done = 0; done < count;) {
    const ssize_t got = ::read(pipe_, static_cast<char*>(bytes) + done, count - done);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) {
      const int status = end_child();
      const bool is_late = WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF;
      blame(fmt::format("the library that decodes it {}; it is damaged, or of a kind that the library does not support",
                        is_late ? "did not come to an end" : "crashed"));
    }
    done += got;
  }
}

void ChildProcess::blame(std::string_view problem) const {
  fail("{}{}{}", working_on_, working_on_.empty() ? "" : ": ", problem);
}

std::string_view ChildProcess::receive() {
  while (true) {
    MessageHead head = {};
    read_exactly(&head, sizeof head);
    message_.resize(head.size);
    read_exactly(message_.data(), message_.size());
    if (head.kind == MessageKind::Result) return message_;
    if (head.kind == MessageKind::Failure) blame(message_);
    working_on_ = message_;
  }
}

}  // namespace voxgrad::itk_bridge

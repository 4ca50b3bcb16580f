#include "bytes/input_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <new>
#include <system_error>

#include "stored_numbers.hpp"

namespace voxgrad {
namespace {

std::string last_system_error() { return std::generic_category().message(errno); }

bool starts_like_gzip(int descriptor) {
  std::array<unsigned char, 2> magic = {};
  return ::pread(descriptor, magic.data(), magic.size(), 0) == 2 && magic[0] == 0x1f && magic[1] == 0x8b;
}

}  // namespace

InputFile::InputFile(std::string_view op, const std::filesystem::path& path, Gzip gzip)
    : name_(fmt::format("{}: {}", op, path.string())) {
  try {
    open(path, gzip);
  } catch (...) {
    close();
    throw;
  }
}

InputFile::~InputFile() { close(); }

void InputFile::open(const std::filesystem::path& path, Gzip gzip) {
  descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);  // without O_NONBLOCK, a pipe would hang
  struct stat status = {};
  if (descriptor_ < 0 || ::fstat(descriptor_, &status) != 0) refuse("cannot open it: {}", last_system_error());
  if (!S_ISREG(status.st_mode))
    refuse("expected a file, got a {}", S_ISDIR(status.st_mode) ? "folder" : "pipe or device");
  capacity_ = status.st_size;
  if (capacity_ == 0) refuse("the file is empty");

  if (gzip == Gzip::IfItIs && starts_like_gzip(descriptor_)) {
    stream_ = gzdopen(descriptor_, "rb");
    if (stream_ == nullptr) throw std::bad_alloc();
    capacity_ *= best_deflate_ratio;
  }
}

void InputFile::close() {
  if (stream_ != nullptr) {
    gzclose(stream_);
  } else if (descriptor_ >= 0) {
    ::close(descriptor_);
  }
}

void InputFile::require(std::int64_t bytes, std::string_view what) const {
  if (bytes <= remaining()) return;
  refuse("the file is truncated: expected {} bytes for {}, but {}{} are left", bytes, what,
         stream_ != nullptr ? "at most " : "", remaining());
}

// Returns 0 at the end of the file.
std::int64_t InputFile::read_some(void* destination, std::int64_t bytes) {
  const auto wanted = static_cast<unsigned>(std::min<std::int64_t>(bytes, 1 << 30));
  const std::int64_t got = unpack_              ? unpack_(destination, wanted)
                           : stream_ != nullptr ? gzread(stream_, destination, wanted)
                                                : ::read(descriptor_, destination, wanted);
  if (got < 0) {
    int code = Z_ERRNO;
    if (stream_ != nullptr) gzerror(stream_, &code);
    if (code == Z_ERRNO) refuse("cannot read it: {}", last_system_error());
    refuse("the file is damaged: its gzip data do not decompress, or fail their checksum");
  }
  position_ += got;
  return got;
}

void InputFile::read(void* destination, std::int64_t bytes, std::string_view what) {
  for (std::int64_t done = 0; done < bytes;) {
    const std::int64_t got = read_some(static_cast<char*>(destination) + done, bytes - done);
    if (got == 0) refuse("the file is truncated: it ends after {} bytes, within {}", position_, what);
    done += got;
  }
}

std::string InputFile::read_text(std::int64_t bytes, std::string_view what) {
  require(bytes, what);
  std::string text(bytes, '\0');
  read(text.data(), bytes, what);
  return text;
}

void InputFile::skip_to(std::int64_t position, std::string_view what) {
  require(position - position_, what);
  std::array<char, 4096> skipped;
  while (position_ < position) read(skipped.data(), std::min<std::int64_t>(position - position_, skipped.size()), what);
}

void InputFile::check_end() {
  if (stream_ == nullptr) return;
  std::array<char, 4096> rest;
  while (read_some(rest.data(), rest.size()) > 0) continue;
  // If the file ran out just as the last data were delivered, zlib has not yet noticed that the trailer is cut short.
  // It looks again once its end-of-file flag is cleared.
  gzclearerr(stream_);
  read_some(rest.data(), 1);
  int code = Z_OK;
  gzerror(stream_, &code);
  if (code == Z_BUF_ERROR) refuse("the file is truncated: its gzip stream ends early");
}

}  // namespace voxgrad

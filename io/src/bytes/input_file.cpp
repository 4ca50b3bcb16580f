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

bool starts_like_gzip(int descriptor, std::int64_t offset) {
  std::array<unsigned char, 2> magic = {};
  return ::pread(descriptor, magic.data(), magic.size(), offset) == 2 && magic[0] == 0x1f && magic[1] == 0x8b;
}

}  // namespace

// zlib's own gzread is not used, because its releases differ in how they report a stream that is cut short.
struct InputFile::Inflater {
  z_stream state = {};
  std::array<unsigned char, 1 << 16> input;
  std::int64_t offset = 0;  // in the file, of what follows `input`
  bool has_ended = false;

  Inflater() {
    if (inflateInit2(&state, 16 + MAX_WBITS) != Z_OK) throw std::bad_alloc();  // adding 16 asks for gzip's wrapper
  }
  ~Inflater() { inflateEnd(&state); }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
};

InputFile::InputFile(std::string_view op, const std::filesystem::path& path, Gzip gzip)
    : name_(fmt::format("{}: {}", op, path.string())) {
  try {
    open(path, gzip);
  } catch (...) {
    close();
    throw;
  }
}

InputFile::InputFile(std::string name, std::int64_t size, Unpack unpack)
    : name_(std::move(name)), unpack_(std::move(unpack)), capacity_(size) {}

InputFile::~InputFile() { close(); }

void InputFile::open(const std::filesystem::path& path, Gzip gzip) {
  descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);  // without O_NONBLOCK, a pipe would hang
  struct stat status = {};
  if (descriptor_ < 0 || ::fstat(descriptor_, &status) != 0) refuse("cannot open it: {}", last_system_error());
  if (!S_ISREG(status.st_mode))
    refuse("expected a file, got a {}", S_ISDIR(status.st_mode) ? "folder" : "pipe or device");
  capacity_ = status.st_size;
  if (capacity_ == 0) refuse("the file is empty");

  if (gzip == Gzip::IfItIs && starts_like_gzip(descriptor_, 0)) {
    stream_ = std::make_unique<Inflater>();
    capacity_ *= best_deflate_ratio;
  }
}

void InputFile::close() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void InputFile::require(std::int64_t bytes, std::string_view what) const {
  if (bytes <= remaining()) return;
  refuse("the file is truncated: expected {} bytes for {}, but {}{} are left", bytes, what,
         stream_ != nullptr ? "at most " : "", remaining());
}

// Returns 0 at the end of the stream, and where the file ends before it.
std::int64_t InputFile::inflate_some(void* destination, unsigned bytes) {
  z_stream& state = stream_->state;
  state.next_out = static_cast<Bytef*>(destination);
  state.avail_out = bytes;
  while (state.avail_out == bytes && !stream_->has_ended) {
    if (state.avail_in == 0) {
      const ssize_t got = ::pread(descriptor_, stream_->input.data(), stream_->input.size(), stream_->offset);
      if (got < 0) refuse("cannot read it: {}", last_system_error());
      state.next_in = stream_->input.data();
      state.avail_in = got;
      stream_->offset += got;
    }
    const int code = inflate(&state, Z_NO_FLUSH);
    if (code == Z_BUF_ERROR) break;  // it can do nothing without more input
    if (code == Z_MEM_ERROR) throw std::bad_alloc();
    if (code == Z_STREAM_END) {  // another stream may follow; anything else is ignored, as gzip does
      stream_->has_ended = !starts_like_gzip(descriptor_, stream_->offset - state.avail_in);
      inflateReset(&state);
    } else if (code != Z_OK) {
      refuse("the file is damaged: its gzip data do not decompress, or fail their checksum");
    }
  }
  return bytes - state.avail_out;
}

// Returns 0 at the end of the file.
std::int64_t InputFile::read_some(void* destination, std::int64_t bytes) {
  const auto wanted = static_cast<unsigned>(std::min<std::int64_t>(bytes, 1 << 30));
  const std::int64_t got = unpack_              ? unpack_(destination, wanted)
                           : stream_ != nullptr ? inflate_some(destination, wanted)
                                                : ::read(descriptor_, destination, wanted);
  if (got < 0) refuse("cannot read it: {}", last_system_error());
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
  if (!stream_->has_ended) refuse("the file is truncated: its gzip stream ends early");
}

}  // namespace voxgrad

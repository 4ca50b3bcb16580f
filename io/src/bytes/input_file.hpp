#pragma once
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "fail.hpp"

namespace voxgrad {

/// A file that is read once, from front to back. Every error starts with the op and the file's name.
class InputFile {
 public:
  enum class Gzip { Never, IfItIs };

  InputFile(std::string_view op, const std::filesystem::path& path, Gzip gzip = Gzip::Never);
  /// A file inside an archive, of `size` bytes. `unpack` gives up to so many of them, and returns how many it gave.
  using Unpack = std::function<std::int64_t(void* destination, unsigned bytes)>;
  InputFile(std::string name, std::int64_t size, Unpack unpack);
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  /// The most bytes that can still come: exact for a plain file, and an upper bound for a compressed one.
  std::int64_t remaining() const { return capacity_ - position_; }
  /// Refuses the file unless it can still hold `bytes`. Call it before allocating what a header asks for.
  void require(std::int64_t bytes, std::string_view what) const;

  /// Reads exactly `bytes`, or refuses the file. `what` names them in the message.
  void read(void* destination, std::int64_t bytes, std::string_view what);
  std::string read_text(std::int64_t bytes, std::string_view what);
  /// Moves forward to `position`, counted in uncompressed bytes.
  void skip_to(std::int64_t position, std::string_view what);
  /// Reads a compressed file to its end, where gzip keeps the checksum and the length, and refuses it if they are
  /// wrong or missing.
  void check_end();

  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) const {
    fail("{}: {}", name_, fmt::format(message, std::forward<Args>(args)...));
  }

 private:
  void open(const std::filesystem::path& path, Gzip gzip);
  void close();
  std::int64_t inflate_some(void* destination, unsigned bytes);
  std::int64_t read_some(void* destination, std::int64_t bytes);

  std::string name_;
  int descriptor_ = -1;
  struct Inflater;
  std::unique_ptr<Inflater> stream_;  // only for a gzip file
  Unpack unpack_;
  std::int64_t capacity_ = 0;
  std::int64_t position_ = 0;
};

}  // namespace voxgrad

#pragma once
#include <filesystem>
#include <string>
#include <vector>

/// An empty folder that is removed with this object:  save_npy(folder / "x.npy", x);
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

  /// Makes a file, and returns its path.
  std::filesystem::path write(const std::string& name, const std::string& bytes) const;
  std::string read(const std::string& name) const;
  /// What the folder holds, sorted.
  std::vector<std::string> names() const;

 private:
  std::filesystem::path path_;
};

#pragma once
#include <filesystem>

namespace voxgrad {

/// A folder for temporary files. It starts empty, and is removed with all that it holds when this object ends.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(std::filesystem::path folder);
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

 private:
  void remove() const noexcept;

  std::filesystem::path folder_;
};

}  // namespace voxgrad

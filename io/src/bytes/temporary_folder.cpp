#include "temporary_folder.hpp"
#include "atomic_file.hpp"

namespace voxgrad {

TemporaryFolder::TemporaryFolder(std::filesystem::path folder) : folder_(std::move(folder)) {
  remove();  // what a killed process has left
  make_folder(folder_);
}

TemporaryFolder::~TemporaryFolder() { remove(); }

void TemporaryFolder::remove() const noexcept {
  try {
    std::filesystem::remove_all(folder_);
  } catch (const std::exception&) {
    return;  // the files only take up room, and the next start tries again
  }
}

}  // namespace voxgrad

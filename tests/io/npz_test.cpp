// Archives that NumPy wrote (see tests/expected/archives.py).
#include <fstream>
#include <sstream>
#include <voxgrad/npy.hpp>

#include "support/expect.hpp"
#include "support/scratch_folder.hpp"

namespace {

const std::vector<std::string> archives = {VOXGRAD_SOURCE_DIR "/tests/expected/stored.npz",
                                           VOXGRAD_SOURCE_DIR "/tests/expected/compressed.npz"};

void expect_numpys_arrays(const vg::StateDict& arrays) {
  EXPECT_TRUE(is_identical(arrays.at("images"), vg::arange(24).reshape({1, 2, 3, 4}).to(vg::DType::UInt8)));
  EXPECT_TRUE(is_identical(arrays.at("fortran"), vg::tensor({0.5, 1, 2, 3, 4, 5}, {2, 3})));
}

TEST(Npz, ReadsStoredAndCompressedArrays) {
  for (const std::string& archive : archives) {
    const vg::StateDict arrays = vg::load_npz(archive);
    EXPECT_EQ(arrays.size(), 2);
    expect_numpys_arrays(arrays);
  }
}

TEST(Npz, ADamagedByteIsRefusedOrChangesNoValue) {
  const ScratchFolder folder;
  for (const std::string& archive : archives) {
    std::ostringstream whole;
    whole << std::ifstream(archive, std::ios::binary).rdbuf();
    const std::size_t list_of_names = whole.str().find("PK\1\2");
    for (std::size_t place = 0; place < list_of_names; ++place) {
      std::string bytes = whole.str();
      bytes[place] ^= 0x10;
      try {
        expect_numpys_arrays(vg::load_npz(folder.write("bad.npz", bytes)));
      } catch (const vg::Error& error) {
        EXPECT_NE(std::string(error.what()).find("bad.npz"), std::string::npos);
      }
    }
    EXPECT_TRUE(
        throws([&] { vg::load_npz(folder.write("cut.npz", whole.str().substr(0, 200))); }, {"cut.npz", "truncated"}));
  }
}

}  // namespace

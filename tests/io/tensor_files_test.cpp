// safetensors, checkpoints and .npy, and what every save promises.
#include <sys/resource.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <voxgrad/checkpoint.hpp>
#include <voxgrad/nifti.hpp>
#include <voxgrad/npy.hpp>
#include <voxgrad/png.hpp>
#include <voxgrad/random.hpp>

#include "io/bytes.hpp"
#include "support/expect.hpp"
#include "support/scratch_folder.hpp"

namespace {

using std::int64_t, std::uint16_t;
using vg::DType;
namespace fs = std::filesystem;

// Every dtype, in views, scalars and empty tensors.
vg::StateDict assorted_tensors() {
  vg::Generator generator(1);
  vg::StateDict tensors = {{"odd \"name\" é/[", vg::tensor({NAN, -0.0, INFINITY})}};
  for (const DType dtype :
       {DType::Float32, DType::Float64, DType::Int32, DType::Bool, DType::UInt8, DType::UInt16, DType::Int16}) {
    for (const vg::Shape& shape : {vg::Shape{}, {5}, {2, 0, 3}, {3, 4, 5}, {1, 2, 3, 2, 3}}) {
      const vg::Tensor values = vg::randint(100, shape, generator).to(dtype);
      tensors[to_string(dtype) + vg::to_string(shape)] = shape.size() > 1 ? values.transpose(0, -1) : values;
    }
  }
  return tensors;
}

void expect_identical(const vg::StateDict& got, const vg::StateDict& want) {
  ASSERT_EQ(got.size(), want.size());
  for (const auto& [name, tensor] : want) EXPECT_TRUE(is_identical(got.at(name), tensor)) << name;
}

class Safetensors : public testing::Test {
 protected:
  vg::StateDict load(const std::string& json, const std::string& data) {
    return vg::load_safetensors(folder.write("w.safetensors", bytes<std::uint64_t>({json.size()}) + json + data));
  }
  vg::Tensor load_one(const std::string& dtype, const std::string& shape, const std::string& data) {
    const std::string offsets = "[0," + std::to_string(data.size()) + "]";
    return load(R"({"x":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}}", data)
        .at("x");
  }
  ScratchFolder folder;
};

TEST_F(Safetensors, WritesTheBytesOfTheSpecification) {
  vg::save_safetensors(folder / "w", {{"a", vg::tensor({7}, DType::UInt8)}, {"b", vg::tensor({1.5})}}, {{"k", "v"}});
  const std::string json = R"({"__metadata__":{"k":"v"},"a":{"data_offsets":[4,5],"dtype":"U8","shape":[1]},)"
                           R"("b":{"data_offsets":[0,4],"dtype":"F32","shape":[1]}}     )";
  EXPECT_EQ(folder.read("w"), bytes<std::uint64_t>({136}) + json + bytes({1.5F}) + "\7");
}

TEST_F(Safetensors, WhatIsSavedLoadsEqual) {
  const vg::Metadata metadata = {{"plan", R"({"a": [[[[[[[[[["\"é"]]]]]]]]]]})"}};
  vg::save_safetensors(folder / "w", assorted_tensors(), metadata);
  expect_identical(vg::load_safetensors(folder / "w"), assorted_tensors());
  EXPECT_EQ(vg::load_safetensors_metadata(folder / "w"), metadata);
  vg::save_safetensors(folder / "w", {});
  EXPECT_TRUE(vg::load_safetensors(folder / "w").empty());
}

TEST_F(Safetensors, ConvertsTheDtypesThatTensorsLack) {
  EXPECT_TRUE(is_identical(load_one("F16", "[5]", bytes<uint16_t>({0x3c00, 0xc100, 0x0001, 0x7bff, 0xfc00})),
                           vg::tensor({1, -2.5, 0x1p-24, 65504, -INFINITY})));
  EXPECT_TRUE(std::isnan(load_one("F16", "[]", bytes<uint16_t>({0x7e00})).item()));
  EXPECT_TRUE(is_identical(load_one("BF16", "[2]", bytes<uint16_t>({0x3f80, 0xc020})), vg::tensor({1, -2.5})));
  EXPECT_TRUE(is_identical(load_one("I8", "[1]", "\xff"), vg::tensor({-1}, DType::Int16)));
  EXPECT_TRUE(is_identical(load_one("BOOL", "[1]", "\x7f"), vg::tensor({1}, DType::Bool)));
  EXPECT_TRUE(is_identical(load_one("I64", "[2]", bytes<int64_t>({-2147483648, 2147483647})),
                           vg::tensor({-2147483648, 2147483647}, DType::Int32)));
  EXPECT_TRUE(throws([&] { load_one("I64", "[1]", bytes<int64_t>({2147483648})); },
                     {"w.safetensors", "\"x\"", "int32", "2147483648"}));
}

TEST_F(Safetensors, RefusesABadHeaderByName) {
  EXPECT_TRUE(throws([&] { load_one("F8_E4M3", "[1]", "a"); }, {"w.safetensors", "F8_E4M3"}));
  EXPECT_TRUE(throws([&] { load_one("F32", "[2]", "abcd"); }, {"w.safetensors", "8 bytes", "(0, 4)"}));
  for (const std::string shape : {"[-1]", "[1.5]", "1", "[[1]]", "[18446744073709551615]"}) {
    EXPECT_TRUE(throws([&] { load_one("U8", shape, "a"); }, {"w.safetensors", "shape"})) << shape;
  }
  EXPECT_TRUE(throws([&] { load_one("U8", "[4294967296,4294967296,0]", ""); }, {"w.safetensors", "impossible"}));
  for (const std::string json : {"", "[]", "{", R"({"x":1})", R"({"x":{}})", R"({"__metadata__":{"a":1}})"}) {
    EXPECT_TRUE(throws([&] { load(json, ""); }, {"w.safetensors", "expected"})) << json;
  }
  EXPECT_TRUE(throws([&] { load(std::string(100000, '['), ""); }, {"w.safetensors", "JSON"}));

  const std::string entry = R"({"dtype":"U8","shape":[1],"data_offsets":[0,1]})";
  EXPECT_TRUE(throws([&] { load(R"({"a":)" + entry + R"(,"b":)" + entry + "}", "a"); }, {"start at byte 1"}));
  EXPECT_TRUE(throws([&] { load(R"({"a":)" + entry + "}", "ab"); }, {"1 bytes of tensors, got 2"}));
  EXPECT_TRUE(
      throws([&] { load(R"({"x":{"dtype":"U8","shape":[1000000000000],"data_offsets":[0,1000000000000]}})", ""); },
             {"w.safetensors", "truncated"}));
  EXPECT_TRUE(throws([&] { vg::load_safetensors(folder.write("w.pt", "PK\3\4 and so on")); }, {"w.pt", "torch.save"}));
}

TEST_F(Safetensors, RefusesWhatItCannotSave) {
  EXPECT_TRUE(throws([&] { vg::save_safetensors(folder / "w", {{"bias", {}}}); }, {"\"bias\"", "undefined"}));
  EXPECT_TRUE(throws([&] { vg::save_safetensors(folder / "w", {{"__metadata__", vg::ones({})}}); }, {"__metadata__"}));
  EXPECT_TRUE(throws([&] { vg::save_safetensors(folder / "w", {}, {{"name", "caf\xe9"}}); }, {"UTF-8"}));
  EXPECT_TRUE(folder.names().empty());
}

TEST_F(Safetensors, ValuesSurviveSavingOverTheirOwnFile) {
  vg::save_safetensors(folder / "w", assorted_tensors());
  const vg::StateDict loaded = vg::load_safetensors(folder / "w");
  vg::save_safetensors(folder / "w", loaded);
  expect_identical(loaded, assorted_tensors());
  expect_identical(vg::load_safetensors(folder / "w"), assorted_tensors());
}

TEST(Checkpoint, KeepsItsPartsApart) {
  const ScratchFolder folder;
  vg::save_checkpoint(folder / "c", {{"model", assorted_tensors()}, {"stateless", {}}}, {{"step", "12"}});
  const vg::Checkpoint checkpoint = vg::load_checkpoint(folder / "c");
  expect_identical(checkpoint.at("model"), assorted_tensors());
  EXPECT_TRUE(checkpoint.at("stateless").empty());
  EXPECT_EQ(checkpoint.metadata, (vg::Metadata{{"step", "12"}}));
  EXPECT_TRUE(throws([&] { checkpoint.at("net"); }, {"\"net\"", "\"model\", \"stateless\""}));
}

TEST(Checkpoint, RefusesOtherFilesAndLaterVersions) {
  const ScratchFolder folder;
  vg::save_safetensors(folder / "weights", {});
  EXPECT_TRUE(throws([&] { vg::load_checkpoint(folder / "weights"); }, {"weights", "load_safetensors"}));
  vg::save_safetensors(folder / "future", {}, {{"voxgrad.checkpoint_version", "2"}});
  EXPECT_TRUE(throws([&] { vg::load_checkpoint(folder / "future"); }, {"future", "version 1, got 2"}));
  EXPECT_TRUE(throws([&] { vg::save_checkpoint(folder / "c", {{"a/b", {}}}); }, {"a/b"}));
  EXPECT_TRUE(throws([&] { vg::save_checkpoint(folder / "c", {}, {{"voxgrad.x", ""}}); }, {"reserved"}));
}

class Npy : public testing::Test {
 protected:
  vg::Tensor load(const std::string& header, const std::string& data, char version = 1) {
    const std::string length = bytes<std::uint64_t>({header.size()}).substr(0, version == 1 ? 2 : 4);
    return vg::load_npy(folder.write("a.npy", "\x93NUMPY" + std::string{version, 0} + length + header + data));
  }
  ScratchFolder folder;
};

TEST_F(Npy, OrderAndByteOrderChangeNoValue) {
  const vg::Tensor want = vg::tensor({1, 2, 3, 4, 5, 6}, {2, 3});
  const std::string rows = bytes<float>({1, 2, 3, 4, 5, 6});
  EXPECT_TRUE(is_identical(load("{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }", rows), want));
  EXPECT_TRUE(is_identical(load(R"({"shape":(2L,3L),"fortran_order":False,"descr":"<f4"})", rows, 2), want));
  const vg::Tensor columns =
      load("{'descr': '>f4', 'fortran_order': True, 'shape': (2, 3), }", bytes<float>({1, 4, 2, 5, 3, 6}, true), 3);
  EXPECT_TRUE(is_identical(columns, want));
  EXPECT_TRUE(columns.is_contiguous());
  EXPECT_TRUE(is_identical(load("{'descr': '>i8', 'fortran_order': True, 'shape': (), }", bytes<int64_t>({-3}, true)),
                           vg::full({}, -3, DType::Int32)));
}

TEST_F(Npy, WhatIsSavedLoadsEqual) {
  for (const auto& [name, tensor] : assorted_tensors()) {
    vg::save_npy(folder / "a.npy", tensor);
    EXPECT_TRUE(is_identical(vg::load_npy(folder / "a.npy"), tensor)) << name;
    EXPECT_EQ((fs::file_size(folder / "a.npy") - tensor.numel() * size_of(tensor.dtype())) % 64, 0U);
  }
}

TEST_F(Npy, RefusesABadHeaderByName) {
  const auto refuses = [&](const std::string& descr, const std::string& shape, const std::string& why) {
    const std::string header = "{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape;
    return throws([&] { load(header, "abcd"); }, {"a.npy", why});
  };
  EXPECT_TRUE(refuses("'|O'", "(1,)", "'|O'"));
  EXPECT_TRUE(refuses("'<c8'", "(1,)", "'<c8'"));
  EXPECT_TRUE(refuses("''", "(1,)", "dtype"));
  EXPECT_TRUE(refuses("[('a', '<f4')]", "(1,)", "records"));
  EXPECT_TRUE(refuses("'<f4'", "(1,", "shape"));
  EXPECT_TRUE(refuses("'<f4'", "(-1,)", "impossible"));
  EXPECT_TRUE(refuses("'<f4'", "(1000000, 1000000)", "truncated"));
  EXPECT_TRUE(throws([&] { vg::load_npy(folder.write("a.npz", "PK\3\4 and so on")); }, {"a.npz", "load_npz"}));
}

// Each way to save, under a name that suits it. The old file is small, and the new one passes `room`.
class Saving : public testing::Test {
 protected:
  static constexpr rlim_t room = 2000;
  using Save = std::function<void(const fs::path& path, const vg::Tensor& data)>;
  const std::map<std::string, Save> savers = {
      {"a.npy", vg::save_npy},
      {"a.png", vg::write_png},
      {"a.nii.gz", [](const auto& path, const auto& data) { vg::write_nifti(path, data); }},
      {"a.safetensors",
       [](const auto& path, const auto& data) {
         vg::save_safetensors(path, {{"x", data}});
       }},
      {"a.checkpoint", [](const auto& path, const auto& data) {
         vg::save_checkpoint(path, {{"model", {{"x", data}}}});
       }}};
  const vg::Tensor large = vg::rand({1, 64, 64});

  // Writing past the limit raises SIGXFSZ, and then fails as on a full disk.
  static void limit_file_size(rlim_t bytes, void (*on_signal)(int)) {
    std::signal(SIGXFSZ, on_signal);
    rlimit limit = {};
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = std::min(bytes, limit.rlim_max);
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ScratchFolder folder;
};

TEST_F(Saving, AFullDiskIsAnErrorThatLeavesTheOldFile) {
  for (const auto& saver : savers) {
    const fs::path path = folder.write(saver.first, "old");
    limit_file_size(room, SIG_IGN);
    const auto refused = throws([&] { saver.second(path, large); }, {saver.first, "cannot write", "too large"});
    limit_file_size(RLIM_INFINITY, SIG_DFL);
    EXPECT_TRUE(refused);
    EXPECT_EQ(folder.read(saver.first), "old");
  }
  EXPECT_EQ(folder.names().size(), savers.size());
}

using SavingDeathTest = Saving;

TEST_F(SavingDeathTest, AKillHalfWayLeavesTheOldFile) {
  for (const auto& saver : savers) {
    const fs::path path = folder.write(saver.first, "old");
    const auto save_until_killed = [&] {
      limit_file_size(room, [](int) { std::raise(SIGKILL); });
      saver.second(path, large);
    };
    EXPECT_EXIT(save_until_killed(), testing::KilledBySignal(SIGKILL), "");
    EXPECT_EQ(folder.read(saver.first), "old");
    saver.second(path, large);
    EXPECT_GT(fs::file_size(path), room);
  }
  EXPECT_EQ(folder.names().size(), savers.size()) << "the next save removes what the killed one left";
}

TEST_F(SavingDeathTest, AReadOnlyFolderIsAnError) {
  fs::permissions(folder.path(), fs::perms{0555});
  const auto save_as_a_user = [&] {
    constexpr uid_t nobody = 65534;
    if (geteuid() == 0 && setuid(nobody) != 0) _exit(2);  // root may write anywhere
    _exit(throws([&] { vg::save_npy(folder / "a.npy", large); }, {"a.npy", "Permission denied"}) ? 0 : 1);
  };
  EXPECT_EXIT(save_as_a_user(), testing::ExitedWithCode(0), "");
}

TEST_F(Saving, NamesAMissingFolderAndKeepsLinksAndPermissions) {
  EXPECT_TRUE(throws([&] { vg::save_npy(folder / "none/a.npy", large); }, {"none/a.npy", "folder does not exist"}));
  EXPECT_TRUE(throws([&] { vg::save_npy(folder.path(), large); }, {"not a regular file"}));

  fs::permissions(folder.write("private.npy", "old"), fs::perms{0600});
  fs::create_symlink("private.npy", folder / "link.npy");
  vg::save_npy(folder / "link.npy", large);
  EXPECT_TRUE(fs::is_symlink(folder / "link.npy"));
  EXPECT_EQ(fs::status(folder / "private.npy").permissions(), fs::perms{0600});
  EXPECT_TRUE(is_identical(vg::load_npy(folder / "private.npy"), large));
}

}  // namespace

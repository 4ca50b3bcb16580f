// Models that are unsupported, inconsistent or damaged.
#include <fstream>
#include <iterator>

#include "bridges/onnx/models.hpp"

namespace {

std::string bytes_of_model(const std::string& name) {
  std::ifstream file(stored_model(name), std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

testing::AssertionResult is_refused(const std::filesystem::path& path, const std::vector<std::string>& parts) {
  return throws([&] { const vg::OnnxModel net(path); }, parts);
}

TEST(OnnxRefusal, ListsAllThatIsNotSupported) {
  const ScratchFolder folder;
  const auto path = write_model(folder, {{"Unique", {"x"}, {"a"}},
                                         {"GridSample", {"a", "a"}, {"b"}, {{"mode", "cubic"}}},
                                         {"Relu", {"b"}, {"c"}, {{"slope", 2.0}}},
                                         {"Cast", {"c"}, {"d"}, {{"to", std::int64_t{3}}}},
                                         {"GroupNorm", {"d"}, {"e"}},
                                         {"If", {"e"}, {"y"}}});
  EXPECT_TRUE(is_refused(path, {"made.onnx", "Unique", "GridSample with mode=cubic", "Relu with the attribute slope",
                                "INT8", "GroupNorm", "If"}));
  EXPECT_TRUE(is_refused(write_model(folder, {{"Relu", {"x"}, {"y"}}}, {}, 10), {"opsets 11 to", "opset 10"}));
}

TEST(OnnxRefusal, NamesWhatIsInconsistent) {
  const ScratchFolder folder;
  EXPECT_TRUE(is_refused(folder / "none.onnx", {"none.onnx", "cannot open"}));
  EXPECT_TRUE(is_refused(folder.write("text.onnx", "version https://git-lfs"), {"not an ONNX model"}));
  EXPECT_TRUE(
      is_refused(write_model(folder, {{"Relu", {"y"}, {"y"}}}), {"reads \"y\", which nothing before it makes"}));
  EXPECT_TRUE(is_refused(write_model(folder, {{"Relu", {"x"}, {"x"}}}), {"two are called \"x\""}));
  EXPECT_TRUE(is_refused(write_model(folder, {{"Conv", {"x"}, {"y"}}}), {"(Conv)", "lacks input 1"}));
  EXPECT_TRUE(
      is_refused(write_model(folder, {{"Elu", {"x"}, {"y"}, {{"alpha", "one"}}}}), {"alpha has the wrong type"}));

  vg::OnnxModel net(write_model(folder, {{"Conv", {"x", "w"}, {"y"}, {}, "stem"}}, {{"w", vg::ones({1, 3, 1})}}));
  EXPECT_TRUE(throws([&] { net(vg::ones({1, 2, 4})); }, {"node \"stem\" (Conv)", "channels"}));
}

TEST(OnnxRefusal, KeepsASmallModelFromTakingAllMemory) {
  const ScratchFolder folder;
  const vg::StateDict huge = {{"n", whole_numbers({1 << 20, 1 << 20})}};
  for (const char* op : {"Expand", "Tile"}) {
    vg::OnnxModel net(write_model(folder, {{op, {"x", "n"}, {"y"}}}, huge));
    EXPECT_TRUE(throws([&] { net(vg::ones({1, 2}).slice(1, 0, 1)); }, {op, "max_bytes"}));
  }
  vg::OnnxModel net(write_model(folder, {{"Neg", {"x"}, {"y"}}}), {.max_bytes = 1000});
  EXPECT_TRUE(throws([&] { net(vg::ones({1000})); }, {"max_bytes"}));
}

TEST(OnnxRefusal, ReadsWeightsOnlyFromTheModelsFolder) {
  const ScratchFolder folder;
  const std::string weights = bytes_of_model("newer.onnx.data");
  std::filesystem::create_directory(folder / "inner");
  // The name keeps its length, so that the rest of the message stays valid.
  const auto pointing_at = [&](const std::string& location) {
    std::string model = bytes_of_model("newer.onnx");
    for (std::size_t at = 0; (at = model.find("newer.onnx.data", at)) != std::string::npos; ++at) {
      model.replace(at, location.size(), location);
    }
    return folder.write("inner/model.onnx", model);
  };
  folder.write("outside.data", weights);
  EXPECT_TRUE(is_refused(pointing_at("../outside.data"), {"own folder", "../outside.data"}));
  EXPECT_TRUE(is_refused(pointing_at("/no/such/folder"), {"own folder"}));
  std::filesystem::create_symlink(folder / "outside.data", folder / "inner/link.to.outside");
  EXPECT_TRUE(is_refused(pointing_at("link.to.outside"), {"own folder"}));

  EXPECT_TRUE(is_refused(pointing_at("newer.onnx.data"), {"newer.onnx.data", "beside the model"}));
  folder.write("inner/newer.onnx.data", weights.substr(0, weights.size() - 1));
  EXPECT_TRUE(is_refused(folder / "inner/model.onnx", {"truncated"}));
  folder.write("inner/newer.onnx.data", weights);
  EXPECT_EQ(vg::OnnxModel(folder / "inner/model.onnx").inputs().size(), 2);
}

TEST(OnnxRefusal, AnswersChangedBytesWithAnErrorOrAResult) {
  const ScratchFolder folder;
  const std::string sound = bytes_of_model("older.onnx");
  vg::Generator generator(1);
  int refused = 0;
  for (int attempt = 0; attempt < 60; ++attempt) {
    std::string bytes = sound;
    const std::int64_t place = generator.below(std::ssize(bytes));
    if (attempt % 10 == 0) bytes.resize(place + 1);
    bytes[place] = static_cast<char>(generator.below(256));
    try {
      vg::OnnxModel(folder.write("changed.onnx", bytes)).run({vg::ones({1, 1, 4, 4, 4}), vg::ones({1, 4})});
    } catch (const vg::Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 10);
}

}  // namespace

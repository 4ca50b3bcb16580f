// The event files of a ScalarLog, read as TensorBoard reads them.
#include <cstring>
#include <map>
#include <voxgrad/scalar_log.hpp>

#include "support/expect.hpp"
#include "support/scratch_folder.hpp"

namespace {

using Curve = std::vector<std::pair<std::int64_t, float>>;

// The fields of a Protocol Buffers message, by number. Whole numbers are given as text.
std::map<std::uint64_t, std::string> fields_of(const std::string& bytes) {
  std::size_t at = 0;
  const auto varint = [&] {
    std::uint64_t number = 0;
    for (int shift = 0;; shift += 7) {
      const std::uint64_t byte = static_cast<unsigned char>(bytes.at(at++));
      number |= (byte & 0x7f) << shift;
      if (byte < 0x80) return number;
    }
  };
  std::map<std::uint64_t, std::string> fields;
  while (at < bytes.size()) {
    const std::uint64_t key = varint();
    const std::uint64_t kind = key & 7;
    const std::size_t size = kind == 0 ? 0 : kind == 1 ? 8 : kind == 5 ? 4 : varint();
    fields[key >> 3] = kind == 0 ? std::to_string(static_cast<std::int64_t>(varint())) : bytes.substr(at, size);
    at += size;
  }
  return fields;
}

// The points that TensorBoard shows under a name. With `obeys_restarts` false, all that were ever written.
Curve shown(const ScratchFolder& folder, const std::string& name, bool obeys_restarts = true) {
  Curve curve;
  for (const std::string& file : folder.names()) {
    const std::string bytes = folder.read(file);
    for (std::uint64_t at = 0, size = 0; at < bytes.size(); at += size + 16) {
      std::memcpy(&size, &bytes[at], 8);
      auto event = fields_of(bytes.substr(at + 12, size));
      const std::int64_t step = std::stoll(event.at(2));
      if (event.contains(7) && obeys_restarts) std::erase_if(curve, [&](auto point) { return point.first >= step; });
      auto value = fields_of(fields_of(event[5])[1]);
      if (value[1] == name) std::memcpy(&curve.emplace_back(step, 0).second, value.at(2).data(), 4);
    }
  }
  return curve;
}

TEST(EventFile, HasEachValueAtOnce) {
  const ScratchFolder folder;
  vg::ScalarLog log(folder.path());
  const std::string long_name(200, 'n');
  log.add_scalar(long_name, 0.5, -1);
  log.add_scalar(long_name, 0.25, 1LL << 40);
  EXPECT_EQ(shown(folder, long_name), (Curve{{-1, 0.5}, {1LL << 40, 0.25}}));
  ASSERT_EQ(folder.names().size(), 1);
  EXPECT_TRUE(folder.names()[0].starts_with("events.out.tfevents."));
  // The length of the first record, and the checksum that TensorBoard's writer gives that.
  EXPECT_EQ(folder.read(folder.names()[0]).substr(0, 12), std::string("\x1a\0\0\0\0\0\0\0\x12\x9b\xd8\x2d", 12));
}

// A loss for each step, and a score for each epoch of two steps.
void train(vg::ScalarLog& log, int first, int last, double value) {
  for (int step = first; step <= last; ++step) {
    log.add_scalar("loss", value, step);
    if (step % 2 == 0) log.add_scalar("score", value, step / 2);
  }
}

TEST(EventFile, AResumedRunDropsWhatCameAfterItsCheckpoint) {
  const ScratchFolder folder;
  vg::ScalarLog killed(folder.path());
  train(killed, 1, 2, 1);
  const vg::StateDict checkpoint = killed.state_dict();
  train(killed, 3, 6, 9);
  vg::ScalarLog resumed(folder.path());
  resumed.load_state_dict(checkpoint);
  train(resumed, 3, 4, 2);
  EXPECT_EQ(shown(folder, "loss"), (Curve{{1, 1}, {2, 1}, {3, 2}, {4, 2}}));
  EXPECT_EQ(shown(folder, "score"), (Curve{{1, 1}, {2, 2}}));
  EXPECT_EQ(folder.names().size(), 2);
}

TEST(EventFile, TheHistoryIsWrittenOnlyToAFolderThatLacksIt) {
  const ScratchFolder folder;
  const ScratchFolder elsewhere;
  vg::ScalarLog first(folder.path());
  first.add_scalar("loss", 1, 1);
  for (const ScratchFolder* place : {&folder, &elsewhere}) {
    vg::ScalarLog resumed(place->path());
    resumed.load_state_dict(first.state_dict());
    resumed.add_scalar("loss", 2, 2);
    EXPECT_EQ(shown(*place, "loss"), (Curve{{1, 1}, {2, 2}}));
    EXPECT_EQ(shown(*place, "loss", /*obeys_restarts=*/false), shown(*place, "loss"));
  }
}

TEST(EventFile, ANewRunReplacesTheCurvesOfAnOldOne) {
  const ScratchFolder folder;
  for (const int last : {4, 2}) {
    vg::ScalarLog log(folder.path());
    train(log, 1, last, last);
  }
  EXPECT_EQ(shown(folder, "loss"), (Curve{{1, 2}, {2, 2}}));
}

TEST(EventFile, SaysWhyItCannotWrite) {
  const ScratchFolder folder;
  EXPECT_TRUE(throws([&] { const vg::ScalarLog log(folder.write("file", "") / "run"); }, {"ScalarLog", "file/run"}));
  vg::ScalarLog log(folder / "gone");
  std::filesystem::remove(folder / "gone");
  EXPECT_TRUE(throws([&] { log.add_scalar("loss", 1, 1); }, {"cannot write", "gone", "No such file"}));
}

}  // namespace

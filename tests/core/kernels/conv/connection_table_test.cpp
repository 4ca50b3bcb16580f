#include <algorithm>
#include <sstream>
#include <voxgrad/connection_table.hpp>
#include <voxgrad/reduce.hpp>

#include "support/expect.hpp"

namespace {

TEST(ConnectionTable, RowsAreInputs) {
  const vg::ConnectionTable table = {"O X O", "X X O"};
  EXPECT_EQ(table, vg::ConnectionTable(2, 3, {true, false, true, false, false, true}));
  EXPECT_TRUE(table.is_connected(1, 2));
  EXPECT_EQ(table.count(), 3);
  EXPECT_EQ(table.fan_in(2), 2);
  EXPECT_EQ((std::ostringstream() << table).str(), "O X O\nX X O\n");
  EXPECT_EQ(vg::ConnectionTable::grouped(2, 4, 2), vg::ConnectionTable::parse("OOXX\nXXOO"));
}

TEST(ConnectionTable, ReadsTextAsPeopleWriteIt) {
  for (const char* text :
       {"O, X, O,  // first\nX, X, O,\n", "\xEF\xBB\xBFo;x;o\r\n\r\nx;x;o\r\n", "# C3\r1\t0\t1\r0\t0\t1"}) {
    EXPECT_EQ(vg::ConnectionTable::parse(text), vg::ConnectionTable::parse("OXO\nXXO")) << text;
  }
  EXPECT_TRUE(throws([] { vg::ConnectionTable::parse("OX\r\nOQ"); }, {"line 2", "'Q'"}));
  EXPECT_TRUE(throws([] { vg::ConnectionTable::parse("OX\nOXO"); }, {"line 2", "3 cells", "2"}));
  EXPECT_TRUE(throws([] { vg::ConnectionTable::parse("\n"); }, {"none"}));
  EXPECT_TRUE(throws([] { vg::ConnectionTable(2, 2, {true}); }, {"2x2", "4 cells", "1"}));
}

TEST(ConnectionTable, ARandomOneHasItsFanInAndUsesInputsEvenly) {
  for (const std::int64_t fan_in : {1, 3, 6, 7}) {
    const vg::ConnectionTable table = vg::ConnectionTable::random(7, 10, fan_in);
    for (std::int64_t output = 0; output < 10; ++output) EXPECT_EQ(table.fan_in(output), fan_in);
    const auto uses = vg::sum(table.to_tensor().to(vg::DType::Float32), 1).to_vector<float>();
    EXPECT_LE(std::ranges::max(uses) - std::ranges::min(uses), 1);
  }
}

}  // namespace

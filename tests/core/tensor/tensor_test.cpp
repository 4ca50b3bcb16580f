#include <sys/resource.h>
#include <unistd.h>

#include <cmath>
#include <fstream>
#include <sstream>
#include <voxgrad/memory.hpp>
#include <voxgrad/random.hpp>

#include "support/expect.hpp"

namespace {

using Floats = std::vector<float>;

vg::Tensor counting(const vg::Shape& shape) {
  return vg::arange(vg::empty(shape).numel(), vg::DType::Float32).reshape(shape);
}

std::string printed(const vg::Tensor& tensor) { return (std::ostringstream() << tensor).str(); }

TEST(Tensor, CopiesOfAHandleShareStorageAndClonesDoNot) {
  vg::Tensor a = vg::zeros({2});
  const vg::Tensor shared = a;  // NOLINT(performance-unnecessary-copy-initialization): the copy is what is tested
  const vg::Tensor cloned = a.clone();
  a.data<float>()[1] = 5;
  EXPECT_EQ(shared.at({1}), 5);
  EXPECT_EQ(cloned.at({1}), 0);
}

TEST(Tensor, Int64ValuesBecomeInt32IfTheyFit) {
  const std::vector<std::int64_t> labels = {INT32_MIN, 7, INT32_MAX};
  EXPECT_EQ(vg::tensor(labels).dtype(), vg::DType::Int32);
  EXPECT_EQ(vg::tensor(labels, {3, 1}).to_vector<std::int64_t>(), labels);
  EXPECT_TRUE(throws([] { vg::tensor(std::vector<std::int64_t>{1, 2147483648}); }, {"int32", "2147483648"}));
}

TEST(Tensor, ViewsChangeOnlyTheStrides) {
  const vg::Tensor x = counting({2, 3});
  EXPECT_EQ(x.permute({1, 0}).strides(), (vg::Shape{1, 3}));
  EXPECT_EQ(x.transpose(0, -1).to_vector<float>(), (Floats{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(x.slice(1, 0, 100, 2).to_vector<float>(), (Floats{0, 2, 3, 5}));
  EXPECT_EQ(x.slice(-1, -2, -1).to_vector<float>(), (Floats{1, 4}));
  EXPECT_EQ(x.slice(1, 2, 1).shape(), (vg::Shape{2, 0}));
  EXPECT_EQ(x.select(0, -1).to_vector<float>(), (Floats{3, 4, 5}));
  EXPECT_EQ(x.unsqueeze(1).expand({-1, 2, -1}).to_vector<float>(), (Floats{0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5}));
  x.select(1, 1).fill_(9);
  EXPECT_EQ(x.to_vector<float>(), (Floats{0, 9, 2, 3, 9, 5}));
}

TEST(Tensor, ReshapeKeepsTheLogicalOrderOfAnyView) {
  vg::Generator random(3);
  const std::vector<vg::Shape> shapes = {{-1}, {4, -1}, {2, 3, -1, 1}, {1, 6, 2, -1}, {-1, 2, 2}};
  for (int i = 0; i < 50; ++i) {
    const vg::Shape axes = vg::randperm(4, random).to_vector<std::int64_t>();
    const vg::Tensor view = counting({2, 3, 1, 8}).slice(3, 0, 8, 1 + i % 2).permute(axes);
    for (const vg::Shape& shape : shapes) EXPECT_EQ(view.reshape(shape).to_vector<float>(), view.to_vector<float>());
  }
  const vg::Tensor volume = counting({2, 3, 4, 5}).channels_last();
  EXPECT_EQ(volume.reshape({2, 3, 20}).strided_data<const float>(), volume.strided_data<float>());
}

TEST(Tensor, DataLendsOnlyAContiguousBufferOfTheRightType) {
  const vg::Tensor x = counting({2, 3, 4}).channels_last();
  EXPECT_EQ(x.strides(), (vg::Shape{12, 1, 3}));
  EXPECT_EQ(x.strided_data<float>()[1], 4);
  EXPECT_EQ(x.contiguous().to_vector<float>(), counting({24}).to_vector<float>());
  EXPECT_TRUE(throws([&] { x.data<float>(); }, {"contiguous()", "strided_data"}));
  EXPECT_TRUE(throws([&] { x.strided_data<double>(); }, {"float64", "float32"}));
}

TEST(Tensor, BorrowsAStridedBuffer) {
  std::vector<std::int16_t> buffer = {1, 2, 3, 4, 5, 6};
  vg::Tensor odd = vg::from_blob(buffer.data(), {3}, {2});
  EXPECT_EQ(odd.to_vector<float>(), (Floats{1, 3, 5}));
  odd.fill_(0);
  EXPECT_EQ(buffer, (std::vector<std::int16_t>{0, 2, 0, 4, 0, 6}));
}

TEST(Tensor, ConversionTruncatesAndSaturates) {
  const vg::Tensor x = vg::tensor({-1.7, 2.9, 1e12, NAN});
  EXPECT_EQ(x.to_vector<std::int32_t>(), (std::vector<std::int32_t>{-1, 2, INT32_MAX, 0}));
  EXPECT_EQ(x.to(vg::DType::UInt8).to_vector<float>(), (Floats{0, 2, 255, 0}));
  EXPECT_EQ(vg::tensor({0, 0.1}).to_vector<bool>(), (std::vector<bool>{false, true}));
}

TEST(Tensor, CopyBroadcastsAndMayOverlap) {
  const vg::Tensor x = counting({5});
  x.slice(0, 1, 5).copy_(x.slice(0, 0, 4));
  EXPECT_EQ(x.to_vector<float>(), (Floats{0, 0, 1, 2, 3}));
  EXPECT_EQ(vg::empty({2, 2}).copy_(vg::tensor({1, 2})).to_vector<float>(), (Floats{1, 2, 1, 2}));
}

TEST(Tensor, RefusesBadArgumentsByName) {
  const vg::Tensor x = counting({2, 3});
  EXPECT_TRUE(throws([&] { (void)x.permute({0, 0}); }, {"permute", "(2, 3)", "(0, 0)"}));
  EXPECT_TRUE(throws([&] { (void)x.reshape({4, -1}); }, {"reshape", "6 elements", "(4, -1)"}));
  EXPECT_TRUE(throws([&] { (void)x.slice(2, 0, 1); }, {"slice", "axis", "2"}));
  EXPECT_TRUE(throws([&] { (void)x.select(0, 2); }, {"select", "index 2"}));
  EXPECT_TRUE(throws([&] { (void)x.expand({4, 3}); }, {"expand", "(2, 3)", "(4, 3)"}));
  EXPECT_TRUE(throws([&] { x.item(); }, {"item", "(2, 3)"}));
  EXPECT_TRUE(throws([&] { x.at({0, 3}); }, {"at", "(0, 3)"}));
  EXPECT_TRUE(throws([] { vg::zeros({2, -1}); }, {"(2, -1)", "negative"}));
  EXPECT_TRUE(throws([] { vg::empty({1 << 30, 1 << 30, 1 << 30}); }, {"at most"}));
  EXPECT_TRUE(throws([] { vg::tensor({1, 2, 3}, {2, 2}); }, {"tensor", "4 values", "3"}));
  EXPECT_TRUE(throws([] { vg::Tensor().shape(); }, {"undefined"}));
  EXPECT_TRUE(throws([] { vg::arange(3).set_requires_grad(true); }, {"set_requires_grad", "int32"}));
}

TEST(Tensor, PrintsInColumnsAndShortensLongAxes) {
  EXPECT_EQ(printed(vg::tensor({1, -2.5, 30, 4}, {2, 2})), "[[   1, -2.5],\n [  30,    4]]  (2, 2) float32");
  EXPECT_EQ(printed(vg::arange(2000)), "[   0,    1,    2, ..., 1997, 1998, 1999]  (2000) int32");
  EXPECT_EQ(printed(vg::ones({}, vg::DType::Bool)), "true  () bool");
}

TEST(Memory, CountsWhatIsInUse) {
  const std::int64_t before = vg::memory_stats().allocated;
  vg::reset_peak_memory();
  vg::empty({1 << 20});
  EXPECT_EQ(vg::memory_stats().allocated, before);
  EXPECT_EQ(vg::memory_stats().peak, before + (4 << 20));
}

TEST(Memory, AFailedAllocationIsAnErrorThatCostsNothing) {
  const std::int64_t before = vg::memory_stats().allocated;
  EXPECT_TRUE(throws([] { vg::empty({std::int64_t{1} << 55}); }, {"out of memory", "MB"}));
  EXPECT_EQ(vg::memory_stats().allocated, before);
  EXPECT_EQ(vg::ones({1 << 20}).at({-1}), 1);
}

#if defined(__linux__) && !defined(VOXGRAD_SANITIZED)
void leave_address_space(rlim_t room) {
  vg::empty_cache();
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlim_t bytes = pages * getpagesize() + room;
  const rlimit limit = {bytes, bytes};
  if (setrlimit(RLIMIT_AS, &limit) != 0) _exit(2);
}

TEST(MemoryDeathTest, ATightLimitOnAddressSpaceRefusesOnlyWhatDoesNotFit) {
  const auto with_40_mb_left = [] {
    leave_address_space(40 << 20);
    const bool holds =
        vg::empty({1 << 20}).defined() && throws([] { vg::empty({1 << 26}); }, {"out of memory", "268.4 MB"});
    _exit(holds ? 0 : 1);
  };
  EXPECT_EXIT(with_40_mb_left(), testing::ExitedWithCode(0), "");
}

TEST(MemoryDeathTest, FreedBuffersOfOneSizeMakeWayForThoseOfAnother) {
  const auto with_200_mb_left = [] {
    leave_address_space(200 << 20);
    for (const std::int64_t floats : {1 << 20, 1 << 25, 1 << 20}) vg::empty({floats});
    _exit(vg::empty({45 << 20}).defined() ? 0 : 1);
  };
  EXPECT_EXIT(with_200_mb_left(), testing::ExitedWithCode(0), "");
}
#endif

TEST(Memory, ThePoolDoesNotHoard) {
  vg::empty_cache();
  const std::int64_t before = vg::memory_stats().reserved;
  const vg::Tensor kept = vg::empty({1 << 20});
  const std::int64_t usual = vg::memory_stats().reserved;
  vg::empty({1 << 27});
  for (int i = 0; i < 5000; ++i) vg::empty({(1 << 16) + i});
  EXPECT_EQ(vg::memory_stats().reserved, usual);
  EXPECT_LE(usual, before + (128 << 20));
}

}  // namespace

// What the library takes from the process around it: threads and a logger.
#include <spdlog/logger.h>
#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/spdlog.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <sstream>
#include <voxgrad/logging.hpp>
#include <voxgrad/parallel.hpp>

#include "cpu_quota.hpp"
#include "log.hpp"
#include "support/expect.hpp"
#include "support/machine.hpp"
#include "support/scratch_folder.hpp"

namespace {

TEST(ParallelFor, CoversAnyNumberOfTasksOnAnyNumberOfThreads) {
  for (const int threads : {70, 7, 2}) {  // the most first: the OpenMP of LLVM 14 leaks when a team grows this far
    for (const int tasks : {0, 1, 2, 3, 8, 69, 1001}) {
      std::vector<std::atomic<int>> runs(tasks);
      vg::parallel_for(tasks, threads, [&](std::int64_t task, int /*worker*/) { ++runs.at(task); });
      EXPECT_EQ(std::count(runs.begin(), runs.end(), 1), tasks) << threads << " threads";
    }
  }
}

TEST(ParallelFor, RunsEachTaskOnceAndPassesExceptionsOn) {
  std::vector<std::atomic<int>> runs(1000);
  vg::parallel_for(100, 4, [&](std::int64_t outer, int worker) {
    EXPECT_LT(worker, 4);
    vg::parallel_for(10, [&](std::int64_t inner) { ++runs[outer * 10 + inner]; });
  });
  EXPECT_EQ(std::count(runs.begin(), runs.end(), 1), 1000);

  const auto fail_once = [](std::int64_t task, int /*worker*/) {
    if (task == 57) throw vg::Error("task 57");
  };
  EXPECT_TRUE(throws([&] { vg::parallel_for(100, 4, fail_once); }, {"task 57"}));
  EXPECT_TRUE(throws([] { vg::set_num_threads(0); }, {"set_num_threads", "0"}));
}

TEST(Logging, GoesToTheUsersLogger) {
  std::ostringstream text;
  const auto original = vg::logger();
  vg::set_logger(std::make_shared<spdlog::logger>("mine", std::make_shared<spdlog::sinks::ostream_sink_mt>(text)));
  vg::log_warning("a {name} with braces");
  vg::set_logger(original);
  EXPECT_EQ(original->name(), "voxgrad");
  EXPECT_NE(text.str().find("[mine] [warning] a {name} with braces"), std::string::npos);
}

TEST(ParallelFor, RunsOnOneThreadInAChildOfFork) {
  const auto fill = [] { return vg::full({1 << 18}, 2).at({-1}); };
  with_threads(2, [&] {
    EXPECT_EQ(fill(), 2);
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);  // ends the child if it hangs
      std::atomic<int> others = 0;
      vg::parallel_for(8, 2, [&](std::int64_t /*task*/, int worker) { others += worker; });
      _exit(fill() == 2 && vg::get_num_threads() == 1 && others == 0 ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_EQ(vg::get_num_threads(), 2);
  });
}

TEST(CpuQuota, IsTheSmallestOfAGroupAndThoseAboveIt) {
  const ScratchFolder root;
  const auto write = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root / name).parent_path());
    root.write(name, text);
  };
  EXPECT_EQ(vg::cpu_quota(root.path()), std::nullopt);
  write("proc/self/cgroup", "0::/pod/box\n");
  write("sys/fs/cgroup/pod/box/cpu.max", "max 100000\n");
  EXPECT_EQ(vg::cpu_quota(root.path()), std::nullopt);
  write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  write("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  EXPECT_EQ(vg::cpu_quota(root.path()), 3);

  write("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(vg::cpu_quota(root.path()), std::nullopt);
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(vg::cpu_quota(root.path()), 1);
}

// The logger is made once a process, so each setting is tried in a new one.
TEST(Logging, TheEnvironmentSetsItsLevelAndNoOtherLoggers) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto try_setting = [](const char* setting, spdlog::level::level_enum wanted) {
    setenv("SPDLOG_LEVEL", setting, 1);
    spdlog::default_logger()->set_level(spdlog::level::trace);
    _exit(vg::logger()->level() == wanted && spdlog::default_logger()->level() == spdlog::level::trace ? 0 : 1);
  };
  EXPECT_EXIT(try_setting("WARN", spdlog::level::warn), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(try_setting("voxgrad=debug, off, host=err", spdlog::level::debug), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(try_setting("host=off", spdlog::level::info), testing::ExitedWithCode(0), "");
}

}  // namespace

// What the library takes from the process around it: threads and a logger.
#include <spdlog/logger.h>
#include <spdlog/sinks/ostream_sink.h>

#include <algorithm>
#include <atomic>
#include <sstream>
#include <voxgrad/logging.hpp>
#include <voxgrad/parallel.hpp>

#include "log.hpp"
#include "support/expect.hpp"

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

}  // namespace

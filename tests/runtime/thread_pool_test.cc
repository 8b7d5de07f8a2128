#include "runtime/base/thread_pool.h"

#include <thread>

#include "tests/support/helpers.h"

namespace temper {
namespace {

TEST(ThreadPool, RunsEachTaskOnceForConcurrentAndNestedCallers) {
  ThreadPool pool(SystemThreading(absl::Microseconds(5)), {.threads = 3, .cores = 3, .workers = 2});
  ASSERT_THAT(pool.Start(), IsOk());
  const auto count = [&](std::vector<int>* runs) {
    for (int round = 0; round < 200; ++round) {
      pool.ParallelFor(4, [&](int outer) {
        pool.ParallelFor(2, [&](int inner) { ++(*runs)[2 * outer + inner]; });
      });
    }
  };
  std::vector<int> first(8);
  std::vector<int> second(8);
  {
    const std::jthread other(count, &second);
    count(&first);
  }
  EXPECT_THAT(first, ::testing::Each(200));
  EXPECT_THAT(second, ::testing::Each(200));
}

}  // namespace
}  // namespace temper

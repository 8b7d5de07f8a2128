#include <thread>

#include "runtime/base/thread_pool.h"
#include "runtime/memory/system_memory.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

std::shared_ptr<Allocator> MakeAllocator(size_t limit) {
  return std::make_shared<Allocator>(SystemMemory(), SystemThreading(), limit);
}

TEST(Allocator, ReusesAFreedBlock) {
  const auto allocator = MakeAllocator(0);
  const std::byte* first = allocator->Allocate(1000, 4).value().data.get();
  EXPECT_EQ(allocator->Allocate(900, 4).value().data.get(), first);
  EXPECT_EQ(allocator->stats().live_bytes, 0);
  EXPECT_EQ(allocator->stats().peak_bytes, 1000);
}

TEST(Allocator, AShortageNamesTheLimitAndPasses) {
  const auto allocator = MakeAllocator(1000);
  Buffer held = allocator->Allocate(700, 4).value();
  EXPECT_THAT(allocator->Allocate(400, 4).status().message(),
              HasSubstr("requested 400 bytes with 300 free of a limit of 1000"));
  held = {};
  EXPECT_THAT(allocator->Allocate(1000, 4), IsOk());
}

TEST(Allocator, GrowingSizesDoNotPileUpInTheCache) {
  const auto allocator = MakeAllocator(0);
  for (size_t bytes = 1000; bytes < 2000; ++bytes)
    ASSERT_THAT(allocator->Allocate(bytes, 4), IsOk());
  EXPECT_LE(allocator->stats().cached_bytes, 3 * 2000);
}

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

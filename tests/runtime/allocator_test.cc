#include "runtime/memory/allocator.h"

#include "kernels/testing/random.h"
#include "runtime/memory/block_map.h"
#include "runtime/memory/poison.h"
#include "runtime/memory/system_memory.h"
#include "sanitizers/seams/watched_seams.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

auto IsOutOfMemory(const std::string& text) {
  return StatusIs(absl::StatusCode::kResourceExhausted, text);
}

std::shared_ptr<Allocator> MakePool(Budget budget,
                                    std::shared_ptr<RawMemory> memory = SystemMemory()) {
  return Allocator::Create(std::move(memory), SystemThreading(), budget).value();
}

std::shared_ptr<WatchedMemory> SmallDevice(MemoryInfo bounds, std::vector<Fault> faults = {}) {
  return std::make_shared<WatchedMemory>(
      SystemMemory(), std::make_shared<FaultInjector>(std::move(faults)), bounds);
}

TEST(BlockMap, TakesTheBestFitAndMergesNeighborsOfOneChunkOnly) {
  std::array<std::byte, 200> memory = {};
  BlockMap map;
  map.AddChunk(&memory[100], 100);
  map.AddChunk(memory.data(), 100);
  std::vector<BlockMap::Handle> taken;
  for (const size_t bytes : {30, 10, 20, 40})
    map.Take(taken.emplace_back(*map.BestFit(bytes)), bytes);
  map.Free(taken[0]);
  map.Free(taken[2]);
  EXPECT_EQ((*map.BestFit(15))->data, &memory[140]);
  map.Free(taken[1]);
  EXPECT_EQ((*map.BestFit(31))->bytes, 60);
  EXPECT_EQ(map.RemoveIdleChunks().size(), 1);
  map.Free(taken[3]);
  EXPECT_EQ(map.largest_free_bytes(), 100);
}

TEST(Allocator, ReportsWhatIsLiveReservedAndFree) {
  const auto pool = MakePool({});
  Buffer large = pool->Allocate(1 << 20, 4).value();
  const Buffer small = pool->Allocate(1000, 4).value();
  large = {};
  pool->Trim();
  const MemoryStats stats = pool->stats();
  EXPECT_EQ(stats.live_bytes, 1000);
  EXPECT_EQ(stats.peak_bytes, (1 << 20) + 1000);
  EXPECT_LT(stats.reserved_bytes, 1 << 20);
  EXPECT_EQ(stats.largest_free_bytes, stats.reserved_bytes - 1024 - kRedZoneBytes);
  EXPECT_THAT(pool->DescribeLive(),
              HasSubstr(kPoisoning ? "ReportsWhatIsLive" : "a block of 1000 bytes"));
}

TEST(Allocator, NamesTheSettingWhenOutOfMemoryAndStaysUsable) {
  const auto pool = MakePool({1024});
  Buffer held = pool->Allocate(700, 4).value();
  EXPECT_THAT(
      pool->Allocate(400, 4),
      IsOutOfMemory("requested 400 bytes with 324 free of a limit of 1024; raise memory_limit"));
  EXPECT_THAT(pool->Allocate(std::numeric_limits<size_t>::max(), 4),
              IsOutOfMemory("raise memory_limit"));
  held = {};
  EXPECT_THAT(pool->Allocate(1024, 4), IsOk());
}

TEST(Allocator, TrimsAndRetriesWhenTheDeviceRefuses) {
  const auto pool = MakePool({1 << 30}, SmallDevice({1 << 20, 1 << 20}));
  for (const size_t bytes : {600'000, 700'000}) EXPECT_THAT(pool->Allocate(bytes, 4), IsOk());
  EXPECT_THAT(pool->Allocate(2 << 20, 4), IsOutOfMemory("but the device refused"));
  EXPECT_THAT(MakePool({}, SmallDevice({1 << 20, 1 << 20}, {{Fault::At::kAlloc}}))->Allocate(8, 4),
              IsOk());
}

TEST(Allocator, RefusesABadFractionOrAlignment) {
  EXPECT_THAT(Allocator::Create(SystemMemory(), SystemThreading(), {.fraction = 1.5}),
              IsInvalid("memory_fraction is 1.5"));
  EXPECT_THAT(MakePool({})->Allocate(8, 3), IsInvalid("alignment"));
}

TEST(Allocator, RandomSizesComeBackAsWholeChunks) {
  const auto pool = MakePool({});
  Random random(1);
  std::vector<Buffer> held(50);
  for (int i = 0; i < 3000; ++i)
    random.Pick(held) = pool->Allocate(random.Index(1 << random.Index(19)), 1).value();
  EXPECT_LE(pool->stats().reserved_bytes, 2 * pool->stats().peak_bytes + (1 << 20));
  held.clear();
  pool->Trim();
  EXPECT_EQ(pool->stats().reserved_bytes, 0);
}

}  // namespace
}  // namespace temper

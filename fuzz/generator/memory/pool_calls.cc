#include "fuzz/generator/memory/pool_calls.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "repro/case/pool_call.h"

namespace temper {
namespace {

using PoolVerb = PoolCall::Verb;

constexpr int64_t kDrawnKiB = 1024;
constexpr int64_t kDrawnMiB = 1024 * kDrawnKiB;

void AddCall(std::vector<std::string>& calls, PoolVerb verb, uint64_t slot = 0, uint64_t number = 0,
             uint64_t option = 0) {
  calls.push_back(PoolCall{verb, slot, number, option}.ToString());
}

// Returns a size at or next to `bytes`, by one byte or by some blocks of padding.
int64_t NearSize(Random& random, int64_t bytes) {
  return std::max<int64_t>(bytes + random.OneOf({0, 0, 0, 0, -1, 1, -64, -64, 64, -65, -128}), 0);
}

class PoolCallDrawer {
 public:
  explicit PoolCallDrawer(Random& random) : random_(random) {}

  PoolStep Draw() && {
    step_.heap = random_.OneIn(5);
    step_.descending = !step_.heap && random_.OneIn(2);
    step_.unpooled = random_.OneIn(10);
    const int64_t tight = NearSize(random_, scale_ * random_.OneOf({2, 4, 8, 16, 32})) + 1;
    step_.limit = random_.OneOf<int64_t>({0, tight, tight, tight, 256 * kDrawnMiB, 256 * kDrawnMiB,
                                          std::numeric_limits<int64_t>::max()});
    if (step_.limit == 0) step_.percent = random_.OneOf({100, 90, 50, 7});
    if (step_.limit == 0 || random_.OneIn(5)) step_.device = tight + random_.Between(0, scale_);
    for (int64_t rounds = random_.Between(2, random_.OneOf({6, 6, 24})); rounds > 0; --rounds) {
      if (random_.OneIn(6)) AddCall(step_.calls, PoolVerb::kRefuse, 0, random_.Between(1, 3));
      if (random_.OneIn(6)) AllocateOddly();
      AllocateSeries();
      FreeSeries();
      if (random_.OneIn(3)) AddCall(step_.calls, PoolVerb::kTrim);
    }
    if (random_.OneIn(3)) AddCall(step_.calls, PoolVerb::kDrop);
    FreeSeries();
    return std::move(step_);
  }

 private:
  int64_t DrawSize() {
    const int way = random_.Index(8);
    // A block of an earlier size, or of two together, fits a gap exactly.
    if (way < 3 && !sizes_.empty())
      return NearSize(random_, random_.Pick(sizes_) + (way == 0 ? random_.Pick(sizes_) + 64 : 0));
    if (way == 3) return random_.OneOf({0, 0, 1, 63, 64, 65, 1000});
    if (way == 4) return NearSize(random_, (scale_ << 2) >> random_.Index(6));
    return random_.Between(1, scale_);
  }

  void Allocate(uint64_t slot, int64_t bytes) {
    if (bytes <= 4 * scale_) sizes_.push_back(bytes);
    AddCall(step_.calls, PoolVerb::kAlloc, slot, bytes, 1 << random_.Index(7));
  }

  // The blocks have random, equal, growing or shrinking sizes. Either all stay, or each replaces
  // the one before it.
  void AllocateSeries() {
    const bool replaces = random_.OneIn(4);
    const bool is_random = random_.OneIn(2);
    int64_t bytes = DrawSize();
    const int64_t growth = random_.OneOf<int64_t>({0, 64, bytes / 8, bytes / 2, -bytes / 16});
    for (int64_t count = random_.Between(1, random_.OneOf({4, 8, 16})); count > 0; --count) {
      if (!replaces || live_.empty()) live_.push_back(next_slot_++);
      Allocate(live_.back(), bytes);
      bytes = is_random ? DrawSize() : std::max<int64_t>(bytes + growth, 0);
    }
  }

  void AllocateOddly() {
    const uint64_t slot = next_slot_++;
    const int64_t room =
        std::min(step_.limit != 0 ? step_.limit : step_.device * step_.percent / 100, step_.device);
    if (random_.OneIn(3)) {
      AddCall(step_.calls, PoolVerb::kAlloc, slot, DrawSize(), random_.OneOf({0, 3, 48, 128}));
    } else if (random_.OneIn(2) && room <= 32 * scale_ + kDrawnKiB) {
      if (random_.OneIn(2)) {
        for (const uint64_t live : std::exchange(live_, {}))
          AddCall(step_.calls, PoolVerb::kFree, live);
      }
      Allocate(slot, NearSize(random_, room));
      live_.push_back(slot);
    } else {
      const uint64_t power = random_.OneIn(3) ? 0 : uint64_t{1} << random_.OneOf({31, 32, 60, 63});
      AddCall(step_.calls, PoolVerb::kAlloc, slot, power + random_.OneOf({-128, -63, -1, 0, 64}),
              1);
    }
  }

  // Frees all blocks, every other one or some, from the oldest, from the newest or at random.
  void FreeSeries() {
    if (random_.OneIn(3)) std::ranges::reverse(live_);
    if (random_.OneIn(3)) random_.Shuffle(live_);
    const int way = random_.Index(5);
    for (int index = 0; const uint64_t slot : std::exchange(live_, {})) {
      if (way == 0 || (way == 1 && ++index % 2 == 0) || (way > 1 && random_.Index(4) < way - 1)) {
        AddCall(step_.calls, PoolVerb::kFree, slot);
      } else {
        live_.push_back(slot);
      }
    }
  }

  Random& random_;
  // The size of a typical block.
  const int64_t scale_ = kDrawnKiB * random_.OneOf({1, 1, 4, 4, 16, 16, 64, 64, 256, 512, 1024});
  PoolStep step_;
  std::vector<uint64_t> live_;
  std::vector<int64_t> sizes_;
  uint64_t next_slot_ = 0;
};

}  // namespace

PoolStep DrawPoolStep(Random& random) { return PoolCallDrawer(random).Draw(); }

PoolStep DrawVastPoolStep(Random& random) {
  const int64_t power = int64_t{1} << random.Between(31, 32);
  PoolStep step{.limit = random.OneIn(2) ? 0 : power + kDrawnMiB, .device = power + 4 * kDrawnMiB};
  AddCall(step.calls, PoolVerb::kAlloc, 0, power + random.Between(0, kDrawnKiB), 1);
  AddCall(step.calls, PoolVerb::kAlloc, 1, random.Between(0, kDrawnKiB), 1);
  AddCall(step.calls, PoolVerb::kAlloc, 2, power / 2, 1);
  return step;
}

GpuPoolStep DrawGpuPoolStep(Random& random) {
  GpuPoolStep step{.streams = random.Between(1, 3), .unpooled = random.OneIn(8)};
  const auto stream = [&] { return random.Between(0, step.streams); };
  if (random.OneIn(80)) {
    // The host runs far ahead of the GPU, with blocks that cannot replace each other.
    for (int count = 0; count < 320; ++count)
      AddCall(step.calls, PoolVerb::kAlloc, 0, 2000 + count, random.Index(step.streams));
    return step;
  }
  // A few cases have buffers that pass through pinned memory in several pieces.
  const bool is_large = random.OneIn(60);
  std::vector<int64_t> sizes(random.Between(1, 3));
  for (int64_t& bytes : sizes) {
    bytes = NearSize(random, is_large ? 4 * kDrawnMiB * random.Between(1, 2)
                                      : random.OneOf({0, 100, 128, 128, 1000, 5000}));
  }
  if (random.OneIn(2))
    step.limit = NearSize(random, (AlignUp(sizes[0]) + 64) * random.Between(1, 6)) + 1;
  const int slots = is_large ? 1 : random.OneOf({1, 2, 3, 5});
  const auto slot = [&] { return random.Index(slots); };
  AddCall(step.calls, PoolVerb::kAlloc, 0, sizes[0], stream());
  for (int64_t count = is_large ? 2 : random.Between(4, 40); count > 0; --count) {
    const int way = random.Index(24);
    if (way < 9) AddCall(step.calls, PoolVerb::kAlloc, slot(), random.Pick(sizes), stream());
    if (way >= 9 && way < 15) AddCall(step.calls, PoolVerb::kCopy, slot(), slot(), stream());
    if (way == 15 || way == 16) AddCall(step.calls, PoolVerb::kWrite, slot(), 0, stream());
    if (way == 17 || way == 18) AddCall(step.calls, PoolVerb::kDownload, slot());
    if (way >= 19 && way < 22) AddCall(step.calls, PoolVerb::kFree, slot());
    if (way == 22) AddCall(step.calls, PoolVerb::kTrim);
    if (way == 23) AddCall(step.calls, PoolVerb::kRefuse, random.Index(2), random.Between(1, 4));
  }
  if (!is_large && random.OneIn(4)) return step;  // The runtime ends with work still queued.
  for (int last = 0; last < slots; ++last) AddCall(step.calls, PoolVerb::kDownload, last);
  return step;
}

}  // namespace temper

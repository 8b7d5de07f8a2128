#include "fuzz/campaign/time_share.h"

#include <algorithm>
#include <numeric>

namespace temper {
namespace {

// Enough to vary the instruction set and to follow the coverage, and few enough to keep oneDNN's
// cache warm.
constexpr int kSlicesPerLane = 3;
constexpr absl::Duration kShortestSlice = absl::Seconds(2);
constexpr absl::Duration kLongestSlice = absl::Minutes(10);
constexpr absl::Duration kLongestFirstSlice = absl::Seconds(5);
constexpr int kAttemptsToLoad = 16;
constexpr int kPromptRestarts = 16;
constexpr int64_t kFewestSeeds = 20;
constexpr int64_t kMostSeeds = 20'000;
// A slice that finds this many new features a second counts as fully worth its time.
constexpr double kGoodYield = 0.5;

}  // namespace

TimeShare::TimeShare(const std::vector<int>& shares, absl::Duration total) {
  const int sum = std::accumulate(shares.begin(), shares.end(), 0);
  lanes_.reserve(shares.size());
  for (const int share : shares)
    lanes_.push_back(
        {share, std::clamp(total * share / (sum * kSlicesPerLane), kShortestSlice, kLongestSlice)});
}

std::optional<TimeShare::Slice> TimeShare::Next(absl::Duration left) {
  const auto lane = std::ranges::min_element(
      lanes_, {}, [](const Lane& l) { return std::pair(!l.is_due, l.charged); });
  if (lane == lanes_.end() || (!lane->is_due && left < absl::Seconds(1))) return std::nullopt;
  lane->is_due = false;
  const absl::Duration usual =
      lane->turns == 0 ? std::min(lane->slice, kLongestFirstSlice) : lane->slice;
  const absl::Duration time =
      std::max(left < usual + kShortestSlice ? left : usual, absl::Seconds(1));
  lane->charged += absl::ToDoubleSeconds(time) / Weight(*lane);
  const double loading = absl::ToDoubleSeconds(std::min(time, 2 * lane->lifetime)) / 3;
  return Slice{static_cast<size_t>(lane - lanes_.begin()), lane->turns++, time,
               std::clamp(static_cast<int64_t>(loading * lane->rate), kFewestSeeds, kMostSeeds)};
}

void TimeShare::Finish(const Slice& slice, const Outcome& outcome) {
  Lane& lane = lanes_[slice.lane];
  // One that is killed again and again pays for its whole slice, so that it starves no other.
  if (outcome.killed && ++lane.kills > kPromptRestarts) return;
  // One that crashed on its seeds has not shown what it covers.
  lane.is_due =
      outcome.killed || (outcome.crashed && !outcome.loaded && lane.turns < kAttemptsToLoad);
  const double seconds = std::max(absl::ToDoubleSeconds(outcome.fuzzing), 0.01);
  // In full, the work on its findings would starve the lane that finds most.
  const absl::Duration cost = outcome.fuzzing + (outcome.total - outcome.fuzzing) / 4;
  lane.charged += absl::ToDoubleSeconds(cost - slice.time) / Weight(lane);
  lane.yield = (lane.yield +
                std::min(static_cast<double>(outcome.new_features) / seconds / kGoodYield, 1.0)) /
               2;
  lane.lifetime = (lane.lifetime + (outcome.crashed ? outcome.fuzzing : lane.slice)) / 2;
  if (!outcome.crashed && !outcome.killed)
    lane.rate = static_cast<double>(outcome.executions) / seconds;
}

}  // namespace temper

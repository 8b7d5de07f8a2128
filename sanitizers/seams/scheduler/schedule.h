#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace temper {

// Decides which thread runs at each scheduling point. It follows `switches` up to the last of them,
// and between two stays with the running thread. From there on the strategy decides.
struct Schedule {
  enum class Strategy : uint8_t {
    kRandom,  // Switches at random, and wakes sleepers for no reason.
    kPct,     // Runs the thread of highest priority, and lowers it at a few random points.
    kStay,    // Switches only when it must.
    kFree,    // No control: threads run in parallel.
  };
  static constexpr std::array<std::string_view, 4> kStrategyNames = {"random", "pct", "stay",
                                                                     "free"};

  struct Switch {
    bool operator==(const Switch&) const = default;

    int64_t point;
    int64_t thread;  // Ignored if it cannot run. If it sleeps, it wakes spuriously.
  };

  // The `index`th of a fixed series of schedules, random and PCT in turn.
  static Schedule Seeded(int64_t index) {
    return {index % 2 == 0 ? Strategy::kRandom : Strategy::kPct, index};
  }
  // The `index`th, from 1, of the schedules to try beside this one.
  Schedule Other(int64_t index) const {
    if (strategy == Strategy::kFree) return *this;
    return Seeded(seed % 1'000'000'000 * 1000 + index);
  }
  // As an inline table of a case file.
  std::string ToString() const;

  Strategy strategy = Strategy::kRandom;
  int64_t seed = 0;
  std::vector<Switch> switches;  // By rising point.
};

}  // namespace temper

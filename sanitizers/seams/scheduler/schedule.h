#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace temper {

// Describes which thread runs at each scheduling point. Up to the last of `switches`, the running
// thread keeps running between one switch and the next. After that, `strategy` decides. chooser.h
// has an example of each strategy.
struct Schedule {
  enum class Strategy : uint8_t {
    kRandom,  // Switches at random, and wakes waiting threads spuriously.
    kPct,     // Runs the thread of highest priority, and demotes it at a few random points.
    kStay,    // Switches only when the running thread blocks or ends.
    kFree,    // No control: threads run in parallel.
  };
  static constexpr std::array<std::string_view, 4> kStrategyNames = {"random", "pct", "stay",
                                                                     "free"};

  struct Switch {
    bool operator==(const Switch&) const = default;

    int64_t point;
    int64_t thread;  // A waiting thread wakes spuriously. A blocked thread is ignored.
  };

  // Returns schedule number `index` of a fixed series, in which kRandom and kPct alternate.
  static Schedule Seeded(int64_t index) {
    return {index % 2 == 0 ? Strategy::kRandom : Strategy::kPct, index};
  }
  // Returns alternative number `index`, from 1, to try in addition to this schedule.
  Schedule Other(int64_t index) const {
    if (strategy == Strategy::kFree) return *this;
    return Seeded(seed % 1'000'000'000 * 1000 + index);
  }
  // Returns the schedule as an inline table of a case file.
  std::string ToString() const;

  Strategy strategy = Strategy::kRandom;
  int64_t seed = 0;
  std::vector<Switch> switches;  // In ascending order of their points.
};

}  // namespace temper

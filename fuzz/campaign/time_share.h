#pragma once

#include <cstdint>
#include <vector>

#include "absl/time/time.h"

namespace temper {

// Divides a campaign's time among its lanes, each a target under a sanitizer. A lane that has
// stopped finding new coverage keeps a third of its share.
class TimeShare {
 public:
  struct Slice {
    size_t lane;
    int turn;  // How many slices the lane had before.
    absl::Duration time;
    int64_t seeds;  // As many as it can load in a small part of that.
  };
  struct Outcome {
    absl::Duration fuzzing;
    absl::Duration total;  // With the work on what it found.
    int64_t executions = 0;
    int64_t new_features = 0;
    bool crashed = false;
    bool loaded = false;  // It got through its seeds.
    bool killed = false;  // From outside the campaign.
  };

  // `total` is the time of all jobs together.
  TimeShare(const std::vector<int>& shares, absl::Duration total);

  // Every lane gets one slice, however little time is `left`, and another if that one is killed.
  // The first is short, so that a campaign that is stopped early has run them all.
  std::optional<Slice> Next(absl::Duration left);
  void Finish(const Slice& slice, const Outcome& outcome);

 private:
  struct Lane {
    int share;
    absl::Duration slice;
    int turns = 0;
    int kills = 0;
    bool is_due = true;               // It gets a slice even if the time is up.
    double charged = 0;               // Seconds, each divided by the lane's weight at the time.
    double yield = 1;                 // The recent part of its slices that found new coverage.
    double rate = 50;                 // Executions a second.
    absl::Duration lifetime = slice;  // Of its recent processes, which crashes shorten.
  };

  static double Weight(const Lane& lane) { return lane.share * (1 + 2 * lane.yield); }

  std::vector<Lane> lanes_;
};

}  // namespace temper

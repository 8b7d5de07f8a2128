#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/testing/random.h"
#include "sanitizers/seams/scheduler/schedule.h"

namespace temper {

// The threads among which to choose at one point. Both lists rise.
struct Choice {
  int64_t point;
  int current;
  std::span<const int> runnable;  // Never empty.
  std::span<const int> sleepers;  // Those that could wake spuriously.
};

// Carries out a schedule. It is fair: a thread that can run is not passed over for long, so polling
// for another thread's work is no livelock.
class Chooser {
 public:
  explicit Chooser(Schedule schedule);

  int Choose(const Choice& choice);
  // The switches that make the same choices so far, under any strategy.
  const std::vector<Schedule::Switch>& record() const { return record_; }

 private:
  struct Standing {
    int64_t priority;
    int64_t passed_over = 0;
  };

  int Follow(const Choice& choice);
  int AtRandom(const Choice& choice);
  int ByPriority(const Choice& choice);

  const Schedule schedule_;
  size_t next_switch_ = 0;
  Random random_;
  const int switch_one_in_;
  const int spurious_one_in_;
  std::vector<int64_t> demotion_points_;
  std::vector<Standing> threads_;
  std::vector<Schedule::Switch> record_;
};

}  // namespace temper

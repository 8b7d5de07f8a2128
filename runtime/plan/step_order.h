#pragma once

#include <vector>

#include "runtime/plan/strands.h"

namespace temper {

// What is known, before a run, of which steps cannot overlap in time. It errs towards "may
// overlap".
class StepOrder {
 public:
  // The steps run one by one.
  explicit StepOrder(int steps);
  StepOrder(const std::vector<std::vector<int>>& predecessors, const std::vector<Strand>& strands);

  // Every step before `earliest(step)` has ended when `step` begins, and every step after
  // `latest(step)` begins after it has ended.
  int earliest(int step) const { return spans_[step].earliest; }
  int latest(int step) const { return spans_[step].latest; }
  int strand(int step) const { return spans_[step].strand; }

  bool EndsBefore(int step, int other) const {
    return step < other && (strand(step) == strand(other) || latest(step) < other);
  }

 private:
  struct Span {
    int earliest;
    int latest;
    int strand = 0;
  };

  std::vector<Span> spans_;
};

}  // namespace temper

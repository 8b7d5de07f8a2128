#pragma once

#include <functional>
#include <vector>

#include "repro/triage/minimize/examiner.h"

namespace temper {

struct CaseSize {
  explicit CaseSize(const Case& c);

  // "2 nodes, 1 step, 0 switches"
  std::string ToString() const;

  int64_t nodes = 0;
  int64_t steps = 0;
  int64_t switches = 0;
};

struct Minimised {
  FailedCase smallest;
  bool finished = false;           // Nothing more could be removed.
  std::vector<FailedCase> others;  // With other signatures, met on the way.
};

// Shrinks a failing case and keeps its signature. `go_on` sees the smallest case so far, and ends
// the work by returning false.
// If the examiner fails and `interrupted` then says so, that too only ends the work.
absl::StatusOr<Minimised> Minimise(FailedCase start, Examiner& examiner,
                                   std::function<bool(const Case&)> go_on,
                                   const std::function<bool()>& interrupted = nullptr);

}  // namespace temper

#pragma once

#include <functional>
#include <vector>

#include "repro/triage/minimize/isolated_runner.h"

// The minimizer makes a failing case smaller while it keeps the signature. It applies the
// reductions of reductions.h in rounds, until a whole round removes nothing.
//
// For example, a Conv on [8,64,56,56] gives a wrong value in a model of 100 nodes. CutNodes keeps
// only the Conv, and turns what the earlier nodes computed into inputs. GenerateData replaces those
// stored values by a fill rule. ShrinkShapes lowers the sizes, perhaps to [1,17,3,3] if the bug
// needs more than 16 channels. SimplifyNodes drops the bias and the attributes that do not matter.
namespace temper {

struct CaseSize {
  explicit CaseSize(const Case& c);

  // "2 nodes, 1 step, 0 switches"
  std::string ToString() const;

  int64_t nodes = 0;
  int64_t steps = 0;
  int64_t switches = 0;
};

struct Minimized {
  FailedCase smallest;
  bool finished = false;           // False if the work was stopped early.
  std::vector<FailedCase> others;  // Failures with other signatures that turned up.
};

// Shrinks a failing case and keeps its signature. `go_on` sees the smallest case so far, and stops
// the work by returning false. If `isolated_runner` cannot run cases, its error is returned, unless
// `interrupted` returns true: then the result is the smallest case so far.
absl::StatusOr<Minimized> Minimize(FailedCase start, IsolatedRunner& isolated_runner,
                                   std::function<bool(const Case&)> go_on,
                                   const std::function<bool()>& interrupted = nullptr);

}  // namespace temper

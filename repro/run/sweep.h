#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"

#include "repro/run/case_runner.h"

namespace temper {

struct SweepResult {
  Verdict verdict = std::nullopt;
  CallCounts positions = {};  // How many calls were made to fail, by seam.
};

// Runs the case with each call through each seam failing in turn, both once and from that call on.
// These faults replace the case's own. Allocations are swept twice: under guard pages, where each
// tensor is an allocation, and with the pool, which allocates only to grow. The sweep stops at the
// first verdict that is not clean. `announce` sees each variant of the case before it runs.
SweepResult Sweep(Case c, CaseRunner& runner, absl::FunctionRef<void(const Case&)> announce);

}  // namespace temper

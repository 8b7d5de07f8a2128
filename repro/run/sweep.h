#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"

#include "repro/run/case_runner.h"

namespace temper {

struct SweepResult {
  Verdict verdict = std::nullopt;
  CallCounts positions = {};  // Tried at each seam.
};

// Makes each call through each seam fail in turn, once and from then on, in place of the case's own
// faults. Allocations are swept under guard pages, where every tensor is one, and in the pool,
// where only growth is. It stops at the first finding. `announce` sees each variant before it runs.
SweepResult Sweep(Case c, CaseRunner& runner, absl::FunctionRef<void(const Case&)> announce);

}  // namespace temper

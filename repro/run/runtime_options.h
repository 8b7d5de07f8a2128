#pragma once

#include "repro/case/case_runtime.h"
#include "runtime/session/runtime.h"

namespace temper {

// Returns `seams`, which supplies the GPU and the seams, with every other option set as `settings`
// say. Every runtime of a case gets its options here, so a new setting needs no other edit to run.
RuntimeOptions RuntimeOptionsOf(const CaseRuntime& settings, RuntimeOptions seams);

// Returns `tuning` with the default in each field that must not change a result. A run on that
// tuning is a reference for those fields.
Tuning OnlyWhatRounds(Tuning tuning);

}  // namespace temper

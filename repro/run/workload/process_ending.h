#pragma once

#include <functional>

#include "repro/run/workload/workload.h"

namespace temper {

// Runs a case that has a `process` table. Call it once, and then return from main or unload the
// library; it does not return if a step exits first.
//
// The last checks run while the process ends, after the runtime's own exit hook. A finding ends the
// process with status 1, and a bad case with status 2. If all is clean, `at_last` is called with
// the number of calls through each seam.
void RunToTheEndOfThisProcess(Case c, CaseEnvironment environment,
                              std::function<void(const CallCounts&)> at_last);

}  // namespace temper

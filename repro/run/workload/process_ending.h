#pragma once

#include "repro/run/workload/workload.h"

namespace temper {

// Runs a case that has a `process` table, once, in a program that then returns from main or unloads
// the library; unless a step exits first. The oracles speak after the runtime's own exit hook: a
// finding ends the process with status 1, and a faulty case with 2. `at_last` is called if none
// does.
void RunToTheEndOfThisProcess(Case c, Workshop workshop,
                              std::function<void(const CallCounts&)> at_last);

}  // namespace temper

#pragma once

#include "repro/run/workload/workload.h"

// The work that a workload does by itself once the steps of its case have ended.
namespace temper {

// Waits for each future and reads each eager tensor that still has a name.
void CheckRemainingHandles(Workload& workload);

// Repeats each distinct run and eager step of the case once, to show that the runtime still works
// after the injected faults.
void RepeatWorkAfterFaults(Workload& workload);

}  // namespace temper

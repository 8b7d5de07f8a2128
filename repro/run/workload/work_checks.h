#pragma once

#include <optional>
#include <string_view>

#include "repro/run/workload/work_records.h"
#include "sanitizers/reports/finding.h"

// The rules of engines, as checks of the records. Call them under the journal's lock.
namespace temper {

// Checks where, and after what, the calling thread begins `task`.
std::optional<Finding> CheckTaskStart(const TaskRecord& task);
// Checks that nothing is left of a job whose future is ready.
std::optional<Finding> CheckReadyJob(const JobRecord& job, const Activities& activities);
// Checks a job's outcome against the order of its cancels and failures.
std::optional<Finding> CheckJobOutcome(const JobRecord& job, const absl::Status& status);
// Checks that no work and no worker is left once `call`, which waits for them, has returned.
// Without `all_kernels`, a kernel counts only if its run is known.
std::optional<Finding> CheckClosedEngine(const RuntimeRecord& runtime, const Activities& activities,
                                         std::string_view call, bool all_kernels);

// The rest is for a standstill, at which every thread is blocked or stalled.

// Checks that an engine without work has released what its work held, and that its workers have
// ended if it is closed.
std::optional<Finding> CheckIdleEngine(const RuntimeRecord& runtime, const Activities& activities);
// Checks that as many threads are busy as the work and `workers` allow, and no more.
std::optional<Finding> CheckBusyThreads(const RuntimeRecord& runtime, const Activities& activities);

}  // namespace temper

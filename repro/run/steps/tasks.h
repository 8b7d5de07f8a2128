#pragma once

#include <cstdint>
#include <memory>

#include "repro/run/steps/runtimes.h"

// Takes the steps of repro/case/steps/tasks.h. Each task mixes the variables that it sees into
// those that it writes, and a deferred check does the same in the order in which the engine
// accepted the tasks. Two tasks that ran in the wrong order, or at once, leave a different value.
namespace temper {

struct TaskVariable {
  std::shared_ptr<Resource> resource;
  uint64_t value = 0;  // Only the engine's ordering on `resource` guards this.
  uint64_t serial_value = 0;
  bool serial_failed = false;     // Whether its last writer fails or does not run.
  bool serial_cancelled = false;  // Whether that error may be a cancellation.
};

struct TaskGroup {
  std::shared_ptr<JobGroup> jobs;
  std::shared_ptr<History> history;
};

// Makes sure that a new runtime has the variables and the group that `step` names, if any.
void AddVariablesAndGroups(const Step& step, RuntimeHandle& runtime);

HandleOr Take(const StepContext& context, const TaskStep& step);
HandleOr Take(const StepContext& context, const JobStep& step);
HandleOr Take(const StepContext& context, const CloseGroupStep& step);

}  // namespace temper

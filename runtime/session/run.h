#pragma once

#include <memory>
#include <vector>

#include "runtime/engine/engine.h"
#include "runtime/session/executable.h"

// Runs an executable on the engine. Both functions are called from inside a task.

namespace temper {

// Starts a run, and adds tasks to the job if branches should run in parallel. Once the job has
// succeeded, `outputs` holds tensors that share their elements with no other tensor.
absl::Status RunAsJob(std::shared_ptr<const Executable> executable, std::vector<Tensor> inputs,
                      std::shared_ptr<std::vector<Tensor>> outputs, TaskContext& context);

// Does a whole run inside the calling task, and returns such outputs.
absl::StatusOr<std::vector<Tensor>> RunInTask(std::shared_ptr<const Executable> executable,
                                              std::vector<Tensor> inputs, TaskContext& context);

}  // namespace temper

#pragma once

#include <memory>
#include <vector>

#include "runtime/engine/task.h"
#include "runtime/session/executable.h"

namespace temper {

// Runs `executable` from within a task, and adds further tasks to its job where the engine wants
// them. Once the job has succeeded, `outputs` holds tensors that share their elements with nothing.
absl::Status RunAsJob(std::shared_ptr<const Executable> executable, std::vector<Tensor> inputs,
                      std::shared_ptr<std::vector<Tensor>> outputs, TaskContext& context);

// Runs it within this task alone.
absl::StatusOr<std::vector<Tensor>> RunInTask(std::shared_ptr<const Executable> executable,
                                              std::vector<Tensor> inputs, TaskContext& context);

}  // namespace temper

#pragma once

#include <memory>
#include <vector>

#include "runtime/engine/engine.h"
#include "runtime/plan/frame.h"
#include "runtime/session/executable.h"
#include "runtime/session/output_delivery.h"

namespace temper {

// Where a run leaves its outputs.
struct RunTargets {
  // Gets the outputs, in the graph's order, once the run has succeeded.
  std::shared_ptr<std::vector<Tensor>> outputs;
  // Empty, or one for each output. An output whose destination has a tensor, and does not follow an
  // input, must have that tensor's type and ends up in it.
  std::vector<Destination> destinations;
  // If not null, this gets the last `state->size()` outputs instead, where they were computed.
  std::shared_ptr<std::vector<Tensor>> state;
  Residence residence = Residence::kHost;  // Of the other outputs without a destination.
};

// Runs the executable as the job of `context`, to which it may add tasks. No output shares its
// elements with a weight, another output, or an input that its destination does not follow.
absl::Status RunAsJob(std::shared_ptr<const Executable> executable, std::vector<Tensor> inputs,
                      RunTargets targets, TaskContext& context);

// Does the same within the calling task, and leaves each output where it was computed.
absl::StatusOr<std::vector<Tensor>> RunInTask(const Executable& executable,
                                              std::vector<Tensor> inputs, TaskContext& context);

}  // namespace temper

#pragma once

#include <vector>

#include "runtime/train/step_graph.h"
#include "runtime/train/trainer.h"

// Converts between the outputs of a step graph and the gradients of its weights.
namespace temper {

// Picks a weight's gradient from the outputs, and checks it against the weight's `type`.
absl::StatusOr<Gradient> GradientOf(const StepGraph::Weight& role, const TensorType& type,
                                    const std::vector<Tensor>& outputs);

// Checks what `update` has for a weight, and puts it where the step graph would have. `outputs`
// grows as needed. Returns how many of the update's gradients and assignments that has used.
absl::StatusOr<size_t> PutAmongOutputs(const Update& update, const StepGraph::Weight& role,
                                       const TensorType& type, std::vector<Tensor>& outputs);

}  // namespace temper

#pragma once

#include "runtime/gpu/gpu.h"
#include "runtime/train/update_rules.h"

// Keeps a trainer's weights and their slots on a GPU, and updates them there.
namespace temper {

// Moves the parameter to `gpu` if it has fp32 elements. Any other stays on the host.
absl::Status PlaceOnGpu(Parameter& parameter, Gpu& gpu);

// Returns `tensor`, or a copy of it, on the device of `model`.
absl::StatusOr<Tensor> PlacedLike(const Tensor& model, const Tensor& tensor);

// Moves a gradient that has passed Optimizer::Check to the parameter's device. For a GPU, the
// table that UpdateOnGpu needs takes the place of the rows.
absl::Status PlaceGradient(const Parameter& parameter, Gradient& gradient);

// Queues what Optimizer::Update does, for a gradient from PlaceGradient. It allocates nothing.
absl::Status UpdateOnGpu(const OptimizerOptions& options, const Parameter& parameter,
                         const Gradient& gradient, int64_t step);

}  // namespace temper

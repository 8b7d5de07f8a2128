#pragma once

#include <span>

#include "runtime/graph/graph.h"
#include "runtime/train/checkpoint.h"

// Training with 16-bit products. The weights stay fp32. Small gradients would vanish in 16 bits, so
// the loss is multiplied by a scale, and the gradients are divided by it again.
namespace temper {

// The range of the loss scale. Fixed: checkpoints store a scale within it.
inline constexpr double kSmallestLossScale = 0x1p-16;
inline constexpr double kLargestLossScale = 0x1p32;

// Fails with InvalidArgument unless the scale is within that range, and the counts could be those
// of a run that has taken `step` training steps.
absl::Status CheckLossScaling(const LossScaling& scaling, int64_t step);

// Returns the state after a training step. An overflow halves the scale, and `interval` steps
// without one double it.
LossScaling AfterStep(LossScaling scaling, bool overflowed, int64_t interval);

// Makes the convolutions and matrix products of a sorted graph compute in `half`, wherever their
// operands are known to be fp32. Their results are fp32 again. Subgraphs stay as they are.
void ComputeProductsIn(DType half, Graph& graph);

// These append nodes to the graph. `scale` is an fp32 scalar.

// Returns `loss` times `scale`, in fp32.
ValueId AppendScaledLoss(Graph& graph, ValueId loss, ValueId scale);
// Returns `gradient`, which has the element type `dtype`, divided by `scale`.
ValueId AppendUnscaled(Graph& graph, ValueId gradient, DType dtype, ValueId scale);
// Returns the sum of all elements of `values` in fp32, which is not finite if any element is not.
ValueId AppendTotal(Graph& graph, std::span<const ValueId> values);

}  // namespace temper

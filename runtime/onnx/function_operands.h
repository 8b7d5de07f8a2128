#pragma once

#include "runtime/op/op_def.h"

namespace temper {

// Refuses an Attention, RotaryEmbedding, LinearAttention, CausalConvWithState or CenterCropPad node
// whose operands do not fit its first input. ONNX's bodies for these functions reshape their
// operands and broadcast both ways, so a wrong one would silently change the result's shape. Nodes
// of other operators pass.
absl::Status CheckOperandsFit(const NodeContext& context);

}  // namespace temper

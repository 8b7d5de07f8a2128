#pragma once

#include "runtime/op/op_def.h"

namespace temper {

// Refuses an Attention, RotaryEmbedding or LinearAttention node whose operands do not fit its first
// input. ONNX's bodies for these functions broadcast both ways, so an operand that is too large
// would silently enlarge the result. Nodes of other operators pass.
absl::Status CheckOperandsFit(const NodeContext& context);

}  // namespace temper

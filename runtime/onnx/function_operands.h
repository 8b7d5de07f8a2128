#pragma once

#include "runtime/op/op_def.h"

namespace temper {

// ONNX's function bodies broadcast both ways, so an operand that is too large would enlarge the
// result. This refuses such a node.
absl::Status CheckOperandsFit(const NodeContext& context);

}  // namespace temper

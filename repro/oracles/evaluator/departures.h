#pragma once

#include "runtime/op/op_def.h"

namespace temper {

// Returns why ONNX Runtime's result for the node proves nothing, as a reason for CountSkip: it
// departs from ONNX's text, or the text leaves the result open. Returns null for any other node.
//
// The context has the elements of every operand, and the opset in which the node would be asked.
// `precision` is the float type in which ONNX Runtime would work.
const char* DepartureOf(const NodeContext& context, DType precision);

}  // namespace temper

#pragma once

#include <onnx/onnx_pb.h>

#include "runtime/op/op_def.h"

namespace temper {

// Corrects the body that libonnx gives the node, where it refuses valid operands or departs from
// ONNX's text. docs/architecture.md lists the corrections. Other bodies stay as they are.
absl::Status CorrectBody(const NodeContext& context, onnx::FunctionProto& body);

}  // namespace temper

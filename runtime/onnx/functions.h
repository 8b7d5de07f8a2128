#pragma once

#include "runtime/op/registry.h"

namespace temper {

// Returns the operators that ONNX defines as functions of other operators. A node of one expands to
// the body that libonnx gives it, after CorrectBody.
FunctionLibrary OnnxFunctions();

}  // namespace temper

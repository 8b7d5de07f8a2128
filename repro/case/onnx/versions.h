#pragma once

#include <string_view>

namespace temper {

// Returns the opset in which ONNX last changed `op`, up to and including `opset`. Returns 0 if
// `opset` does not have the operator.
int OnnxVersionOf(std::string_view op, int opset);

}  // namespace temper

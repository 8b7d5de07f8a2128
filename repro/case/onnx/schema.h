#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/graph/graph.h"

// Asks libonnx about operators and graphs. The oracles use its answers, since they are independent
// of Temper's own definitions.
namespace temper {

// The release of libonnx, such as "1.20.0".
std::string OnnxVersion();

// Returns the sorted names of all operators of ONNX's own domain.
std::vector<std::string> OnnxOperatorNames();

// These return the element types that ONNX allows for an operator's first input or first output, or
// none if the operator does not exist in `opset`.
DTypeSet OnnxInputDTypes(std::string_view op, int opset);
DTypeSet OnnxOutputDTypes(std::string_view op, int opset);

// Runs ONNX's checker on a serialized model with no external data, its outputs included.
absl::Status CheckWithOnnx(std::string_view bytes);

using InferredTypes = std::map<std::string, DeclaredType, std::less<>>;

// Runs ONNX's checker and strict shape inference on a sorted graph, ignoring its declared outputs.
// Returns the types that were inferred for the nodes' outputs, by name.
absl::StatusOr<InferredTypes> InferWithOnnx(const Graph& graph);

}  // namespace temper

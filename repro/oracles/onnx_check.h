#pragma once

#include <optional>
#include <span>

#include "runtime/onnx/schema.h"
#include "runtime/session/inputs.h"
#include "sanitizers/finding.h"

namespace temper {

// ONNX's verdict on a sorted graph with these inputs, and the types that it infers.
absl::StatusOr<InferredTypes> AskOnnx(const Graph& graph, const TensorMap& inputs);

// Compares the types of `values`, by id, with those that ONNX inferred and the graph declares.
std::optional<Finding> CheckShapes(const Graph& graph, const InferredTypes& inferred,
                                   std::span<const Tensor> values);

}  // namespace temper

#pragma once

#include <optional>
#include <span>

#include "repro/case/onnx/schema.h"
#include "repro/launch/verdict.h"
#include "runtime/session/inputs.h"
#include "sanitizers/reports/finding.h"

namespace temper {

// ONNX's verdict on a sorted graph with these inputs, and the types that it infers.
absl::StatusOr<InferredTypes> AskOnnx(const Graph& graph, const TensorMap& inputs);

// For a sorted graph that ran, although AskOnnx gave `rejection`. The finding names the first node
// that ONNX rejects. If no output needs that node, it never ran, and the case is at fault instead.
Verdict JudgeRejectedGraph(Graph graph, const TensorMap& inputs, const absl::Status& rejection);

// Compares the types of `values`, by id, with those that ONNX inferred and the graph declares.
// Where `inferred` leaves a node's extents open, ONNX is asked again with the operands that the
// node had.
std::optional<Finding> CheckShapes(const Graph& graph, const InferredTypes& inferred,
                                   std::span<const Tensor> values);

}  // namespace temper

#pragma once

#include <optional>
#include <span>

#include "repro/case/onnx/schema.h"
#include "repro/launch/verdict.h"
#include "runtime/session/inputs.h"
#include "sanitizers/reports/finding.h"

// The oracle for validity and shapes, which compares Temper with ONNX's checker and shape
// inference.
namespace temper {

// Returns the types that ONNX infers for a sorted graph with these inputs, or ONNX's rejection.
absl::StatusOr<InferredTypes> AskOnnx(const Graph& graph, const TensorMap& inputs);

// Judges a sorted graph that Temper ran although AskOnnx gave `rejection`. The finding names the
// first node that ONNX rejects. If no output needs that node, Temper never ran it, and the result
// is an error that blames the case.
Verdict JudgeRejectedGraph(Graph graph, const TensorMap& inputs, const absl::Status& rejection);

// Compares the types of `values`, by id, with those that ONNX inferred and the graph declares.
// Where `inferred` leaves a node's extents open, ONNX is asked again with the operands that the
// node had.
std::optional<Finding> CheckShapes(const Graph& graph, const InferredTypes& inferred,
                                   std::span<const Tensor> values);

}  // namespace temper

#pragma once

#include "repro/case/case.h"
#include "runtime/op/registry.h"
#include "sanitizers/reports/finding.h"

// The oracle for gradients, which compares them with finite differences.
namespace temper {

struct GradientResult {
  std::optional<Finding> finding;
  // False with no finding means that the check was skipped, and that CountSkip has the reason.
  bool confirmed = false;
};

// Compares the graph's gradient with central differences, in double and on the reference kernels.
// `values` holds the graph's values by id. The check runs at a random point near the inputs, which
// avoids kinks such as Relu's at 0. Inputs whose elements the case lists stay as they are.
//
// With f as the sum of all output elements, a point x, a random direction d and a small h:
//
//   gradient(x) . d   must be close to   (f(x + h d) - f(x - h d)) / 2h
//
// For y = x * x at x = (1, 2) and d = (0.5, -1), the right side is -3. The gradient (2, 4) gives -3
// too, and a rule that forgot the factor 2 gives -1.5. The allowed error grows with the curvature
// f(x + h d) - 2 f(x) + f(x - h d), and with the rounding error of the largest value in the run.
//
// A graph that picks extremes is also checked at a point with many equal elements. Those move
// alike, so the ties last, and every valid way to share a gradient among them gives the same sum.
//
// A small graph is then checked for a random part of its inputs and outputs.
//
// One node is also checked alone, by CheckGradientAtExactPoint.
//
// On a mismatch, ever longer prefixes of the graph are checked to find the first wrong node.
GradientResult CheckGradients(const CaseGraph& source, std::span<const Tensor> values,
                              const std::shared_ptr<const Registry>& registry);

// Return the tensor, or the graph, with every floating-point type turned into double.
Tensor InDouble(const Tensor& tensor);
Graph InDouble(Graph graph, const Registry& registry);

// Whether `op` is one of ONNX's operators that take floats and are not meant to have a gradient.
bool IsMeantToLackGradient(std::string_view op);

// Judges the refusal to differentiate a valid graph, by the operator in DetailsOf(refusal). The
// refusal is a finding unless that operator, or its extra output, is not meant to have a gradient.
std::optional<Finding> CheckGradientRefusal(const absl::Status& refusal, const Registry& registry);

}  // namespace temper

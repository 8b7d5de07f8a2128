#pragma once

#include <limits>
#include <span>
#include <vector>

#include "runtime/op/dispatch.h"

namespace temper {

// Marks an element whose value ONNX leaves open, or whose terms may overflow in some valid order
// of evaluation.
inline constexpr double kUndefined = std::numeric_limits<double>::infinity();

// How far a kernel's output may be from the reference's: for each element,
// roundings * epsilon * magnitude, where epsilon is that of the accumulator (fp32 for the half
// types).
struct ErrorBound {
  double roundings = 0;
  // The sum of the absolute values of each element's terms. Empty means the element's own size.
  std::vector<double> magnitudes;
  // Results below this many of the accumulator's smallest normal number may become zero.
  double flush_threshold = 1;
  // A subnormal factor's fixed error meets the other inputs this many times over.
  double underflow_growth = 1;
};

// A node with a floating-point output, and the inputs that it ran on.
struct BoundRequest {
  template <typename Params>
  const Params& params() const {
    return std::any_cast<const Params&>(resolved.params);
  }

  // The node's result in double on the absolute values of its inputs, with those that are not
  // finite as 0. For an operator that is a sum of products, these are the magnitudes.
  std::vector<double> OnAbsoluteInputs() const { return OnAbsoluteInputs(node); }
  std::vector<double> OnAbsoluteInputs(const Node& variant) const;

  const Graph& graph;
  const Node& node;
  const Resolved& resolved;
  std::span<const Tensor> inputs;
  const Tensor& output;
  const Environment& environment;
  size_t output_index = 0;
  std::string_view kernel;  // The one that ran.
};

// The type in which kernels may accumulate results of `dtype`.
inline DType AccumulatorOf(DType dtype) {
  return dtype == DType::kFloat64 ? dtype : DType::kFloat32;
}

// The roundings that a sum of `terms` may cost. They stop growing at the length beyond which a
// kernel must add in blocks or in double. The second function is for matrix products and
// convolutions. In fp64 there is nothing wider to add in, and the reference's own error grows too.
double SumRoundings(const BoundRequest& request, int64_t terms);
double ProductSumRoundings(const BoundRequest& request, int64_t terms);

// For an `output` that is an exponential. Each rounding of the argument, which is about -log(y),
// moves the result by that many epsilons.
ErrorBound BoundExponential(const Tensor& output, double roundings, double argument_roundings);

// The absolute values of the elements, with those that are not finite as 0.
std::vector<double> FiniteMagnitudes(const Tensor& tensor);

}  // namespace temper

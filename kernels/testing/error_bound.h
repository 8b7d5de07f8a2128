#pragma once

#include <any>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/op/registry.h"

// How a generator states the rounding error that an operator's kernels may have. The harness
// compares each tuned kernel with the reference kernel, and reports a larger difference as a
// finding.
//
// For an operator that sums `n` terms into each output element, a typical bound is:
//
//   return {SumRoundings(request, n), request.OnAbsoluteInputs()};
//
// Any thread may call these functions.
namespace temper {

// The magnitude of an element that is not compared: ONNX leaves its value open, or its terms may
// overflow in some valid order of evaluation.
inline constexpr double kUndefined = std::numeric_limits<double>::infinity();

// How far a kernel's output may be from the reference's. Each element may be off by roundings *
// epsilon * magnitude, where epsilon is that of AccumulatorOf(dtype). If `roundings` is above 0,
// the harness also allows for the final rounding to the output's type, and for underflow.
struct ErrorBound {
  double roundings = 0;
  // For each output element, the sum of the absolute values of its terms. If this is empty, each
  // element's own absolute value is used.
  std::vector<double> magnitudes;
  // A result below this multiple of the accumulator's smallest normal number may become zero.
  double flush_threshold = 1;
  // A subnormal factor has an absolute error, which the other inputs multiply. This is the factor
  // by which the kernel's algorithm may enlarge that product further.
  double underflow_growth = 1;
};

// What a generator's `bound` is given: a node, the inputs that it ran on, and one output of the
// reference kernel, which has a float type and is not empty. The harness owns all of these, and
// they are valid only during the call.
struct BoundRequest {
  // Returns the parameters that the operator's `resolve` made. `Params` must be their exact type.
  template <typename Params>
  const Params& params() const {
    return std::any_cast<const Params&>(resolved.params);
  }

  // Returns the first output that the reference kernel gives in double for the absolute values of
  // the float inputs, where a value that is not finite counts as 0. For a sum of products, these
  // are the magnitudes. `variant` is run in the place of the node, and must be valid for the same
  // inputs.
  std::vector<double> OnAbsoluteInputs() const { return OnAbsoluteInputs(node); }
  std::vector<double> OnAbsoluteInputs(const Node& variant) const;

  const Graph& graph;
  const Node& node;
  const Resolved& resolved;
  std::span<const Tensor> inputs;
  const Tensor& output;
  const Environment& environment;
  size_t output_index = 0;
  std::string_view kernel;  // The name of the kernel that is being checked.
};

// Returns the type in which kernels may accumulate results of `dtype`.
inline DType AccumulatorOf(DType dtype) {
  return dtype == DType::kFloat64 ? dtype : DType::kFloat32;
}

// These return the roundings that a sum of `terms` may cost. The second is for matrix products and
// convolutions. The result stops growing at the limits of kernels/common/long_sums.h, beyond which
// a kernel must add in blocks or in double. In fp64 it keeps growing, since there is no wider type.
double SumRoundings(const BoundRequest& request, int64_t terms);
double ProductSumRoundings(const BoundRequest& request, int64_t terms);

// Returns the bound of an `output` y = exp(a), where exp itself costs `roundings` and computing a
// costs `argument_roundings`. Each rounding of a moves y by |log(y)| epsilons.
ErrorBound BoundExponential(const Tensor& output, double roundings, double argument_roundings);

// Returns the bound of an `output` that is the logarithm of a sum of positive terms. The sum's
// relative error of `roundings` epsilons becomes an absolute error.
ErrorBound BoundLogarithm(const Tensor& output, double roundings);

// Returns the absolute values of the elements, with 0 for those that are not finite.
std::vector<double> FiniteMagnitudes(const Tensor& tensor);

}  // namespace temper

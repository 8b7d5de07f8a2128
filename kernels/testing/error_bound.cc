#include "kernels/testing/error_bound.h"

#include <cmath>

#include "kernels/common/long_sums.h"
#include "runtime/op/dispatch.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

// One addition is off by at most half an epsilon, so `longest` additions cost half as many
// roundings.
double CappedRoundings(const BoundRequest& request, int64_t terms, int64_t longest) {
  const bool is_double = request.output.dtype() == DType::kFloat64;
  return static_cast<double>(is_double ? terms : std::min(terms, longest / 2));
}

}  // namespace

double SumRoundings(const BoundRequest& request, int64_t terms) {
  return CappedRoundings(request, terms, kLongestSum);
}

double ProductSumRoundings(const BoundRequest& request, int64_t terms) {
  return CappedRoundings(request, terms, kLongestSumOfProducts);
}

std::vector<double> FiniteMagnitudes(const Tensor& tensor) {
  std::vector<double> values = ToDoubles(tensor);
  for (double& value : values) value = std::isfinite(value) ? std::abs(value) : 0;
  return values;
}

ErrorBound BoundExponential(const Tensor& output, double roundings, double argument_roundings) {
  // A vectorized exp builds 2^(n-1) and doubles it, to reach the top of the range. So it flushes
  // results below twice the smallest normal number to zero.
  ErrorBound bound{
      .roundings = roundings, .magnitudes = FiniteMagnitudes(output), .flush_threshold = 2};
  for (double& y : bound.magnitudes) {
    if (y > 0) y *= 1 + std::abs(std::log(y)) * argument_roundings / roundings;
  }
  return bound;
}

ErrorBound BoundLogarithm(const Tensor& output, double roundings) {
  ErrorBound bound{roundings, FiniteMagnitudes(output)};
  for (double& magnitude : bound.magnitudes) magnitude += 1;
  return bound;
}

std::vector<double> BoundRequest::OnAbsoluteInputs(const Node& variant) const {
  std::vector<Tensor> absolute(inputs.begin(), inputs.end());
  for (Tensor& input : absolute) {
    if (input.present() && IsFloat(input.dtype()))
      input = FromDoubles(input.type().With(DType::kFloat64), FiniteMagnitudes(input)).value();
  }
  return ToDoubles(
      Evaluate(graph, ContextOf(variant, graph.opset, absolute), environment).value()[0]);
}

}  // namespace temper

#include "kernels/testing/error_bound.h"

#include <cmath>

#include "runtime/tensor/convert.h"

namespace temper {

std::vector<double> FiniteMagnitudes(const Tensor& tensor) {
  std::vector<double> values = ToDoubles(tensor);
  for (double& value : values) value = std::isfinite(value) ? std::abs(value) : 0;
  return values;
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

#include "repro/oracles/tolerance.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "absl/strings/str_format.h"

#include "repro/oracles/run_recorder.h"
#include "repro/oracles/skips.h"
#include "runtime/op/resolve.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

std::vector<double> EvaluateOn(const ReferenceStep& step, const std::vector<Tensor>& inputs) {
  return ToDoubles(
      Evaluate(step.graph, ContextOf(step.node, step.graph.opset, inputs), step.environment)
          .value()[step.output_index]);
}

bool Same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

// Which output elements depend on the input elements for which `marked` holds. They are found by
// letting NaN spread through the reference.
std::vector<bool> DependentsOf(
    const ReferenceStep& step,
    absl::FunctionRef<bool(size_t input, size_t element, double)> marked) {
  const OpDef& def = *step.environment.registry.FindOp(step.node.op);
  std::vector<Tensor> inputs(step.inputs.begin(), step.inputs.end());
  bool any = false;
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (!inputs[input].present() || !IsFloat(inputs[input].dtype()) ||
        def.RoleOf(input) == Role::kShape)
      continue;
    std::vector<double> probe = ToDoubles(inputs[input]);
    for (size_t i = 0; i < probe.size(); ++i) {
      probe[i] = marked(input, i, probe[i]) ? std::nan("") : 1;
      any = any || std::isnan(probe[i]);
    }
    inputs[input] = FromDoubles(inputs[input].type(), probe).value();
  }
  std::vector<bool> depends(step.output.elements());
  if (!any) return depends;
  for (size_t i = 0; const double y : EvaluateOn(step, inputs)) depends[i++] = std::isnan(y);
  return depends;
}

// An element that a NaN reaches is NaN in every order of evaluation, however its other terms
// overflow.
void RequireSpreadNans(const ReferenceStep& step, std::vector<double>& absolute) {
  const std::vector<double> expected = ToDoubles(step.output);
  const auto is_excused = [&](size_t i) {
    return std::isnan(expected[i]) && absolute[i] == kUndefined;
  };
  if (std::ranges::none_of(std::views::iota(size_t{0}, expected.size()), is_excused)) return;
  const std::vector<bool> reached = DependentsOf(step, [&](size_t input, size_t i, double x) {
    const Tolerance* const own = step.input_tolerances[input];
    return std::isnan(x) && (own == nullptr || own->exact() || own->absolute[i] != kUndefined);
  });
  for (size_t i = 0; i < expected.size(); ++i) {
    if (reached[i] && is_excused(i)) absolute[i] = 0;
  }
}

// Adds how far the output moves when an uncertain input goes to either end of its tolerance.
void AddPropagated(const ReferenceStep& step, size_t input, std::vector<double>& absolute) {
  const std::vector<double>& slack = step.input_tolerances[input]->absolute;
  std::vector<Tensor> inputs(step.inputs.begin(), step.inputs.end());
  // An infinite sum still has finite terms, which scaling may overflow. They are measured around 0.
  std::vector<double> finite = ToDoubles(step.inputs[input]);
  const auto is_special = [](double x) { return !std::isfinite(x); };
  const bool has_specials = std::ranges::any_of(finite, is_special);
  std::ranges::replace_if(finite, is_special, 0);
  if (has_specials) inputs[input] = FromDoubles(step.inputs[input].type(), finite).value();
  const std::vector<double> centre =
      has_specials ? EvaluateOn(step, inputs) : ToDoubles(step.output);
  std::vector<double> movement(centre.size());
  for (const double sign : {-1.0, 1.0}) {
    std::vector<double> shifted = finite;
    for (size_t i = 0; i < shifted.size(); ++i)
      shifted[i] += slack[i] == kUndefined ? 0 : sign * slack[i];
    inputs[input] = FromDoubles(step.inputs[input].type(), shifted).value();
    const std::vector<double> moved = EvaluateOn(step, inputs);
    for (size_t i = 0; i < moved.size(); ++i) {
      if (Same(moved[i], centre[i])) continue;
      const double distance = std::abs(moved[i] - centre[i]);
      movement[i] = std::isnan(distance) ? kUndefined : std::max(movement[i], distance);
    }
  }
  const std::vector<bool> is_open = DependentsOf(step, [&](size_t other, size_t i, double) {
    return other == input && slack[i] == kUndefined;
  });
  for (size_t i = 0; i < movement.size(); ++i) absolute[i] += is_open[i] ? kUndefined : movement[i];
}

// The error of the node's own arithmetic.
void AddRounding(const ReferenceStep& step, const ErrorBound& bound, Tolerance& tolerance) {
  const FloatFormat stored = FormatOf(step.output.dtype());
  const FloatFormat accumulator = FormatOf(AccumulatorOf(step.output.dtype()));
  // A subnormal factor is off by a fixed amount rather than a relative one.
  double input_sum = 0;
  for (const Tensor& input : step.inputs) {
    for (const double x : FiniteMagnitudes(input))
      input_sum = std::min(input_sum + x, std::numeric_limits<double>::max());
  }
  tolerance.underflow += input_sum * accumulator.min_subnormal * bound.underflow_growth;
  const double floor =
      bound.flush_threshold * accumulator.min_normal + stored.min_subnormal + tolerance.underflow;

  const std::vector<double> sizes = FiniteMagnitudes(step.output);
  const std::vector<double>& magnitudes = bound.magnitudes.empty() ? sizes : bound.magnitudes;
  for (size_t i = 0; i < sizes.size(); ++i) {
    double& absolute = tolerance.absolute[i];
    absolute += tolerance.roundings * accumulator.epsilon * magnitudes[i] +
                stored.epsilon * sizes[i] + floor;
    const bool may_overflow = !(magnitudes[i] + absolute < stored.max) ||
                              absolute >= accumulator.epsilon * accumulator.max;
    if (may_overflow) absolute = kUndefined;
  }
}

std::string Position(const Dims& dims, int64_t offset) {
  Dims index(dims.size());
  for (size_t axis = dims.size(); axis-- > 0; offset /= dims[axis])
    index[axis] = offset % dims[axis];
  return ToString(index);
}

}  // namespace

Tolerance ToleranceOf(const ReferenceStep& step, const Generator* generator,
                      std::string_view kernel) {
  if (!IsFloat(step.output.dtype()) || step.output.elements() == 0) return {};
  Tolerance tolerance{std::vector<double>(step.output.elements())};
  const bool has_bound = generator != nullptr && generator->bound != nullptr;
  const Resolved resolved =
      has_bound ? Resolve(step.graph, ContextOf(step.node, step.graph.opset, step.inputs),
                          step.environment.registry)
                      .value()
                : Resolved();
  const BoundRequest request{step.graph,  step.node,        resolved,          step.inputs,
                             step.output, step.environment, step.output_index, kernel};
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    const Tolerance* inherited = step.input_tolerances[i];
    if (inherited == nullptr || inherited->exact()) continue;
    if (has_bound && generator->spread != nullptr) {
      for (auto absolute = tolerance.absolute.begin();
           const double movement : generator->spread(request, i, inherited->absolute))
        *absolute++ += std::isnan(movement) ? kUndefined : movement;
    } else {
      AddPropagated(step, i, tolerance.absolute);
    }
    tolerance.roundings += inherited->roundings;
    tolerance.underflow += inherited->underflow;
  }

  const ErrorBound bound = has_bound ? generator->bound(request) : ErrorBound();
  tolerance.roundings += bound.roundings;
  if (tolerance.roundings > 0) AddRounding(step, bound, tolerance);
  RequireSpreadNans(step, tolerance.absolute);
  if (std::ranges::all_of(tolerance.absolute, [](double absolute) { return absolute == 0; })) {
    return {.signed_zeros =
                generator != nullptr && generator->bound == nullptr && !generator->compares_values};
  }
  return tolerance;
}

std::optional<Mismatch> FindMismatch(const Tensor& expected, const Tensor& actual,
                                     const Tolerance& tolerance) {
  if (expected == actual) return std::nullopt;
  if (expected.type() != actual.type())
    return Mismatch{
        absl::StrCat("expected ", expected.type().ToString(), ", got ", actual.type().ToString())};
  const size_t size = SizeOf(actual.dtype());
  const bool is_float = IsFloat(actual.dtype());
  // As bytes, because a bool that holds the marker is not a bool.
  const auto numbers = [&](const Tensor& tensor) {
    return ToDoubles(
        tensor.dtype() == DType::kBool
            ? Tensor::FromBytes(tensor.type().With(DType::kUint8), tensor.bytes()).value()
            : tensor);
  };
  const std::vector<double> wanted = numbers(expected);
  const std::vector<double> got = numbers(actual);
  for (size_t i = 0; i < got.size(); ++i) {
    const std::span<const std::byte> bytes = actual.bytes().subspan(i * size, size);
    const double allowed = tolerance.exact() ? 0 : tolerance.absolute[i];
    if (std::ranges::equal(bytes, expected.bytes().subspan(i * size, size))) continue;
    // The marker is a NaN, but no tolerance excuses an element that was never written.
    const bool marked = std::ranges::count(bytes, kMarker) == std::ssize(bytes);
    const bool flipped_zero = tolerance.signed_zeros && wanted[i] == 0 && got[i] == 0;
    const bool close =
        Same(wanted[i], got[i]) || allowed == kUndefined || std::abs(wanted[i] - got[i]) <= allowed;
    if (allowed == kUndefined && !Same(wanted[i], got[i]))
      CountSkip("element: its terms could overflow in some valid order, or ONNX leaves it open");
    if (is_float && close && !marked && !flipped_zero) continue;
    return Mismatch{absl::StrFormat("element %s of %s is %.9g; expected %.9g within %.3g",
                                    Position(actual.dims(), static_cast<int64_t>(i)),
                                    actual.type().ToString(), got[i], wanted[i], allowed),
                    marked && !kSignedTypes.contains(actual.dtype())};
  }
  return std::nullopt;
}

}  // namespace temper

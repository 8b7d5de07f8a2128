#include "repro/oracles/tolerance.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "absl/strings/str_format.h"

#include "repro/oracles/input_elements.h"
#include "repro/oracles/run_recorder.h"
#include "repro/oracles/skips.h"
#include "repro/oracles/value_mismatch.h"
#include "runtime/op/resolve.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

std::vector<double> EvaluateOn(const ReferenceOutput& reference,
                               const std::vector<Tensor>& inputs) {
  return ToDoubles(Evaluate(reference.graph,
                            ContextOf(reference.node, reference.graph.opset, inputs),
                            reference.environment)
                       .value()[reference.output_index]);
}

bool Same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

// Withdraws the exemption of each element that depends on a NaN input. Such an element is NaN in
// every order of evaluation, however its other terms overflow.
void RequireSpreadNans(const ReferenceOutput& reference, std::vector<double>& absolute) {
  const std::vector<double> expected = ToDoubles(reference.output);
  const auto is_excused = [&](size_t i) {
    return std::isnan(expected[i]) && absolute[i] == kUndefined;
  };
  if (std::ranges::none_of(std::views::iota(size_t{0}, expected.size()), is_excused)) return;
  const std::vector<bool> reached = DependentsOf(reference, [&](size_t input, size_t i, double x) {
    const Tolerance* const own = reference.input_tolerances[input];
    return std::isnan(x) && (own == nullptr || own->exact() || own->absolute[i] != kUndefined);
  });
  for (size_t i = 0; i < expected.size(); ++i) {
    if (reached[i] && is_excused(i)) absolute[i] = 0;
  }
}

// Adds how far the output moves when an uncertain input goes to either end of its tolerance.
void AddPropagated(const ReferenceOutput& reference, size_t input, std::vector<double>& absolute) {
  const std::vector<double>& slack = reference.input_tolerances[input]->absolute;
  std::vector<Tensor> inputs(reference.inputs.begin(), reference.inputs.end());
  // An infinite sum still has finite terms, which a later scaling may overflow. So an element that
  // is not finite is replaced by 0, and the movement is measured from there.
  std::vector<double> finite = ToDoubles(reference.inputs[input]);
  const auto is_special = [](double x) { return !std::isfinite(x); };
  const bool has_specials = std::ranges::any_of(finite, is_special);
  std::ranges::replace_if(finite, is_special, 0);
  if (has_specials) inputs[input] = FromDoubles(reference.inputs[input].type(), finite).value();
  const std::vector<double> center =
      has_specials ? EvaluateOn(reference, inputs) : ToDoubles(reference.output);
  std::vector<double> movement(center.size());
  for (const double sign : {-1.0, 1.0}) {
    std::vector<double> shifted = finite;
    for (size_t i = 0; i < shifted.size(); ++i)
      shifted[i] += slack[i] == kUndefined ? 0 : sign * slack[i];
    inputs[input] = FromDoubles(reference.inputs[input].type(), shifted).value();
    const std::vector<double> moved = EvaluateOn(reference, inputs);
    for (size_t i = 0; i < moved.size(); ++i) {
      if (Same(moved[i], center[i])) continue;
      const double distance = std::abs(moved[i] - center[i]);
      movement[i] = std::isnan(distance) ? kUndefined : std::max(movement[i], distance);
    }
  }
  const std::vector<bool> is_open = DependentsOf(reference, [&](size_t other, size_t i, double) {
    return other == input && slack[i] == kUndefined;
  });
  for (size_t i = 0; i < movement.size(); ++i) absolute[i] += is_open[i] ? kUndefined : movement[i];
}

// Adds the error of the node's own arithmetic, and exempts the elements that may overflow.
void AddRounding(const ReferenceOutput& reference, const ErrorBound& bound, Tolerance& tolerance) {
  const FloatFormat stored = FormatOf(reference.output.dtype());
  const FloatFormat accumulator = FormatOf(AccumulatorOf(reference.output.dtype()));
  // A subnormal factor is off by a fixed amount rather than a relative one.
  double input_sum = 0;
  for (const Tensor& input : reference.inputs) {
    for (const double x : FiniteMagnitudes(input))
      input_sum = std::min(input_sum + x, std::numeric_limits<double>::max());
  }
  tolerance.underflow += input_sum * accumulator.min_subnormal * bound.underflow_growth;
  const double floor =
      bound.flush_threshold * accumulator.min_normal + stored.min_subnormal + tolerance.underflow;

  const std::vector<double> sizes = FiniteMagnitudes(reference.output);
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

// Adds what the author of a kernel has allowed it, beyond the operator's bound.
void AddStatedTolerance(const ReferenceOutput& reference, std::string_view kernel,
                        std::vector<double>& absolute) {
  for (const KernelDef& def : reference.environment.registry.KernelsFor(reference.node.op)) {
    const auto [relative_error, absolute_error] = def.tolerance;
    if (def.name != kernel || (relative_error == 0 && absolute_error == 0)) continue;
    for (size_t i = 0; const double size : FiniteMagnitudes(reference.output))
      absolute[i++] += absolute_error + relative_error * size;
  }
}

// An integer is exact, unless it is rounded from a float that was fused away. It may then be any
// that the float's tolerance reaches.
Tolerance ToleranceOfIntegers(const ReferenceOutput& reference) {
  Tolerance tolerance;
  for (size_t i = 0; i < reference.inputs.size(); ++i) {
    const Tolerance* inherited = reference.input_tolerances[i];
    if (inherited == nullptr || inherited->exact()) continue;
    tolerance.absolute.resize(reference.output.elements());
    AddPropagated(reference, i, tolerance.absolute);
  }
  return tolerance;
}

// Strings and the items of sequences are only ever moved, so they have no tolerance.
std::optional<Mismatch> FindExactMismatch(const Tensor& expected, const Tensor& actual) {
  const std::optional<std::string> description =
      FindNonNumericMismatch(expected, actual, [](const Tensor& wanted, const Tensor& got) {
        const std::optional<Mismatch> mismatch = FindMismatch(wanted, got, {.signed_zeros = true});
        return mismatch ? std::optional(mismatch->description) : std::nullopt;
      });
  return description ? std::optional(Mismatch{*description}) : std::nullopt;
}

bool HoldsMarkerOfAnySign(const Tensor& tensor) {
  if (!tensor.present() || !IsFloat(tensor.dtype())) return false;
  const size_t size = SizeOf(tensor.dtype());
  for (size_t at = 0; at < tensor.bytes().size(); at += size) {
    const std::span<const std::byte> bytes = tensor.bytes().subspan(at, size);
    if ((bytes.back() | std::byte{0x80}) == kMarker &&
        std::ranges::count(bytes.first(size - 1), kMarker) == std::ssize(bytes) - 1)
      return true;
  }
  return false;
}

}  // namespace

Tolerance ToleranceOf(const ReferenceOutput& reference, const Generator* generator,
                      std::string_view kernel) {
  if (reference.output.elements() == 0) return {};
  if (!IsFloat(reference.output.dtype())) return ToleranceOfIntegers(reference);
  Tolerance tolerance{std::vector<double>(reference.output.elements())};
  const bool has_bound = generator != nullptr && generator->bound != nullptr;
  const Resolved resolved =
      has_bound ? Resolve(reference.graph,
                          ContextOf(reference.node, reference.graph.opset, reference.inputs),
                          reference.environment.registry)
                      .value()
                : Resolved();
  const BoundRequest request{
      reference.graph,       reference.node,         resolved, reference.inputs, reference.output,
      reference.environment, reference.output_index, kernel};
  for (size_t i = 0; i < reference.inputs.size(); ++i) {
    const Tolerance* inherited = reference.input_tolerances[i];
    if (inherited == nullptr || inherited->exact()) continue;
    if (has_bound && generator->spread != nullptr) {
      for (auto absolute = tolerance.absolute.begin();
           const double movement : generator->spread(request, i, inherited->absolute))
        *absolute++ += std::isnan(movement) ? kUndefined : movement;
    } else {
      AddPropagated(reference, i, tolerance.absolute);
    }
    tolerance.roundings += inherited->roundings;
    tolerance.underflow += inherited->underflow;
  }

  const ErrorBound bound = has_bound ? generator->bound(request) : ErrorBound();
  tolerance.roundings += bound.roundings;
  // Kernels compute in fp32, so arithmetic whose half is never stored is spared that rounding.
  const bool skips_rounding =
      reference.is_fused && reference.output.dtype() == DType::kFloat16 &&
      std::ranges::count(std::array{"Add", "Sub", "Mul", "Div"}, reference.node.op) > 0;
  if (tolerance.roundings > 0 || skips_rounding) AddRounding(reference, bound, tolerance);
  AddStatedTolerance(reference, kernel, tolerance.absolute);
  RequireSpreadNans(reference, tolerance.absolute);
  tolerance.inherits_marker = std::ranges::any_of(reference.inputs, HoldsMarkerOfAnySign);
  if (std::ranges::all_of(tolerance.absolute, [](double absolute) { return absolute == 0; })) {
    return {.signed_zeros =
                generator != nullptr && generator->bound == nullptr && !generator->compares_values,
            .inherits_marker = tolerance.inherits_marker};
  }
  return tolerance;
}

std::optional<Mismatch> FindMismatch(const Tensor& expected, const Tensor& actual,
                                     const Tolerance& tolerance) {
  if (expected == actual) return std::nullopt;
  if (expected.type() != actual.type())
    return Mismatch{
        absl::StrCat("expected ", expected.type().ToString(), ", got ", actual.type().ToString())};
  if (!expected.type().is_numeric()) return FindExactMismatch(expected, actual);
  const size_t size = SizeOf(actual.dtype());
  const bool is_float = HoldsReals(actual.dtype());
  // Bools are read as bytes, because the marker is not a valid bool.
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
    const bool marked =
        std::ranges::count(bytes, kMarker) == std::ssize(bytes) && !tolerance.inherits_marker;
    const bool flipped_zero = tolerance.signed_zeros && wanted[i] == 0 && got[i] == 0;
    const bool close =
        Same(wanted[i], got[i]) || allowed == kUndefined || std::abs(wanted[i] - got[i]) <= allowed;
    if (allowed == kUndefined && !Same(wanted[i], got[i]))
      CountSkip("element: its terms could overflow in some valid order, or ONNX leaves it open");
    if (is_float && close && !marked && !flipped_zero) continue;
    // The marker is a valid integer.
    if (!is_float && allowed > 0 && close) continue;
    return Mismatch{absl::StrFormat("element %s of %s is %.9g; expected %.9g within %.3g",
                                    PositionIn(actual.dims(), static_cast<int64_t>(i)),
                                    actual.type().ToString(), got[i], wanted[i], allowed),
                    marked && !kSignedTypes.contains(actual.dtype()), static_cast<int64_t>(i)};
  }
  return std::nullopt;
}

}  // namespace temper

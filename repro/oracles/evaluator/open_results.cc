#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"

#include "repro/oracles/evaluator/departure_rules.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

// Returns the sum of the absolute values of the first operand's elements, each raised to `power`.
double SumOfPowers(Asked n, double power) {
  double sum = 0;
  for (const double x : ToDoubles(*n.constant(0))) sum += std::pow(std::abs(x), power);
  return sum;
}

// ONNX Runtime takes some integer results through a double.
double LargestSafeInteger(DType dtype) { return std::min(IntegerRange(dtype).second, 0x1p53); }

std::optional<DType> TargetOfCast(Asked n) {
  if (n.has_input(1)) return n.type(1).dtype();
  if (KindOf(n.node.attributes.at("to")) == AttributeKind::kInt) return DTypeFromOnnx(n.Int("to"));
  return DTypeFromName(absl::AsciiStrToLower(n.Get<std::string>("to")));
}

bool CastLeavesTheRange(Asked n, DType /*precision*/) {
  const std::optional<DType> to = TargetOfCast(n);
  if (!HoldsReals(n.type(0).dtype()) || !to || HoldsReals(*to) || to == DType::kBool ||
      to == DType::kString)
    return false;
  const auto [low, end] = IntegerRange(*to);
  return AnyElement(n, 0,
                    [&](double x) { return std::isnan(x) || std::trunc(x) < low || x >= end; });
}

bool CastNeedsMoreDigits(Asked n, DType /*precision*/) {
  if (IsOfIntegers(n) || TargetOfCast(n) != DType::kString) return false;
  return AnyElement(n, 0, [&](double x) {
    double read = 0;
    if (!std::isfinite(x) || !absl::SimpleAtod(absl::StrFormat("%.8g", x), &read)) return false;
    return n.type(0).dtype() == DType::kFloat64 ? read != x : static_cast<float>(read) != x;
  });
}

bool CastReadsARealAsAnInteger(Asked n, DType /*precision*/) {
  const std::optional<DType> to = TargetOfCast(n);
  return to && !IsFloat(*to) && to != DType::kString && AnyString(n, [](std::string_view text) {
           return text.find_first_not_of("-0123456789") != std::string_view::npos;
         });
}

// Compares each base with the extreme exponents, rather than with those that it meets.
bool PowerLeavesTheRange(Asked n, DType /*precision*/) {
  if (!IsOfIntegers(n) || n.type(1).empty()) return false;
  const auto [lowest, highest] = std::ranges::minmax(ToDoubles(*n.constant(1)));
  const bool has_root = AnyElement(n, 1, [](double y) { return y != std::trunc(y); });
  return AnyElement(n, 0, [&](double x) {
    return (x == 0 && lowest < 0) ||
           (x < 0 && (has_root || std::max(-lowest, highest) >= 0x1p53)) ||
           !(std::pow(std::abs(x), highest) < LargestSafeInteger(n.type(0).dtype()));
  });
}

// Whether some order of the factors leaves the range of fp64 on the way to a result within it.
bool ProductLeavesTheRange(Asked n, DType /*precision*/) {
  return !IsOfIntegers(n) && AnyReducedGroup(n, AxesOfReduction(n), [](auto group) {
    double growth = 0, decay = 0;
    for (const double x : group) {
      if (x != 0) (std::abs(x) > 1 ? growth : decay) += std::log2(std::abs(x));
    }
    return growth > 1000 || (growth > 100 && decay < -1000);
  });
}

bool GivesAnIntegerWindow(Asked n) {
  return !IsFloat(DTypeFromOnnx(n.Int("output_datatype", 1)).value());
}

bool DropsAtRandom(Asked n, DType /*precision*/) {
  const auto is_set = [](double x) { return x != 0; };
  return AnyElement(n, 2, is_set) && (!n.has_input(1) || AnyElement(n, 1, is_set));
}

// Whether a place that fp32 cannot compute exactly lies halfway between two pixels.
bool GridHasInexactTie(Asked n, DType /*precision*/) {
  if (n.Get<std::string>("mode") != "nearest") return false;
  const Dims& dims = n.type(0).dims();
  for (size_t i = 0; const double coordinate : ToDoubles(*n.constant(1))) {
    const auto size = static_cast<double>(dims[dims.size() - 1 - i++ % (dims.size() - 2)]);
    const double x = (coordinate + 1) / 2 * (n.Flag("align_corners") ? size - 1 : size) +
                     (n.Flag("align_corners") ? 0.5 : 0);
    if (std::remainder(coordinate * 1024, 1) != 0 &&
        std::abs(std::remainder(x, 1)) < 1e-6 * (std::abs(x) + size))
      return true;
  }
  return false;
}

// Whether a rounding could change the number of a bin's samples, or move one out of the image.
bool RoiSampleIsAtALimit(Asked n, DType /*precision*/) {
  const std::vector<double> corners = ToDoubles(*n.constant(1));
  const double scale = n.Float("spatial_scale", 1);
  const bool is_half_pixel = n.opset >= 16 && !TransformsBy(n, "output_half_pixel");
  for (size_t i = 0; i < corners.size(); i += i % 2 == 0 ? 1 : 3) {
    const auto bins = static_cast<double>(n.Int(i % 2 == 0 ? "output_width" : "output_height", 1));
    const double start = corners[i] * scale - (is_half_pixel ? 0.5 : 0);
    const double length = std::max((corners[i + 2] - corners[i]) * scale, is_half_pixel ? -1e9 : 1);
    const double slack = 1e-6 * (1 + std::abs(start) + std::abs(length));
    auto samples = static_cast<double>(n.Int("sampling_ratio"));
    if (samples == 0) {
      const double rest = std::abs(std::remainder(length / bins, 1));
      if (rest < slack && (rest != 0 || std::remainder(start * 1024, 1) != 0)) return true;
      samples = std::ceil(length / bins);
    }
    const double step = length / bins / samples;
    for (const int64_t limit : {int64_t{-1}, n.type(0).dim(i % 2 == 0 ? 3 : 2)}) {
      const double distance = static_cast<double>(limit) - start;
      if (std::abs(distance - length / 2) < std::abs(length) / 2 + slack &&
          !(std::abs(std::remainder(distance - step / 2, step)) > slack))
        return true;
    }
  }
  return false;
}

// Whether the padding mask may hide all the keys that some query sees.
bool MayMaskAWholeRow(Asked n, DType /*precision*/) {
  const size_t input = n.node.op == "com.microsoft.Attention" ? 3 : 4;
  if (!n.has_input(input) || n.Float("mask_filter_value", -10000) > -100) return false;
  const Dims mask = ToInt64s(*n.constant(input));
  const int64_t batch = n.type(0).dim(0), keys = n.type(input).dims().back();
  const bool is_causal = n.Flag("unidirectional");
  for (int64_t i = 0; n.type(input).rank() == 1 && i < batch; ++i) {
    const int64_t start = keys > batch ? mask[batch + i] : 0;
    if (mask[i] <= std::max<int64_t>(start, 0) || start > (is_causal ? 0 : n.type(0).dim(1) - 1))
      return true;
  }
  for (auto row = mask.begin(); n.type(input).rank() > 1 && row != mask.end(); row += keys) {
    if (*std::max_element(row, row + (is_causal ? 1 : keys)) <= 0) return true;
  }
  return false;
}

// ONNX's text counts the indices in the output, and its tests in the shape that the window gives.
bool UnpoolsIntoALargerShape(Asked n, DType /*precision*/) {
  if (!n.has_input(2)) return false;
  const Dims stated = ToInt64s(*n.constant(2)), kernel = n.Get<Dims>("kernel_shape");
  const Dims strides = n.Get<Dims>("strides", Dims(kernel.size(), 1));
  Dims windowed = n.type(0).dims();
  for (size_t i = 0; i < kernel.size(); ++i)
    windowed[i + 2] = (windowed[i + 2] - 1) * strides[i] + kernel[i];
  return stated != windowed;
}

constexpr auto kOpenResults = std::to_array<Departure>({
    {" MaxUnpool ", "evaluator: ONNX's text and tests differ on indices into a larger output_shape",
     UnpoolsIntoALargerShape},
    {" ArgMax ArgMin Hardmax TopK MaxPool GlobalMaxPool ReduceMax ReduceMin ",
     "evaluator: ONNX does not say whether a NaN is the largest or smallest value", HasNanOperand},
    {" Cast CastLike ", "evaluator: ONNX leaves open a float that its integer type cannot hold",
     CastLeavesTheRange},
    {" Cast CastLike ", "evaluator: ONNX does not say how many digits the text of a float has",
     CastNeedsMoreDigits},
    {" Cast CastLike ", "evaluator: ONNX leaves open the integer that a float's text gives",
     CastReadsARealAsAnInteger},
    {" ai.onnx.ml.TreeEnsemble ", "evaluator: ONNX leaves open SOFTMAX_ZERO if every score is 0",
     [](Asked n, DType) {
       return n.Int("post_transform") == 3 &&
              std::ranges::any_of(ToDoubles(n.Get<Tensor>("leaf_weights")),
                                  [](double weight) { return weight <= 0; });
     }},
    {" StringSplit ", "evaluator: ONNX does not say whether an empty string has one part or none",
     [](Asked n, DType) {
       return !n.Get<std::string>("delimiter").empty() &&
              AnyString(n, [](std::string_view text) { return text.empty(); });
     }},
    {" ReduceLogSum ReduceLogSumExp ",
     "evaluator: ONNX does not say at which steps a logarithm of integers is rounded",
     [](Asked n, DType) { return IsOfIntegers(n); }},
    {" ReduceL2 ", "evaluator: ONNX leaves open a sum of integers that overflows",
     [](Asked n, DType) {
       return IsOfIntegers(n) && SumOfPowers(n, 2) >= LargestSafeInteger(n.type(0).dtype());
     }},
    {" ReduceMean ", "evaluator: ONNX leaves open a sum of integers that overflows",
     [](Asked n, DType) {
       return IsOfIntegers(n) && SumOfPowers(n, 1) >= LargestSafeInteger(n.type(0).dtype());
     }},
    {" ReduceProd ", "evaluator: ONNX leaves open the order of a product that may overflow",
     ProductLeavesTheRange},
    {" BitShift ", "evaluator: ONNX leaves open a shift by a type's whole width or more",
     [](Asked n, DType) {
       const auto width = static_cast<double>(8 * SizeOf(n.type(0).dtype()));
       return AnyElement(n, 1, [&](double x) { return x >= width; });
     }},
    {" Pow ", "evaluator: ONNX leaves open a power that its integer type cannot hold",
     PowerLeavesTheRange},
    {" AffineGrid ", "evaluator: ONNX does not say where an aligned axis puts its only point",
     [](Asked n, DType) {
       const Dims size = ToInt64s(*n.constant(1));
       return n.Flag("align_corners") && std::count(size.begin() + 2, size.end(), 1) > 0;
     }},
    {" BlackmanWindow ", "evaluator: ONNX leaves open whether a window's peak truncates to 0 or 1",
     [](Asked n, DType) { return GivesAnIntegerWindow(n); }},
    {" HammingWindow HannWindow ",
     "evaluator: ONNX leaves open a float that its integer type cannot hold",
     [](Asked n, DType) {
       return GivesAnIntegerWindow(n) && !n.Flag("periodic", true) &&
              AnyElement(n, 0, [](double size) { return size == 1; });
     }},
    {" Attention ", "evaluator: a softmax in a narrower type rounds more than the result's type",
     [](Asked n, DType) {
       return n.has_attribute("softmax_precision") &&
              SizeOf(DTypeFromOnnx(n.Int("softmax_precision")).value()) < SizeOf(n.type(0).dtype());
     }},
    {" Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike ",
     "evaluator: ONNX leaves open which random numbers are drawn",
     [](Asked, DType) { return true; }},
    {" Dropout ", "evaluator: ONNX leaves open which random numbers are drawn", DropsAtRandom},
    {" GridSample ", "evaluator: a rounding decides a tie between two pixels", GridHasInexactTie},
    {" RoiAlign ", "evaluator: a rounding decides which samples count", RoiSampleIsAtALimit},
    {" com.microsoft.Attention com.microsoft.MultiHeadAttention ",
     "evaluator: a mask that is added to a whole row rounds its scores away", MayMaskAWholeRow},

});

}  // namespace

std::span<const Departure> OpenResults() { return kOpenResults; }

}  // namespace temper

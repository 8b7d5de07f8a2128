#include "repro/oracles/evaluator/departures.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/match.h"

#include "repro/oracles/evaluator/departure_rules.h"
#include "repro/oracles/evaluator/quantized_nodes.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

bool HasInfiniteOperand(Asked n, DType /*precision*/) {
  return AnyOperandElement(n, [](double x) { return std::isinf(x); });
}

bool ExponentialOverflowsInDouble(Asked n, DType precision) {
  return precision == DType::kFloat64 &&
         AnyElement(n, 0, [](double x) { return std::isinf(std::exp(x)); });
}

// One spatial axis of a pool, as its attributes give it.
struct AskedAxis {
  int64_t span() const { return (kernel - 1) * dilation + 1; }

  int64_t input, kernel, stride, dilation, begin, end;
};

bool AnyWindowAxis(Asked n, absl::FunctionRef<bool(const AskedAxis&)> holds) {
  const size_t rank = n.type(0).rank() - 2;
  const Dims ones(rank, 1);
  const Dims kernel = n.Get("kernel_shape", ones);
  const Dims strides = n.Get("strides", ones), dilations = n.Get("dilations", ones),
             pads = n.Get("pads", Dims(2 * rank));
  for (size_t i = 0; i < rank; ++i) {
    if (holds({n.type(0).dims()[2 + i], kernel[i], strides[i], dilations[i], pads[i],
               pads[rank + i]}))
      return true;
  }
  return false;
}

bool PadsToSame(Asked n) { return n.Get<std::string>("auto_pad").starts_with("SAME"); }

bool HasLargeMean(std::span<const double> group) {
  const auto [low, high] = std::ranges::minmax(group);
  return 2 * (high - low) < std::max(-low, high);
}

bool GroupHasLargeMean(Asked n) {
  const int64_t length = n.type(0).Extent(1, n.type(0).rank()) / n.Int("num_groups");
  return AnyGroup(n, [&](int64_t i) { return i / length; }, HasLargeMean);
}

// The rows are those of the input plus the skip and the bias, which repeat to cover it.
bool RowWithSkipHasLargeMean(Asked n, DType /*precision*/) {
  std::vector<double> sums = ToDoubles(*n.constant(0));
  for (const size_t input : {1, 4}) {
    if (!n.has_input(input)) continue;
    const std::vector<double> terms = ToDoubles(*n.constant(input));
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += terms[i % terms.size()];
  }
  const size_t length = n.type(0).dims().back();
  for (size_t first = 0; first < sums.size(); first += length) {
    if (HasLargeMean(std::span(sums).subspan(first, length))) return true;
  }
  return false;
}

// In a large group, the error that a small spread allows exceeds what the epsilon changes.
bool HasTinyDeviation(Asked n, DType /*precision*/) {
  return AnyReducedGroup(n, n.Get("axes", Dims{0, 2, 3}), [](auto group) {
    const auto [low, high] = std::ranges::minmax(group);
    const double size = std::max(-low, high);
    return size < 0.01 || high - low < (group.size() < 8 ? 0.01 + size / 64 : size / 8192);
  });
}

// Without `clip`, a function that has no limit lets the state grow with each step, and faster if it
// is a gate's. ONNX Runtime's Softplus overflows at 89 already.
bool MayExplode(Asked n, DType /*precision*/) {
  const Strings functions = n.Get<Strings>("activations");
  const size_t per_direction = n.node.op == "LSTM" ? 3 : 2;
  for (size_t i = 0; i < functions.size() && !n.has_attribute("clip"); ++i) {
    const std::string& name = functions[i];
    if (name.ends_with("Tanh") || name.ends_with("Sigmoid") || name == "Softsign") continue;
    const bool is_gate = n.node.op != "RNN" && i % per_direction == 0;
    if (is_gate || name == "Softplus" || n.type(0).dim(n.Flag("layout") ? 1 : 0) > 6) return true;
  }
  return false;
}

bool SumsAndTransposesOneOperand(Asked n, DType /*precision*/) {
  if (n.node.own_inputs() != 1) return false;
  std::string equation = n.Get<std::string>("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string input = equation.substr(0, arrow);
  std::string output = arrow != std::string::npos ? equation.substr(arrow + 2) : input;
  if (arrow == std::string::npos) {
    std::erase_if(output, [&](char c) { return c != '.' && std::ranges::count(input, c) > 1; });
    std::ranges::sort(output);
  }
  return std::ranges::any_of(input, [&](char c) { return !absl::StrContains(output, c); }) &&
         !std::ranges::is_sorted(output, {}, [&](char c) { return input.find(c); });
}

// Calls `holds` for each axis that a Resize of opset 11 or later lists, in order, with its length
// before and after. The latter is not rounded.
bool AnyResizedAxis(Asked n, absl::FunctionRef<bool(double input, double length)> holds) {
  if (n.opset < 11) return false;
  const Dims axes = AxesOrEveryAxis(n, n.Get<Dims>("axes"));
  const bool has_sizes = n.has_input(3) && !n.type(3).empty();
  std::vector<double> inputs, lengths = ToDoubles(*n.constant(has_sizes ? 3 : 2)), scales;
  for (size_t i = 0; i < axes.size(); ++i) {
    inputs.push_back(static_cast<double>(n.type(0).dims()[axes[i]]));
    if (!has_sizes) lengths[i] = static_cast<float>(lengths[i] * inputs[i]);
    scales.push_back(lengths[i] / inputs[i]);
  }
  const auto policy = n.Get<std::string>("keep_aspect_ratio_policy", "stretch");
  for (size_t i = 0; i < axes.size(); ++i) {
    if (has_sizes && policy != "stretch") {
      const auto decisive = policy == "not_larger" ? std::ranges::min_element(scales)
                                                   : std::ranges::max_element(scales);
      const int64_t other = decisive - scales.begin();
      if (holds(inputs[i], inputs[i] * lengths[other] / inputs[other])) return true;
    } else if (holds(inputs[i], lengths[i])) {
      return true;
    }
  }
  return false;
}

bool IsExactInSingle(double x) { return static_cast<float>(x) == x; }

// Whether a coordinate that fp32 cannot compute exactly lies where the nearest element changes.
bool HasInexactTie(Asked n, DType /*precision*/) {
  if (n.opset < 11 || n.Get<std::string>("mode", "nearest") != "nearest" ||
      TransformsBy(n, "align_corners") || TransformsBy(n, "tf_crop_and_resize"))
    return false;
  const bool is_symmetric = TransformsBy(n, "half_pixel_symmetric");
  const bool has_sizes = n.has_input(3) && !n.type(3).empty();
  const double before = TransformsBy(n, "asymmetric") ? 0 : 0.5;
  const double after = TransformsBy(n, "tf_half_pixel_for_nn") ? 0 : before;
  const double tie = n.Get<std::string>("nearest_mode", "round").starts_with("round") ? 0.5 : 0;
  return AnyResizedAxis(n, [&](double input, double length) {
    const double output = has_sizes ? std::round(length) : std::floor(length);
    const double offset = is_symmetric ? input / 2 * (1 - output / length) : 0;
    const double scale = length / input;
    if (scale * 64 == std::floor(scale * 64) && offset == 0) return false;
    for (int64_t i = 0; i < static_cast<int64_t>(output); ++i) {
      const double x = (static_cast<double>(i) + before) / scale - after + offset;
      const bool is_exact_zero = i == 0 && before == 0;
      if (!is_exact_zero && std::abs(std::remainder(x - tie, 1)) < 1e-6 * (input + 1)) return true;
    }
    return false;
  });
}

bool AttentionIsMasked(Asked n) { return n.has_input(3) || n.has_input(6) || n.Flag("is_causal"); }

// Returns the length of the sequence in an Attention's queries or keys.
int64_t SequenceLengthOf(const TensorType& type) { return type.dim(type.rank() - 2); }

constexpr std::string_view kReductions =
    " ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSum ReduceSumSquare ";
// The other operators whose result says something even if their first operand is empty.
constexpr std::string_view kTellingWhenEmpty =
    " Concat ConstantOfShape Gemm MatMul Pad Shape Size ";

// The nodes with numbers on which ONNX Runtime 1.24 departs from the text.
constexpr auto kDepartures = std::to_array<Departure>({
    {" com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization ",
     "evaluator: it does not write the statistics of a normalization with a skip",
     [](Asked n, DType) { return n.node.output(1) != kNoValue || n.node.output(2) != kNoValue; }},
    {" com.microsoft.GroupQueryAttention ",
     "evaluator: it leaves open the results for the padding of a first prompt",
     [](Asked n, DType) {
       const auto tokens = static_cast<double>(n.type(0).dim(1));
       return AnyElement(n, 5, [&](double last) { return last + 1 < tokens; });
     }},
    {" Col2Im ", "evaluator: except in two dimensions, it counts windows as if they were dense",
     [](Asked n, DType) {
       const auto differs = [&](const char* name, int64_t usual) {
         return std::ranges::any_of(n.Get<Dims>(name), [&](int64_t x) { return x != usual; });
       };
       return n.type(1).elements() != 2 &&
              (differs("pads", 0) || differs("strides", 1) || differs("dilations", 1));
     }},
    {" STFT ", "evaluator: it misreads the frames and the window for a complex signal",
     [](Asked n, DType) { return n.type(0).rank() == 3 && n.type(0).dim(2) == 2; }},
    {" DFT ", "evaluator: the scale of its inverse DFT is of fp32",
     [](Asked n, DType precision) { return precision == DType::kFloat64 && n.Flag("inverse"); }},
    {" DFT ", "evaluator: it takes a single signal for a batch of real ones",
     [](Asked n, DType) { return n.type(0).rank() == 2; }},
    {" DFT ", "evaluator: it lacks the inverse of a one-sided DFT",
     [](Asked n, DType) { return n.Flag("inverse") && n.Flag("onesided"); }},
    {" Dropout ", "evaluator: before opset 12, it fills Dropout's mask with zeros",
     [](Asked n, DType) { return n.opset < 12 && n.node.output(1) != kNoValue; }},
    {" PRelu ", "evaluator: its PRelu multiplies an infinity by 0", HasInfiniteOperand},
    {" PRelu ", "evaluator: its PRelu takes a slope of NaN also where the input is positive",
     [](Asked n, DType) { return AnyElement(n, 1, [](double x) { return std::isnan(x); }); }},
    {" RNN ", "evaluator: its RNN takes alpha and beta by direction, not in the functions' order",
     [](Asked n, DType) {
       return n.Get<std::string>("direction") == "bidirectional" &&
              (n.Get<std::vector<float>>("activation_alpha").size() == 1 ||
               n.Get<std::vector<float>>("activation_beta").size() == 1);
     }},
    {" AveragePool ", "evaluator: it counts as padding what ceil_mode adds to a window",
     [](Asked n, DType) {
       return n.Flag("count_include_pad") && n.Flag("ceil_mode") && n.opset < 19 &&
              AnyWindowAxis(
                  n,
                  [](const AskedAxis& a) {
                    return (a.input + a.begin + a.end - a.span()) % a.stride != 0;
                  });
     }},
    {" Scan ", "evaluator: it crashes on an empty sequence of Scan",
     [](Asked n, DType) { return n.type(n.node.own_inputs() - 1).empty(); }},
    {" AveragePool ", "evaluator: from opset 19 on, it mixes up the pads that end each axis",
     [](Asked n, DType) {
       const size_t rank = n.type(0).rank() - 2;
       if (n.opset < 19 || !n.Flag("count_include_pad") || rank == 1) return false;
       const Dims pads = n.Get("pads", Dims(2 * rank));
       for (size_t i = 0; i < rank; ++i) {
         if (pads[2 * i + 1] != pads[rank + i]) return true;
       }
       return PadsToSame(n);
     }},
    {" MaxPool GlobalMaxPool ", "evaluator: its MaxPool never picks a type's lowest value",
     [](Asked n, DType precision) {
       if (IsOfIntegers(n) && n.node.output(1) == kNoValue) return false;
       const double lowest =
           IsOfIntegers(n) ? IntegerRange(n.type(0).dtype()).first : -FormatOf(precision).max;
       return AnyElement(n, 0, [&](double x) { return x <= lowest; });
     }},
    {kReductions,
     "evaluator: on an empty operand, it ignores negative axes and noop_with_empty_axes",
     [](Asked n, DType) {
       const Dims axes = AxesOfReduction(n);
       return n.type(0).empty() &&
              (axes.empty() ? n.Flag("noop_with_empty_axes") : std::ranges::min(axes) < 0);
     }},
    {" ReduceMax ReduceMin ", "evaluator: it takes the lower half of an int64 for signed",
     [](Asked n, DType) {
       return IsOfIntegers(n) &&
              AnyOperandElement(n, [](double x) { return std::abs(x) > 0x1p31 - 1; }) &&
              n.type(0).dtype() != DType::kInt32;
     }},
    {" ReduceMax ReduceMin ", "evaluator: it makes the extreme of no integers from an infinity",
     [](Asked n, DType) { return IsOfIntegers(n) && n.type(0).empty(); }},
    {" MatMul ",
     "evaluator: if a sum has no terms, its MatMul writes a result only for two matrices",
     [](Asked n, DType) {
       return n.type(0).empty() && (n.type(0).rank() != 2 || n.type(1).rank() != 2);
     }},
    {" Clip ", "evaluator: it clips in fp32, whose largest value is another",
     [](Asked n, DType precision) {
       const DType dtype = n.type(0).dtype();
       return n.opset >= 11 && (SizeOf(dtype) == 2 || dtype != precision) &&
              !(n.has_input(1) && n.has_input(2)) && HasInfiniteOperand(n, precision);
     }},
    {" ConvTranspose ",
     "evaluator: with SAME, its ConvTranspose adds no rows beyond the last window",
     [](Asked n, DType) {
       const Dims ones(n.type(0).rank() - 2, 1);
       const Dims strides = n.Get("strides", ones), dilations = n.Get("dilations", ones);
       for (size_t i = 0; i < ones.size() && PadsToSame(n); ++i) {
         if (strides[i] > (n.type(1).dims()[2 + i] - 1) * dilations[i] + 1) return true;
       }
       return false;
     }},
    {" Gelu HardSwish ", "evaluator: the constants of its Gelu and HardSwish are of fp32",
     [](Asked n, DType precision) {
       return precision == DType::kFloat64 && n.type(0).dtype() == DType::kFloat64;
     }},
    {" AffineGrid ", "evaluator: its AffineGrid places the points in fp32",
     [](Asked n, DType precision) {
       return precision == DType::kFloat64 && n.type(0).dtype() == DType::kFloat64;
     }},
    {" Attention ", "evaluator: its Attention adds the mask before the soft cap, not after it",
     [](Asked n, DType) {
       const bool is_capped = n.Float("softcap", 0) != 0;
       const bool shows_step = n.node.output(3) != kNoValue && n.Int("qk_matmul_output_mode") == 1;
       return AttentionIsMasked(n) ? is_capped || shows_step : is_capped && shows_step;
     }},
    {" Attention ", "evaluator: its fp32 Attention ignores nonpad_kv_seqlen",
     [](Asked n, DType precision) { return precision == DType::kFloat32 && n.has_input(6); }},
    {" Attention ", "evaluator: its fp32 Attention ignores is_causal for a single query",
     [](Asked n, DType precision) {
       return precision == DType::kFloat32 && n.Flag("is_causal") &&
              SequenceLengthOf(n.type(0)) == 1 && SequenceLengthOf(n.type(1)) > 1;
     }},
    {" Div Mod ", "evaluator: it crashes as it divides the lowest integer by -1",
     [](Asked n, DType) {
       const double lowest = IntegerRange(n.type(0).dtype()).first;
       return kIndexTypes.contains(n.type(0).dtype()) &&
              AnyElement(n, 0, [&](double x) { return x == lowest; }) &&
              AnyElement(n, 1, [](double x) { return x == -1; });
     }},
    {" Gemm ", "evaluator: its Gemm ignores beta if the sum has no terms",
     [](Asked n, DType) { return n.type(0).empty() && n.Float("beta", 1) != 1; }},
    {" Einsum ",
     "evaluator: its Einsum misplaces the axes of one operand that it sums and transposes",
     SumsAndTransposesOneOperand},
    {" Softplus ", "evaluator: its fp64 Softplus overflows on the way to a finite result",
     ExponentialOverflowsInDouble},
    {" Erf ", "evaluator: its Erf loses a NaN", HasNanOperand},
    {" Mod ", "evaluator: it takes fmod of integers in fp64",
     [](Asked n, DType) {
       return IsOfIntegers(n) && n.Flag("fmod") &&
              AnyOperandElement(n, [](double x) { return std::abs(x) >= 0x1p53; });
     }},
    {" Shrink ", "evaluator: it computes Shrink in fp32 for every type",
     [](Asked n, DType precision) {
       return IsOfIntegers(n) ? AnyElement(n, 0, [](double x) { return std::abs(x) > 0x1p24; })
                              : precision == DType::kFloat64;
     }},
    {" Pad ", "evaluator: its Pad wraps around only once",
     [](Asked n, DType) {
       if (n.Get<std::string>("mode") != "wrap") return false;
       const Dims pads = ToInt64s(*n.constant(1));
       const Dims axes = AxesOrEveryAxis(n, n.has_input(3) ? ToInt64s(*n.constant(3)) : Dims());
       for (size_t i = 0; i < pads.size(); ++i) {
         if (pads[i] > n.type(0).dims()[axes[i % axes.size()]]) return true;
       }
       return false;
     }},
    {" LRN ", "evaluator: its LRN keeps a running sum, in which large squares leave their errors",
     [](Asked n, DType) {
       const double limit = 4 * n.Float("bias", 1) * static_cast<double>(n.Int("size"));
       return AnyElement(n, 0, [&](double x) { return x * x * n.Float("alpha", 1e-4F) > limit; });
     }},
    {" InstanceNormalization ", "evaluator: it scales a lone element before it subtracts the mean",
     [](Asked n, DType) { return n.type(0).Extent(2, n.type(0).rank()) == 1; }},
    {" BatchNormalization ", "evaluator: it scales a lone element before it subtracts the mean",
     [](Asked n, DType) {
       return n.Flag("training_mode") && n.type(0).elements() == n.type(1).elements();
     }},
    {" GroupNormalization ", "evaluator: it takes a group's variance in fp32, and in one pass",
     [](Asked n, DType precision) { return precision == DType::kFloat64 || GroupHasLargeMean(n); }},
    {" com.microsoft.SkipLayerNormalization ",
     "evaluator: it takes a row's variance in fp32, and in one pass", RowWithSkipHasLargeMean},
    {" MeanVarianceNormalization ", "evaluator: it adds no epsilon to a deviation that is tiny",
     HasTinyDeviation},
    {" RNN GRU LSTM ", "evaluator: a recurrent state may grow until fp32 overflows", MayExplode},
    {" Resize ", "evaluator: it rounds a scaled length first, and so fails ONNX's node tests",
     [](Asked n, DType) {
       return (TransformsBy(n, "align_corners") || TransformsBy(n, "tf_crop_and_resize")) &&
              AnyResizedAxis(n, [](double, double length) { return length != std::floor(length); });
     }},
    {" Resize ", "evaluator: it rounds a scale to fp32, which decides a tie between two elements",
     HasInexactTie},
    {" Resize ", "evaluator: it rounds a scale to fp32, which decides a tie between two lengths",
     [](Asked n, DType) {
       return n.has_attribute("keep_aspect_ratio_policy") &&
              AnyResizedAxis(n, [](double input, double length) {
                return length - std::floor(length) == 0.5 && !IsExactInSingle(length / input);
              });
     }},
    {" Resize ", "evaluator: it does not crop an axis that keeps its length",
     [](Asked n, DType) {
       int axis = 0;
       if (!TransformsBy(n, "tf_crop_and_resize")) return false;
       return AnyResizedAxis(n, [&](double input, double length) {
         const std::vector<double> region = ToDoubles(*n.constant(1));
         const double start = region[axis], end = region[region.size() / 2 + axis];
         ++axis;
         return input == length && (start != 0 || end != 1);
       });
     }},
});

}  // namespace

const char* DepartureOf(const NodeContext& context, DType precision) {
  const std::string op = absl::StrCat(" ", context.node.op, " ");
  if (context.has_input(0) && context.type(0).kind() == ValueKind::kTensor &&
      context.type(0).empty() && !absl::StrContains(kReductions, op) &&
      !absl::StrContains(kTellingWhenEmpty, op))
    return "evaluator: many of its kernels crash on an empty operand, or write no result";
  for (const std::span<const Departure> rules :
       {OpenResults(), NonNumericDepartures(), std::span<const Departure>(kDepartures)}) {
    for (const Departure& departure : rules) {
      if (absl::StrContains(departure.ops, op) && departure.applies(context, precision))
        return departure.reason;
    }
  }
  return QuantizedDepartureOf(context);
}

}  // namespace temper

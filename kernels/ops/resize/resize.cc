#include "kernels/ops/resize/resize.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/common/shapes.h"
#include "runtime/op/registry.h"
#include "runtime/tensor/convert.h"

// Resize, and its predecessor Upsample.
namespace temper {
namespace {

// Opsets 11 and 12 leave an input out by giving an empty one.
std::vector<double> NumbersOf(const NodeContext& context, size_t input) {
  return context.has_input(input) ? ToDoubles(*context.constant(input)) : std::vector<double>();
}

std::vector<double> ScalesOf(const NodeContext& context) {
  if (context.opset >= 9) return NumbersOf(context, context.opset < 11 ? 1 : 2);
  const auto scales = context.Get<std::vector<float>>("scales");
  return {scales.begin(), scales.end()};
}

// A scale such as 0.7 is stored a little too small. The product counts as a whole number if it is
// one in fp32, as in ONNX Runtime, so that 10 becomes the 7 that exporters declare.
double ScaledLength(int64_t input, double scale) {
  const double exact = static_cast<double>(input) * scale;
  // From 2^23 on, every fp32 number is whole.
  const double single = std::abs(exact) < 0x1p23 ? static_cast<float>(exact) : exact;
  return single == std::floor(single) ? single : exact;
}

absl::Status SetOutputLength(ResizeParams::Axis& axis, double length) {
  const bool is_in_range = length >= 0 && length <= kMaxElements;
  if (axis.scale <= 0 || !std::isfinite(axis.scale) || !is_in_range ||
      (axis.input == 0 && length >= 1))
    return Invalid("cannot resize an axis of ", axis.input, " by ", axis.scale, " to ", length);
  axis.output = static_cast<int64_t>(length);
  axis.length = length;
  return absl::OkStatus();
}

absl::Status ApplySizes(const NodeContext& context, std::span<const int> listed,
                        std::span<const double> sizes, ResizeParams& params) {
  ABSL_ASSIGN_OR_RETURN(const int policy, Choice(context, "keep_aspect_ratio_policy",
                                                 {"stretch", "not_larger", "not_smaller"}));
  const auto input = [&](size_t i) { return static_cast<double>(params.axes[listed[i]].input); };
  // The listed axis whose scale all take, if they keep their ratio. An empty axis has no scale.
  std::optional<size_t> leading;
  for (size_t i = 0; policy != 0 && i < listed.size(); ++i) {
    if (input(i) == 0) continue;
    const double scale = sizes[i] / input(i),
                 best = leading ? sizes[*leading] / input(*leading) : 0;
    if (!leading || (policy == 1 ? scale < best : scale > best)) leading = i;
  }
  for (size_t i = 0; i < listed.size(); ++i) {
    ResizeParams::Axis& axis = params.axes[listed[i]];
    const size_t source = leading.value_or(i);
    axis.scale = input(source) > 0 && sizes[source] != 0 ? sizes[source] / input(source) : 1;
    double length = policy == 0 ? sizes[i] : 0;
    // Dividing last keeps a length that is whole, or halfway between two sizes, exact.
    if (leading) length = input(i) * sizes[source] / input(source);
    ABSL_RETURN_IF_ERROR(SetOutputLength(axis, std::round(length)));
    axis.length = length;
  }
  return absl::OkStatus();
}

absl::StatusOr<ResizeParams> ReadModes(const NodeContext& context) {
  using P = ResizeParams;
  ABSL_ASSIGN_OR_RETURN(const int mode, Choice(context, "mode", {"nearest", "linear", "cubic"}));
  ABSL_ASSIGN_OR_RETURN(
      const int coordinates,
      Choice(context, "coordinate_transformation_mode",
             {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
              "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}));
  ABSL_ASSIGN_OR_RETURN(const int rounding,
                        Choice(context, "nearest_mode",
                               {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  const bool old = context.opset < 11;
  return P{{},
           static_cast<P::Mode>(mode),
           old ? P::Coordinates::kAsymmetric : static_cast<P::Coordinates>(coordinates),
           old ? P::Rounding::kFloor : static_cast<P::Rounding>(rounding),
           context.Float("cubic_coeff_a", -0.75F),
           context.Float("extrapolation_value", 0),
           context.Flag("exclude_outside"),
           context.Flag("antialias")};
}

absl::StatusOr<Resolved> ResolveResize(const NodeContext& context) {
  const TensorType& x = context.type(0);
  ABSL_ASSIGN_OR_RETURN(ResizeParams params, ReadModes(context));
  for (const int64_t dim : x.dims()) params.axes.push_back({dim, dim, 1, static_cast<double>(dim)});
  ABSL_ASSIGN_OR_RETURN(const std::vector<int> listed, AxesOrAll(context, 4, x.rank()));
  const std::vector<double> scales = ScalesOf(context), sizes = NumbersOf(context, 3);
  if (scales.size() + sizes.size() != listed.size() || (!scales.empty() && !sizes.empty()))
    return Invalid("there are ", scales.size(), " scales and ", sizes.size(), " sizes; expected ",
                   listed.size(), " of one kind");
  if (params.coordinates == ResizeParams::Coordinates::kCropAndResize) {
    const std::vector<double> region = NumbersOf(context, 1);
    if (region.size() != 2 * listed.size())
      return Invalid("roi has ", region.size(), " values; expected ", 2 * listed.size());
    for (size_t i = 0; i < listed.size(); ++i) {
      params.axes[listed[i]].start = region[i];
      params.axes[listed[i]].end = region[i + listed.size()];
    }
  }
  if (!sizes.empty()) ABSL_RETURN_IF_ERROR(ApplySizes(context, listed, sizes, params));
  for (size_t i = 0; i < scales.size(); ++i) {
    ResizeParams::Axis& axis = params.axes[listed[i]];
    axis.scale = scales[i];
    axis.rounds_up = context.opset < 11 && axis.scale < 1;
    ABSL_RETURN_IF_ERROR(SetOutputLength(axis, ScaledLength(axis.input, axis.scale)));
  }
  Dims dims;
  for (const ResizeParams::Axis& axis : params.axes) dims.push_back(axis.output);
  return OneOutput(x.dtype(), std::move(dims), std::move(params));
}

absl::StatusOr<Resolved> ResolveUpsample(const NodeContext& context) {
  if (context.opset >= 10) return Invalid("from opset 10 on, Resize takes its place");
  return ResolveResize(context);
}

}  // namespace

void RegisterResize(Registry& registry) {
  using enum AttributeKind;
  const auto deciding = [](std::string_view name, DTypeSet dtypes, int since) {
    return InputSpec{name, dtypes, Presence::kOptional, Role::kShape, since};
  };
  registry.AddOp({"Upsample",
                  {{"X", kAnyDType}, deciding("scales", {DType::kFloat32}, 9)},
                  {{"mode", kString}, {"scales", kFloats, 7, 8}},
                  ResolveUpsample,
                  1,
                  7});
  // In opset 10 the second input holds the scales.
  registry.AddOp({"Resize",
                  {{"X", kAnyDType},
                   deciding("roi", kFloatTypes, 10),
                   deciding("scales", {DType::kFloat32}, 11),
                   deciding("sizes", {DType::kInt64}, 11)},
                  {{"mode", kString},
                   {"coordinate_transformation_mode", kString, 11},
                   {"cubic_coeff_a", kFloat, 11},
                   {"exclude_outside", kInt, 11},
                   {"extrapolation_value", kFloat, 11},
                   {"nearest_mode", kString, 11},
                   {"antialias", kInt, 18},
                   {"axes", kInts, 18},
                   {"keep_aspect_ratio_policy", kString, 18}},
                  ResolveResize,
                  1,
                  10});
}

}  // namespace temper

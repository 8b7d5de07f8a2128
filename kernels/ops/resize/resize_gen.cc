#include <algorithm>

#include "kernels/ops/resize/resize.h"
#include "kernels/testing/generator.h"

namespace temper {
namespace {

constexpr const char* kCropMode = "tf_crop_and_resize";

void DrawModes(NodeDraft& draft) {
  Random& random = draft.random;
  // ONNX does not say how a blend of integers is rounded.
  const std::string mode =
      IsFloat(draft.subject.dtype())
          ? random.OneOf({"nearest", "linear", draft.opset >= 11 ? "cubic" : "linear"})
          : "nearest";
  draft.SetOrDefault("mode", mode, "nearest");
  if (draft.opset < 11) return;
  draft.SetOrDefault<std::string>(
      "coordinate_transformation_mode",
      random.OneOf({"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric",
                    draft.opset >= 19 ? "half_pixel_symmetric" : "half_pixel",
                    draft.opset < 13 ? "tf_half_pixel_for_nn" : "asymmetric", kCropMode}),
      "half_pixel");
  if (mode == "nearest")
    draft.SetOrDefault<std::string>(
        "nearest_mode", random.OneOf({"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
        "round_prefer_floor");
  if (mode != "nearest" && draft.opset >= 18) draft.Flag("antialias", 4);
  if (mode != "cubic") return;
  draft.Flag("exclude_outside", 3);
  draft.SetOrDefault("cubic_coeff_a", random.OneOf({-0.75F, -0.5F}), -0.75F);
}

// Adds the region of interest for `axes` axes. On the last two, it may reach beyond the input.
void AddRegion(NodeDraft& draft, int64_t axes) {
  std::vector<double> region(axes, 0);
  region.resize(2 * axes, 1);
  for (int64_t axis = axes - 2; axis < axes; ++axis) {
    region[axis] = draft.random.OneOf({0.0, 0.25, 0.375, -0.25});
    region[axes + axis] = draft.random.OneOf({1.0, 0.75, 0.625, 1.5});
  }
  draft.AddLiteral(SmallTensor(DType::kFloat32, {2 * axes}, region));
  draft.SetOrDefault("extrapolation_value", draft.random.OneOf({0.0F, 3.0F}), 0.0F);
}

// Only the last two axes are resized.
bool DrawResize(NodeDraft& draft) {
  if (draft.subject.Extent(draft.subject.rank() - 2, draft.subject.rank()) == 0) return false;
  DrawModes(draft);
  Dims sizes = draft.subject.dims();
  std::vector<double> scales(sizes.size(), 1);
  for (size_t axis = sizes.size() - 2; axis < sizes.size(); ++axis) {
    scales[axis] =
        draft.random.OneOf({1.0, 2.0, 1.5, sizes[axis] > 1 ? 0.5 : 3, sizes[axis] > 1 ? 0.75 : 2});
    // Exporters also write ratios of two sizes, which fp32 may not hold.
    if (draft.random.OneIn(4))
      scales[axis] = static_cast<double>(draft.random.Between(1, 2 * sizes[axis])) /
                     static_cast<double>(sizes[axis]);
    sizes[axis] = draft.random.OneIn(6) ? 0 : draft.random.Between(1, 2 * sizes[axis]);
  }
  const bool lists_axes = draft.opset >= 18 && draft.random.OneIn(2);
  if (lists_axes) {
    const int rank = draft.subject.rank();
    Dims axes = {draft.Spell(rank - 2, rank), draft.Spell(rank - 1, rank)};
    sizes.erase(sizes.begin(), sizes.end() - 2);
    scales.erase(scales.begin(), scales.end() - 2);
    if (draft.random.OneIn(3)) {
      std::ranges::reverse(axes);
      std::ranges::reverse(sizes);
      std::ranges::reverse(scales);
    }
    draft.Set("axes", axes);
  }
  const auto leave_out = [&] {
    draft.opset >= 13 ? draft.AddAbsent() : draft.AddLiteral(SmallTensor(DType::kFloat32, {0}, {}));
  };
  draft.AddSubject();
  const auto mode = draft.attributes.find("coordinate_transformation_mode");
  const bool crops =
      mode != draft.attributes.end() && std::get<std::string>(mode->second) == kCropMode;
  if (draft.opset >= 11) crops ? AddRegion(draft, std::ssize(sizes)) : leave_out();
  // With a region and scales, ONNX's text and its inference give different sizes.
  if (crops || (draft.opset >= 11 && draft.random.OneIn(2))) {
    leave_out();
    draft.AddLiteral(IndexTensor(sizes));
    if (lists_axes && std::ranges::count(sizes, 0) == 0) {
      draft.SetOrDefault<std::string>("keep_aspect_ratio_policy",
                                      draft.random.OneOf({"stretch", "not_larger", "not_smaller"}),
                                      "stretch");
    }
  } else {
    draft.AddLiteral(SmallTensor(DType::kFloat32, {std::ssize(scales)}, scales));
  }
  return true;
}

bool DrawUpsample(NodeDraft& draft) {
  DrawModes(draft);
  std::vector<double> scales(draft.subject.rank(), 1);
  for (double& scale : std::span(scales).last(2)) scale = draft.random.OneOf({1.0, 1.5, 2.0, 3.0});
  draft.AddSubject();
  if (draft.opset < 9) {
    draft.Set("scales", std::vector<float>(scales.begin(), scales.end()));
  } else {
    draft.AddLiteral(SmallTensor(DType::kFloat32, {std::ssize(scales)}, scales));
  }
  return draft.opset >= 7 && draft.opset < 10 && !draft.subject.empty();
}

// An interpolation weight is off by some epsilons of its coordinate, however small the weight is.
ErrorBound BoundResize(const BoundRequest& request) {
  const auto& params = request.params<ResizeParams>();
  if (params.mode == ResizeParams::Mode::kNearest || request.output.elements() == 0) return {};
  ErrorBound bound;
  for (const ResizeParams::Axis& axis : params.axes)
    bound.roundings += axis.input == axis.output ? 1 : 8 + static_cast<double>(axis.input);
  bound.magnitudes.assign(request.output.elements(),
                          std::ranges::max(FiniteMagnitudes(request.inputs[0])));
  return bound;
}

}  // namespace

void RegisterResizeGen(Generators& generators) {
  generators.push_back({.op = "Upsample",
                        .draw = DrawUpsample,
                        .bound = BoundResize,
                        .min_rank = 2,
                        .pinned_inputs = 0b10,
                        .frequency = 1});
  generators.push_back({.op = "Resize",
                        .draw = DrawResize,
                        .bound = BoundResize,
                        .min_rank = 2,
                        .pinned_inputs = 0b1110,
                        .frequency = 1});
}

}  // namespace temper

#include <algorithm>

#include "kernels/ops/resize/resize.h"
#include "kernels/testing/generator.h"

namespace temper {
namespace {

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
                    draft.opset < 13 ? "tf_half_pixel_for_nn" : "asymmetric"}),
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

// Only the last two axes are resized.
bool DrawResize(NodeDraft& draft) {
  if (draft.subject.Extent(draft.subject.rank() - 2, draft.subject.rank()) == 0) return false;
  DrawModes(draft);
  Dims sizes = draft.subject.dims();
  std::vector<double> scales(sizes.size(), 1);
  for (size_t axis = sizes.size() - 2; axis < sizes.size(); ++axis) {
    scales[axis] =
        draft.random.OneOf({1.0, 2.0, 1.5, sizes[axis] > 1 ? 0.5 : 3, sizes[axis] > 1 ? 0.75 : 2});
    sizes[axis] = draft.random.OneIn(6) ? 0 : draft.random.Between(1, 2 * sizes[axis]);
  }
  if (draft.opset >= 18 && draft.random.OneIn(3)) {
    draft.Set("axes", Dims{std::ssize(sizes) - 2, std::ssize(sizes) - 1});
    sizes.erase(sizes.begin(), sizes.end() - 2);
    scales.erase(scales.begin(), scales.end() - 2);
  }
  const auto leave_out = [&] {
    draft.opset >= 13 ? draft.AddAbsent() : draft.AddLiteral(SmallTensor(DType::kFloat32, {0}, {}));
  };
  draft.AddSubject();
  if (draft.opset >= 11) leave_out();
  if (draft.opset >= 11 && draft.random.OneIn(2)) {
    leave_out();
    draft.AddLiteral(IndexTensor(sizes));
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

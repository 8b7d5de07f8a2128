#include <algorithm>
#include <cmath>

#include "absl/functional/function_ref.h"

#include "kernels/common/elements.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/resize/resize.h"
#include "runtime/op/registry.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

// Dividing last keeps a coordinate that is a whole number exact.
double SourceCoordinate(const ResizeParams& p, const ResizeParams::Axis& axis, int64_t position) {
  using enum ResizeParams::Coordinates;
  const auto x = static_cast<double>(position), input = static_cast<double>(axis.input);
  if (axis.scale == 1 && axis.start == 0 && axis.end == 1) return x;
  const double center = (x + 0.5) * input / axis.length;
  switch (p.coordinates) {
    case kHalfPixel:
      return center - 0.5;
    case kHalfPixelSymmetric:
      return center - 0.5 + input / 2 * (1 - static_cast<double>(axis.output) / axis.length);
    case kPytorchHalfPixel:
      return axis.output > 1 ? center - 0.5 : 0;
    case kAlignCorners:
      return axis.output > 1 ? x * (input - 1) / (axis.length - 1) : 0;
    case kAsymmetric:
      return x * input / axis.length;
    case kTfHalfPixel:
      return center;
    case kCropAndResize:
      break;
  }
  const double span = (axis.end - axis.start) * (input - 1);
  return axis.start * (input - 1) + (axis.output > 1 ? x * span / (axis.length - 1) : span / 2);
}

double FilterWeight(const ResizeParams& p, double distance) {
  const double a = p.cubic_coefficient, d = std::abs(distance);
  if (p.mode == ResizeParams::Mode::kLinear) return std::max(1 - d, 0.0);
  if (d < 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? (((d - 5) * d + 8) * d - 4) * a : 0;
}

}  // namespace

Blend BlendAt(const ResizeParams& p, const ResizeParams::Axis& axis, int64_t position) {
  const double x = SourceCoordinate(p, axis, position), last = static_cast<double>(axis.input - 1);
  const bool is_inside = x >= 0 && x <= last;
  if (p.coordinates == ResizeParams::Coordinates::kCropAndResize && !is_inside) return {};
  if (p.mode == ResizeParams::Mode::kNearest) {
    const double nearest = std::array{
        std::ceil(x - 0.5), std::floor(x + 0.5), std::floor(x),
        std::ceil(
            x)}[static_cast<size_t>(axis.rounds_up ? ResizeParams::Rounding::kCeil : p.rounding)];
    return {{static_cast<int64_t>(std::clamp(nearest, 0.0, last)), 1}};
  }
  const double squeeze = p.antialias ? std::min(axis.scale, 1.0) : 1;
  const double reach = (p.mode == ResizeParams::Mode::kLinear ? 1 : 2) / squeeze;
  Blend blend;
  double sum = 0;
  for (auto tap = static_cast<int64_t>(std::ceil(x - reach)); static_cast<double>(tap) <= x + reach;
       ++tap) {
    const double weight = FilterWeight(p, (static_cast<double>(tap) - x) * squeeze);
    const int64_t inside = std::clamp<int64_t>(tap, 0, axis.input - 1);
    if (weight == 0 || (p.excludes_outside && inside != tap)) continue;
    if (blend.empty() || blend.back().first != inside) blend.emplace_back(inside, 0);
    blend.back().second += weight;
    sum += weight;
  }
  for (auto& [tap, weight] : blend) weight /= sum;
  return blend;
}

namespace {

// Lists the terms of each output element. It keeps the latest blend of each axis, since only that
// of the last axis changes often.
class Sampler {
 public:
  explicit Sampler(const ResizeParams& p)
      : params_(p), position_(p.axes.size(), -1), blends_(p.axes.size()) {}

  // Calls `visit` with the input offset and the weight of each term. Returns whether there are any.
  bool ForEachTerm(DimSpan position, absl::FunctionRef<void(int64_t, double)> visit) {
    for (size_t axis = 0; axis < blends_.size(); ++axis) {
      if (std::exchange(position_[axis], position[axis]) != position[axis])
        blends_[axis] = BlendAt(params_, params_.axes[axis], position[axis]);
      if (blends_[axis].empty()) return false;
    }
    Descend(0, 0, 1, visit);
    return true;
  }

 private:
  void Descend(size_t axis, int64_t offset, double weight,
               absl::FunctionRef<void(int64_t, double)> visit) const {
    if (axis == blends_.size()) return visit(offset, weight);
    for (const auto& [tap, own] : blends_[axis])
      Descend(axis + 1, offset * params_.axes[axis].input + tap, weight * own, visit);
  }

  const ResizeParams& params_;
  Dims position_;
  std::vector<Blend> blends_;
};

KernelOr PrepareResize(const KernelRequest& request) {
  const auto& params = request.params<ResizeParams>();
  const TensorType& type = request.output();
  if (params.mode == ResizeParams::Mode::kNearest) {
    ABSL_ASSIGN_OR_RETURN(const Tensor outside,
                          FromDoubles(TensorType().With(type.dtype()), std::array{params.outside}));
    return SimpleKernel([p = params, outside](const LaunchArgs& args) {
      Sampler sampler(p);
      ForEachPosition(args.outputs[0].dims(), [&](DimSpan position, int64_t offset) {
        const auto copy = [&](int64_t source, double /*weight*/) {
          CopyElement(args.inputs[0], source, args.outputs[0], offset);
        };
        if (!sampler.ForEachTerm(position, copy)) CopyElement(outside, 0, args.outputs[0], offset);
      });
      return absl::OkStatus();
    });
  }
  return RealKernel(request, [p = params, type](const RealArgs& args) {
    Sampler sampler(p);
    ForEachPosition(type.dims(), [&](DimSpan position, int64_t offset) {
      double sum = 0;
      const auto add = [&](int64_t source, double weight) { sum += weight * args.in[0][source]; };
      if (!sampler.ForEachTerm(position, add)) sum = p.outside;
      args.out[0][offset] = IsFloat(type.dtype()) ? sum : std::nearbyint(sum);
    });
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterResizeRef(Registry& registry) {
  for (const char* op : {"Resize", "Upsample"}) registry.AddReference(op, PrepareResize);
}

}  // namespace temper

#include <vector>

#include "kernels/backends/gpu/gpu_table.h"
#include "kernels/backends/gpu/walks.h"
#include "kernels/ops/resize/resize.h"
#include "kernels/ops/resize/resize_body.h"

namespace temper {
namespace {

absl::StatusOr<std::vector<size_t>> ResizedAxes(const ResizeParams& p, const Tuning& tuning) {
  std::vector<size_t> resized;
  int64_t positions = 0;
  for (size_t i = 0; i < p.axes.size(); ++i) {
    const ResizeParams::Axis& axis = p.axes[i];
    if (axis.input == axis.output && axis.scale == 1 && axis.start == 0 && axis.end == 1) continue;
    resized.push_back(i);
    positions += axis.input + axis.output;
  }
  if (resized.size() > kMaxResizedAxes)
    return Unsupported("more than ", kMaxResizedAxes, " axes are resized");
  if (positions > tuning.gpu_resize_positions) return Unsupported("the resized axes are too long");
  return resized;
}

KernelOr PrepareGpuResize(const KernelRequest& request) {
  if (!kGpuFloatTypes.contains(request.output().dtype()))
    return Unsupported("an operand is ", Name(request.output().dtype()));
  if (request.output().empty() || request.type(0).empty())
    return Unsupported("an operand is empty");
  const auto& p = request.params<ResizeParams>();
  ABSL_ASSIGN_OR_RETURN(const std::vector<size_t> resized, ResizedAxes(p, request.tuning));
  KernelTraits traits = ReadsFirstInput(request);
  KeepLayout(request, traits);
  const Dims& dims = request.output().dims();
  std::vector<Dims> strides = {LayoutStrides(request.type(0).dims(), traits.layout)};
  ResizeBodyParams params = {.outside = static_cast<float>(p.outside)};
  // The first position serves in the place of an axis that is not resized.
  std::vector<int64_t> begins = {0, 1};
  std::vector<ResizeTap> taps = {{0, 1}};
  for (const size_t axis : resized) {
    params.first_positions[strides.size() - 1] = std::ssize(begins) - 1;
    strides.push_back(PositionOn(axis, dims.size()));
    const int64_t stride = std::exchange(strides[0][axis], 0);
    for (int64_t position = 0; position < dims[axis]; ++position) {
      for (const auto& [tap, weight] : BlendAt(p, p.axes[axis], position))
        taps.push_back({tap * stride, weight});
      begins.push_back(std::ssize(taps));
    }
  }
  params.walk = WalkInLayout<1 + kMaxResizedAxes>(dims, strides, traits.layout);
  ABSL_ASSIGN_OR_RETURN(const GpuTable of_begins,
                        GpuTable::Fixed(request, std::as_bytes(std::span(begins)), traits));
  ABSL_ASSIGN_OR_RETURN(const GpuTable of_taps,
                        GpuTable::Fixed(request, std::as_bytes(std::span(taps)), traits));
  return SimpleKernel(
      [=](const LaunchArgs& args) {
        const GpuArray y = ArrayOf(args.outputs[0]);
        return LaunchOn(
            args, kResizeElements, params,
            {y.elements(), {of_begins.In(args), of_taps.In(args), ArrayOf(args.inputs[0])}, {y}});
      },
      traits);
}

}  // namespace

void RegisterResizeGpu(Registry& registry) {
  for (const char* op : {"Resize", "Upsample"}) AddGpuKernel(registry, op, "gpu", PrepareGpuResize);
}

}  // namespace temper

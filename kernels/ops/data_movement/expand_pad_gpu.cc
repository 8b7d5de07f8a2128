#include "kernels/backends/gpu/stages.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/data_movement/expand_pad.h"
#include "runtime/base/status.h"

namespace temper {
namespace {

KernelOr PrepareGpuWalk(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuData(request));
  const auto& [dims, strides] = request.params<WalkParams>();
  if (std::ssize(dims) - std::ranges::count(dims, 1) > kMaxRank)
    return Unsupported("the copy needs more than ", kMaxRank, " axes");
  return CopyingKernel(CopyStage(dims, {strides}, Region::Dense(dims)), ReadsFirstInput(request));
}

// Fills the whole output, and then copies the kept part of the input over it.
KernelOr PrepareGpuPad(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuData(request));
  const auto& params = request.params<PadParams>();
  if (params.mode != PadParams::Mode::kConstant || std::bit_cast<uint32_t>(params.value) != 0)
    return Unsupported("the mode is not 'constant', or the attribute 'value' is not 0");
  const Dims& dims = request.output().dims();
  Dims kept = request.type(0).dims();
  Region source = Region::Dense(kept), target = Region::Dense(dims);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    kept[axis] +=
        std::min<int64_t>(params.before[axis], 0) + std::min<int64_t>(params.after[axis], 0);
    if (kept[axis] <= 0) return Unsupported("the pads cut away the whole input");
    source.first += std::max<int64_t>(-params.before[axis], 0) * source.strides[axis];
    target.first += std::max<int64_t>(params.before[axis], 0) * target.strides[axis];
  }
  KernelTraits traits = ReadsFirstInput(request);
  if (request.has_input(2)) traits.inputs[2] = KernelTraits::Input::kPlain;
  return SimpleKernel(
      [fill = CopyStage(dims, {Dims(dims.size())}, Region::Dense(dims)),
       copy = CopyStage(kept, source, target)](const LaunchArgs& args) -> absl::Status {
        ABSL_RETURN_IF_ERROR(
            fill.Launch(args, args.inputs.size() > 2 ? ArrayOf(args.inputs[2]) : GpuArray(),
                        ArrayOf(args.outputs[0])));
        return copy.Launch(args, ArrayOf(args.inputs[0]), ArrayOf(args.outputs[0]));
      },
      traits);
}

}  // namespace

void RegisterExpandPadGpu(Registry& registry) {
  for (const char* op : {"Expand", "Tile", "DepthToSpace", "SpaceToDepth"})
    AddGpuKernel(registry, op, "gpu", PrepareGpuWalk);
  AddGpuKernel(registry, "Pad", "gpu", PrepareGpuPad);
}

}  // namespace temper

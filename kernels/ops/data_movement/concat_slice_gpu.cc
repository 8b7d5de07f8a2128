#include <algorithm>

#include "kernels/backends/gpu/stages.h"
#include "kernels/ops/data_movement/concat_slice.h"

namespace temper {
namespace {

// Returns the copies between a tensor and its parts along the node's axis.
std::vector<CopyStage> PartCopies(const KernelRequest& request, const TensorType& whole,
                                  std::span<const TensorType> parts, bool into_whole) {
  const int axis = request.params<AxisParams>().axis;
  Region within = Region::Dense(whole.dims());
  std::vector<CopyStage> copies;
  for (const TensorType& part : parts) {
    const Region apart = Region::Dense(part.dims());
    copies.emplace_back(part.dims(), into_whole ? apart : within, into_whole ? within : apart);
    within.first += part.dim(axis) * within.strides[axis];
  }
  return copies;
}

KernelOr PrepareGpuConcat(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuData(request));
  std::vector<TensorType> parts;
  parts.reserve(request.inputs.size());
  for (const Operand& input : request.inputs) parts.push_back(*input.type);
  return SimpleKernel([copies = PartCopies(request, request.output(), parts, /*into_whole=*/true)](
                          const LaunchArgs& args) -> absl::Status {
    for (size_t i = 0; i < copies.size(); ++i)
      ABSL_RETURN_IF_ERROR(
          copies[i].Launch(args, ArrayOf(args.inputs[i]), ArrayOf(args.outputs[0])));
    return absl::OkStatus();
  });
}

KernelOr PrepareGpuSplit(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuData(request));
  return SimpleKernel(
      [copies = PartCopies(request, request.type(0), request.resolved.outputs,
                           /*into_whole=*/false)](const LaunchArgs& args) -> absl::Status {
        for (size_t i = 0; i < args.outputs.size(); ++i) {
          if (!args.outputs[i].present()) continue;
          ABSL_RETURN_IF_ERROR(
              copies[i].Launch(args, ArrayOf(args.inputs[0]), ArrayOf(args.outputs[i])));
        }
        return absl::OkStatus();
      },
      ReadsFirstInput(request));
}

KernelOr PrepareGpuStrided(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuData(request));
  const auto& params = request.params<StridedParams>();
  const Dims& dims = request.output().dims();
  return SimpleKernel(
      [copy = CopyStage(dims, {params.strides, params.first}, Region::Dense(dims))](
          const LaunchArgs& args) {
        return copy.Launch(args, ArrayOf(args.inputs[0]), ArrayOf(args.outputs[0]));
      },
      ReadsFirstInput(request));
}

KernelOr PrepareUpload(const KernelRequest& /*request*/) {
  return SimpleKernel([](const LaunchArgs& args) {
    return args.gpu->Upload(args.inputs[0].bytes(), args.outputs[0].buffer());
  });
}

KernelOr PrepareDownload(const KernelRequest& /*request*/) {
  return SimpleKernel([](const LaunchArgs& args) {
    return args.gpu->Download(args.inputs[0].buffer(), args.outputs[0].mutable_bytes());
  });
}

}  // namespace

void RegisterConcatSliceGpu(Registry& registry) {
  AddGpuKernel(registry, "Concat", "gpu", PrepareGpuConcat);
  AddGpuKernel(registry, "Split", "gpu", PrepareGpuSplit);
  AddGpuKernel(registry, "Slice", "gpu", PrepareGpuStrided);
  AddGpuKernel(registry, "Transpose", "gpu", PrepareGpuStrided);
  registry.AddKernel({kUploadOp, "copy", KernelTier::kTuned, PrepareUpload, Route::kHostToGpu});
  registry.AddKernel({kDownloadOp, "copy", KernelTier::kTuned, PrepareDownload, Route::kGpuToHost});
}

}  // namespace temper

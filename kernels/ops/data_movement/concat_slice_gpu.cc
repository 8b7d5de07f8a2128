#include <algorithm>

#include "kernels/backends/gpu/stages.h"
#include "kernels/ops/data_movement/concat_slice.h"
#include "runtime/gpu/transfers.h"

namespace temper {
namespace {

// Returns the copies between a tensor and its parts along the node's axis. An empty part has none.
std::vector<std::optional<CopyStage>> PartCopies(const KernelRequest& request, Layout layout,
                                                 const TensorType& whole,
                                                 std::span<const TensorType> parts,
                                                 bool into_whole) {
  const int axis = request.params<AxisParams>().axis;
  Region within = Region::Dense(whole.dims(), layout);
  std::vector<std::optional<CopyStage>> copies;
  for (const TensorType& part : parts) {
    const Region apart = Region::Dense(part.dims(), layout);
    std::optional<CopyStage>& copy = copies.emplace_back();
    if (part.empty()) continue;
    copy.emplace(part.dims(), into_whole ? apart : within, into_whole ? within : apart);
    within.first += part.dim(axis) * within.strides[axis];
  }
  return copies;
}

KernelOr PrepareGpuConcat(const KernelRequest& request) {
  const TensorType& whole = request.output();
  ABSL_RETURN_IF_ERROR(RequireWorthMoving(request));
  if (whole.empty()) return Unsupported("an operand is empty");
  KernelTraits traits;
  std::vector<TensorType> parts;
  parts.reserve(request.inputs.size());
  for (const Operand& input : request.inputs) {
    parts.push_back(*input.type);
    if (GpuLayoutOf(input) != Layout::kPlain) traits.layout = input.layout;
    traits.inputs.push_back(input.type->empty() ? KernelTraits::Input::kAbsorbed
                                                : KernelTraits::Input::kInLayout);
  }
  traits.appends = traits.layout == Layout::kPlain && !parts[0].empty() &&
                   whole.Extent(0, request.params<AxisParams>().axis) == 1;
  return SimpleKernel(
      [copies = PartCopies(request, traits.layout, whole, parts, /*into_whole=*/true)](
          const LaunchArgs& args) -> absl::Status {
        const GpuArray joined = ArrayOf(args.outputs[0]);
        for (size_t i = 0; i < copies.size(); ++i) {
          const GpuArray part = ArrayOf(args.inputs[i]);
          const bool is_there = i == 0 && part.data == joined.data;
          if (copies[i] && !is_there) ABSL_RETURN_IF_ERROR(copies[i]->Launch(args, part, joined));
        }
        return absl::OkStatus();
      },
      traits);
}

KernelOr PrepareGpuSplit(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuData(request));
  KernelTraits traits = ReadsFirstInput(request);
  KeepLayout(request, traits);
  return SimpleKernel(
      [copies = PartCopies(request, traits.layout, request.type(0), request.resolved.outputs,
                           /*into_whole=*/false)](const LaunchArgs& args) -> absl::Status {
        for (size_t i = 0; i < args.outputs.size(); ++i) {
          if (!args.outputs[i].present()) continue;
          ABSL_RETURN_IF_ERROR(
              copies[i]->Launch(args, ArrayOf(args.inputs[0]), ArrayOf(args.outputs[i])));
        }
        return absl::OkStatus();
      },
      traits);
}

KernelOr PrepareGpuReorder(const KernelRequest& request) {
  if (!request.inputs[0].on_gpu) return Unsupported("the input is on the host");
  const Dims& dims = request.output().dims();
  const Layout from = request.inputs[0].layout;
  return CopyingKernel(CopyStage(dims, Region::Dense(dims, from), Region::Dense(dims, Other(from))),
                       {.layout = Other(from)});
}

KernelOr PrepareGpuStrided(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuData(request));
  const auto& params = request.params<StridedParams>();
  const Dims& dims = request.output().dims();
  return CopyingKernel(CopyStage(dims, {params.strides, params.first}, Region::Dense(dims)),
                       ReadsFirstInput(request));
}

KernelOr PrepareTransfer(const KernelRequest& /*request*/) {
  return SimpleKernel(
      [](const LaunchArgs& args) { return CopyElements(args.inputs[0], args.outputs[0]); });
}

}  // namespace

void RegisterConcatSliceGpu(Registry& registry) {
  AddGpuKernel(registry, "Concat", "gpu", PrepareGpuConcat);
  AddGpuKernel(registry, "Split", "gpu", PrepareGpuSplit);
  AddGpuKernel(registry, "Slice", "gpu", PrepareGpuStrided);
  AddGpuKernel(registry, "Transpose", "gpu", PrepareGpuStrided);
  AddGpuKernel(registry, kReorderOp, "gpu", PrepareGpuReorder);
  for (const auto& [op, route] :
       {std::pair(kUploadOp, Route::kHostToGpu), std::pair(kDownloadOp, Route::kGpuToHost)}) {
    registry.AddKernel({.op = op,
                        .name = "copy",
                        .tier = KernelTier::kTuned,
                        .prepare = PrepareTransfer,
                        .route = route,
                        .takes_compact_types = true});
  }
}

}  // namespace temper

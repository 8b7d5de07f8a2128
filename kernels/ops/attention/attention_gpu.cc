#include "kernels/ops/attention/attention_gpu.h"

#include <algorithm>
#include <vector>

#include "kernels/backends/gpu/walks.h"

// Attention in one launch. It reads the keys and values once for each query, which suits decoding.
namespace temper {
namespace {

KernelOr PrepareGpuAttention(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const auto& p = request.params<AttentionParams>();
  ABSL_ASSIGN_OR_RETURN(AttentionBodyParams params, AttentionBodyParamsOf(p));
  const int lanes = LanesFor(p.keys * std::max(p.depth, p.width), request.tuning);
  params.slices = std::clamp<int64_t>(lanes / p.width, 1, p.keys);
  params.row_floats += params.slices * p.width;
  const int64_t rows = p.batch * p.heads * p.queries;
  const int64_t rows_per_launch = std::clamp<int64_t>(
      request.tuning.gpu_attention_bytes / int64_t{sizeof(float)} / params.row_floats, 1, rows);
  KernelTraits traits;
  const ScratchArray floats(DType::kFloat32, rows_per_launch * params.row_floats, traits);
  return SimpleKernel(
      [=](const LaunchArgs& args) -> absl::Status {
        ElementOperands operands = OperandsOf(args, lanes);
        operands.out[1] = floats.In(args);
        for (AttentionBodyParams part = params; part.first_row < rows;
             part.first_row += rows_per_launch) {
          operands.count = std::min(rows_per_launch, rows - part.first_row);
          ABSL_RETURN_IF_ERROR(LaunchOn(args, kAttendRows, part, operands));
        }
        return absl::OkStatus();
      },
      traits);
}

}  // namespace

Dims HeadStrides(const AttentionParams& p, const AttentionParams::Matrices& layout,
                 bool is_shared) {
  if (is_shared) return {layout.batch_stride, layout.head_stride, 0};
  return {layout.batch_stride, layout.head_stride * p.group, layout.head_stride};
}

absl::StatusOr<AttentionBodyParams> AttentionBodyParamsOf(const AttentionParams& p) {
  if (p.masks.size() > kMaxGpuMasks)
    return Unsupported("there are more than ", kMaxGpuMasks, " masks");
  std::vector<Dims> strides;
  const auto add = [&](const AttentionParams::Matrices& layout, bool is_shared) {
    strides.emplace_back(HeadStrides(p, layout, is_shared))
        .push_back(is_shared ? 0 : layout.row_stride);
  };
  add(p.q, false);
  add(p.k, true);
  add(p.v, true);
  add(p.y, false);
  for (const AttentionParams::Mask& mask : p.masks) add(mask.layout, false);
  const Dims dims = {p.batch, p.heads / p.group, p.group, p.queries};
  AttentionBodyParams params = {.rows = WalkOver<AttentionBodyParams::kArrays>(dims, strides),
                                .row_floats = p.keys,
                                .keys = p.keys,
                                .depth = p.depth,
                                .width = Divisor(p.width),
                                .q = p.q,
                                .k = p.k,
                                .v = p.v,
                                .y = p.y,
                                .mask_count = static_cast<int>(p.masks.size()),
                                .query_scale = p.query_scale,
                                .scale = p.scale,
                                .zeroes_nan = p.zeroes_nan};
  std::ranges::copy(p.masks, params.masks);
  return params;
}

void RegisterAttentionGpu(Registry& registry) {
  AddGpuKernel(registry, kAttentionOp, "gpu", PrepareGpuAttention);
}

}  // namespace temper

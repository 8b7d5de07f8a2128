#include <array>

#include "kernels/backends/gpu/stages.h"
#include "kernels/common/shapes.h"
#include "kernels/ops/matmul/matmul.h"
#include "kernels/ops/matmul/matmul_body.h"

// MatMul and Gemm for the nodes that cuBLAS declines: very long sums, and an alpha of 0.
namespace temper {
namespace {

// Returns a factor's strides along the output's batch, rows and columns.
Dims FactorStrides(DimSpan batch, int64_t matrix_elements, int64_t row_step, int64_t column_step) {
  Dims strides = BroadcastStrides(batch, batch.size());
  for (int64_t& stride : strides) stride *= matrix_elements;
  strides.insert(strides.end(), {row_step, column_step});
  return strides;
}

KernelOr PrepareGpuMatMul(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const auto& p = request.params<MatMulParams>();
  Dims dims = p.batch;
  dims.insert(dims.end(), {p.rows, p.columns});
  const std::array strides = {
      FactorStrides(p.a_batch, p.rows * p.depth, p.transpose_a ? 1 : p.depth, 0),
      FactorStrides(p.b_batch, p.depth * p.columns, 0, p.transpose_b ? p.depth : 1),
      p.beta != 0 ? BroadcastStrides(request.type(2).dims(), dims.size()) : Dims(dims.size())};
  const MatMulBodyParams params{.walk = WalkOver<3>(dims, strides),
                                .depth = p.depth,
                                .a_step = p.transpose_a ? p.rows : 1,
                                .b_step = p.transpose_b ? 1 : p.columns,
                                .alpha = p.alpha,
                                .beta = p.beta};
  return SimpleKernel(
      [params, epilogue = EpilogueStage(request)](const LaunchArgs& args) -> absl::Status {
        const GpuArray c = params.beta != 0 ? ArrayOf(args.inputs[2]) : GpuArray();
        ABSL_RETURN_IF_ERROR(LaunchOn(args, kMatMulElements, params,
                                      {args.outputs[0].elements(),
                                       {ArrayOf(args.inputs[0]), ArrayOf(args.inputs[1]), c},
                                       {ArrayOf(args.outputs[0])}}));
        return epilogue.Launch(args);
      });
}

}  // namespace

void RegisterMatmulGpu(Registry& registry) {
  for (const char* op : {"Gemm", "MatMul"}) AddGpuKernel(registry, op, "gpu", PrepareGpuMatMul);
}

}  // namespace temper

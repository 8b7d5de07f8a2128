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
  const std::array steps = {Dims{p.transpose_a ? p.rows : 1}, Dims{p.transpose_b ? 1 : p.columns}};
  const MatMulBodyParams params = {WalkOver<3>(dims, strides), WalkOver<2>(Dims{p.depth}, steps),
                                   p.depth, p.alpha, p.beta};
  KernelTraits traits;
  const EpilogueStage epilogue(request, traits);
  return SimpleKernel(
      [params, epilogue,
       lanes = LanesFor(p.depth, request.tuning)](const LaunchArgs& args) -> absl::Status {
        const GpuArray c = params.beta != 0 ? ArrayOf(args.inputs[2]) : GpuArray();
        const GpuArray y = ArrayOf(args.outputs[0]);
        ABSL_RETURN_IF_ERROR(LaunchOn(
            args, kMatMulElements, params,
            {y.elements(), {ArrayOf(args.inputs[0]), ArrayOf(args.inputs[1]), c}, {y}, lanes}));
        return epilogue.Launch(args, y);
      },
      traits);
}

}  // namespace

void RegisterMatmulGpu(Registry& registry) {
  for (const char* op : {"Gemm", "MatMul"}) AddGpuKernel(registry, op, "gpu", PrepareGpuMatMul);
}

}  // namespace temper

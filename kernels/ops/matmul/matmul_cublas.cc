#include <algorithm>
#include <optional>
#include <utility>

#include "kernels/backends/cuda/gemm.h"
#include "kernels/backends/gpu/stages.h"
#include "kernels/common/shapes.h"
#include "kernels/ops/matmul/matmul.h"
#include "runtime/tensor/strided.h"

namespace temper {
namespace {

// cuBLAS allows no batch stride of zero. So one call takes only the last axes of the batch, along
// which neither factor is broadcast, and there is a call for each position on the others.
struct Calls {
  explicit Calls(const MatMulParams& p)
      : positions(p.batch),
        a_steps(BroadcastStrides(p.a_batch, p.batch.size())),
        b_steps(BroadcastStrides(p.b_batch, p.batch.size())) {
    for (auto axis = std::ssize(p.batch) - 1; axis >= 0 && p.a_batch[axis] == p.b_batch[axis];
         --axis)
      matrices *= std::exchange(positions[axis], 1);
  }

  Dims positions, a_steps, b_steps;  // The two lists of strides count whole matrices.
  int64_t matrices = 1;
};

absl::Status MultiplyAll(const CudaLibraries& libraries, const MatMulParams& p, const Calls& calls,
                         int64_t block, const LaunchArgs& args, GpuArray y) {
  Gemm gemm = {.rows = p.rows,
               .depth = p.depth,
               .columns = p.columns,
               .count = calls.matrices,
               .block = block,
               .alpha = static_cast<float>(p.alpha),
               .a = GemmMatrices::Dense(p.rows, p.depth, p.transpose_a),
               .b = GemmMatrices::Dense(p.depth, p.columns, p.transpose_b),
               .y = GemmMatrices::Dense(p.rows, p.columns, false)};
  StridedCursor left(calls.positions, calls.a_steps), right(calls.positions, calls.b_steps);
  for (; gemm.y.first < y.elements(); gemm.y.first += calls.matrices * gemm.y.batch_stride) {
    gemm.a.first = left.offset() * gemm.a.batch_stride;
    gemm.b.first = right.offset() * gemm.b.batch_stride;
    ABSL_RETURN_IF_ERROR(
        gemm.Launch(libraries, args, ArrayOf(args.inputs[0]), ArrayOf(args.inputs[1]), y));
    left.Next();
    right.Next();
  }
  return absl::OkStatus();
}

KernelOr PrepareMatMul(const KernelRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const CudaLibraries* const libraries, CudaLibraries::For(request));
  const MatMulParams p = request.params<MatMulParams>().WithBatchInRows();
  // With an alpha of 0, BLAS need not read the factors, and would lose their NaNs.
  if (p.alpha == 0) return Unsupported("alpha is 0");
  ABSL_ASSIGN_OR_RETURN(const int64_t block, Gemm::BlockFor(p.depth, request.tuning));
  KernelTraits traits;
  std::optional<EpilogueStage::Bias> c;
  if (p.beta != 0) c = {2, request.type(2).dims(), static_cast<float>(p.beta)};
  const EpilogueStage epilogue(request, traits, c);
  // In half precision, cuBLAS may round a sum before it adds anything to it.
  const bool widens = request.output().dtype() != DType::kFloat32 && (c || block < p.depth);
  const ScratchArray wide(DType::kFloat32, widens ? request.output().elements() : 0, traits);
  return libraries->MakeKernel(
      [=, calls = Calls(p)](const LaunchArgs& args) -> absl::Status {
        const GpuArray sums = widens ? wide.In(args) : ArrayOf(args.outputs[0]);
        ABSL_RETURN_IF_ERROR(MultiplyAll(*libraries, p, calls, block, args, sums));
        return epilogue.Launch(args, sums);
      },
      traits);
}

}  // namespace

void RegisterMatmulCublas(Registry& registry) {
  AddGpuKernel(registry, "Gemm", "cublas", PrepareMatMul);
  AddGpuKernel(registry, "MatMul", "cublas", PrepareMatMul);
}

}  // namespace temper

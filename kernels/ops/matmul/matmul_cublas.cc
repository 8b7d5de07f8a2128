#include <algorithm>
#include <optional>
#include <utility>

#include "kernels/backends/cuda/libraries.h"
#include "kernels/backends/gpu/stages.h"
#include "kernels/common/shapes.h"
#include "kernels/ops/matmul/matmul.h"
#include "runtime/tensor/strided.h"

namespace temper {
namespace {

cudaDataType CublasType(DType dtype) {
  if (dtype == DType::kFloat32) return CUDA_R_32F;
  return dtype == DType::kFloat16 ? CUDA_R_16F : CUDA_R_16BF;
}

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

cublasOperation_t OperationOf(bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

// A long sum is made in blocks, each of which a call adds to the output. A term then passes through
// the roundings of its block, and through one for each later block.
absl::StatusOr<int64_t> TermsPerCall(const KernelRequest& request, int64_t depth) {
  absl::Status is_short = RequireVendorSum(depth, request.tuning);
  if (is_short.ok()) return depth;
  const int64_t block = request.tuning.longest_sum_of_products / 2;
  // An output in half precision would round the sum after each block.
  if (request.output().dtype() != DType::kFloat32 || depth > block * block) return is_short;
  return block;
}

absl::Status Multiply(const CudaLibraries& libraries, const MatMulParams& p, const Calls& calls,
                      int64_t block, const LaunchArgs& args) {
  const GpuArray a = ArrayOf(args.inputs[0]), b = ArrayOf(args.inputs[1]),
                 y = ArrayOf(args.outputs[0]);
  const int64_t a_size = p.rows * p.depth, b_size = p.depth * p.columns,
                y_size = p.rows * p.columns;
  const auto alpha = static_cast<float>(p.alpha), beta = static_cast<float>(p.beta);
  const cudaDataType type = CublasType(args.outputs[0].dtype());
  const bool tf32 = type == CUDA_R_32F && args.gpu->options().tf32;
  const int64_t a_step = p.transpose_a ? p.rows : 1, b_step = p.transpose_b ? 1 : p.columns;
  StridedCursor left(calls.positions, calls.a_steps), right(calls.positions, calls.b_steps);
  for (int64_t done = 0; done < y.bytes; done += calls.matrices * y_size * y.element_bytes) {
    for (int64_t first = 0; first < p.depth; first += block) {
      // cuBLAS is column-major, and so sees each matrix as its transpose. That is why the factors
      // swap.
      ABSL_RETURN_IF_ERROR(TEMPER_VENDOR_CALL(
          libraries.api(), cublasGemmStridedBatchedEx_64, libraries.handles(args).cublas,
          OperationOf(p.transpose_b), OperationOf(p.transpose_a), p.columns, p.rows,
          std::min(block, p.depth - first), &alpha,
          b.data + (right.offset() * b_size + first * b_step) * b.element_bytes, type,
          p.transpose_b ? p.depth : p.columns, b_size,
          a.data + (left.offset() * a_size + first * a_step) * a.element_bytes, type,
          p.transpose_a ? p.rows : p.depth, a_size, first == 0 ? &beta : &kOne, y.data + done, type,
          p.columns, y_size, calls.matrices,
          tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    }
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
  ABSL_ASSIGN_OR_RETURN(const int64_t block, TermsPerCall(request, p.depth));
  std::optional<CopyStage> spread_c;
  if (const Dims& dims = request.output().dims(); p.beta != 0)
    spread_c.emplace(dims, Region{BroadcastStrides(request.type(2).dims(), 2)},
                     Region::Dense(dims));
  return libraries->MakeKernel([=, calls = Calls(p), epilogue = EpilogueStage(request)](
                                   const LaunchArgs& args) -> absl::Status {
    if (spread_c)
      ABSL_RETURN_IF_ERROR(
          spread_c->Launch(args, ArrayOf(args.inputs[2]), ArrayOf(args.outputs[0])));
    ABSL_RETURN_IF_ERROR(Multiply(*libraries, p, calls, block, args));
    return epilogue.Launch(args);
  });
}

}  // namespace

void RegisterMatmulCublas(Registry& registry) {
  AddGpuKernel(registry, "Gemm", "cublas", PrepareMatMul);
  AddGpuKernel(registry, "MatMul", "cublas", PrepareMatMul);
}

}  // namespace temper

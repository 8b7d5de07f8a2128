#include "kernels/backends/cuda/gemm.h"

#include <algorithm>

namespace temper {
namespace {

cudaDataType CublasTypeOf(const GpuArray& array) {
  if (array.format == GpuArray::Format::kFloat32) return CUDA_R_32F;
  return array.format == GpuArray::Format::kFloat16 ? CUDA_R_16F : CUDA_R_16BF;
}

cublasOperation_t OperationOf(const GemmMatrices& matrices) {
  return matrices.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

std::byte* AddressIn(const GpuArray& array, int64_t element) {
  return array.data + element * array.element_bytes;
}

}  // namespace

absl::StatusOr<int64_t> Gemm::BlockFor(int64_t depth, const Tuning& tuning) {
  absl::Status is_short = RequireVendorSum(depth, tuning);
  if (is_short.ok()) return depth;
  const int64_t block = tuning.longest_sum_of_products / 2;
  if (depth > block * block) return is_short;
  return block;
}

absl::Status Gemm::Launch(const CudaLibraries& libraries, const LaunchArgs& args, GpuArray a_array,
                          GpuArray b_array, GpuArray y_array) const {
  const cudaDataType type = CublasTypeOf(a_array);
  const bool tf32 = type == CUDA_R_32F && args.gpu->options().tf32;
  const int64_t a_step = a.transposed ? a.leading : 1, b_step = b.transposed ? 1 : b.leading;
  for (int64_t term = 0; term < depth; term += block) {
    const float beta = term == 0 ? 0 : 1;
    // cuBLAS is column-major, and so sees each matrix as its transpose. That is why the factors
    // swap.
    ABSL_RETURN_IF_ERROR(TEMPER_VENDOR_CALL(
        libraries.api(), cublasGemmStridedBatchedEx_64, libraries.handles(args).cublas,
        OperationOf(b), OperationOf(a), columns, rows, std::min(block, depth - term), &alpha,
        AddressIn(b_array, b.first + term * b_step), type, b.leading, b.batch_stride,
        AddressIn(a_array, a.first + term * a_step), type, a.leading, a.batch_stride, &beta,
        AddressIn(y_array, y.first), CublasTypeOf(y_array), y.leading, y.batch_stride, count,
        tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  }
  return absl::OkStatus();
}

}  // namespace temper

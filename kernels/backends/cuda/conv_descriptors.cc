#include "kernels/backends/cuda/conv_descriptors.h"

namespace temper {

absl::StatusOr<ConvDescriptors> DescribeConv(const VendorApi& api, const ConvProblem& p) {
  ABSL_RETURN_IF_ERROR(RequireCudnnSize(p.w));
  ABSL_ASSIGN_OR_RETURN(auto x, DescribeTensor(api, p.dtype, p.x));
  ABSL_ASSIGN_OR_RETURN(auto y, DescribeTensor(api, p.dtype, p.y));
  ABSL_ASSIGN_OR_RETURN(auto w, TEMPER_NEW_DESCRIPTOR(api, Filter));
  ABSL_ASSIGN_OR_RETURN(auto conv, TEMPER_NEW_DESCRIPTOR(api, Convolution));
  ABSL_RETURN_IF_ERROR(TEMPER_VENDOR_CALL(api, cudnnSetFilterNdDescriptor, w.get(),
                                          CudnnType(p.dtype), CUDNN_TENSOR_NCHW,
                                          static_cast<int>(p.w.size()), Ints(p.w).data()));
  ABSL_RETURN_IF_ERROR(TEMPER_VENDOR_CALL(api, cudnnSetConvolutionNdDescriptor, conv.get(),
                                          static_cast<int>(p.pads.size()), Ints(p.pads).data(),
                                          Ints(p.strides).data(), Ints(p.dilations).data(),
                                          CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
  ABSL_RETURN_IF_ERROR(TEMPER_VENDOR_CALL(api, cudnnSetConvolutionGroupCount, conv.get(),
                                          static_cast<int>(p.groups)));
  // Every math type but CUDNN_FMA_MATH, including the default, permits TF32.
  const bool exact = p.dtype == DType::kFloat32 && !p.tf32;
  ABSL_RETURN_IF_ERROR(TEMPER_VENDOR_CALL(api, cudnnSetConvolutionMathType, conv.get(),
                                          exact ? CUDNN_FMA_MATH : CUDNN_TENSOR_OP_MATH));
  return ConvDescriptors{std::move(x), std::move(y), std::move(w), std::move(conv)};
}

absl::Status CheckConvQuery(const VendorApi& api, const ConvProblem& p, cudnnStatus_t status,
                            const char* function) {
  if (status == CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH && p.dtype == DType::kBFloat16)
    return Unsupported("this GPU has no bf16");
  return Check(api, status, function);
}

absl::Status RequireWorkingConvolution(const VendorApi& api, cudnnHandle_t handle) {
  const ConvProblem plainest{.transposed = false,
                             .tf32 = false,
                             .groups = 1,
                             .x = {1, 8, 8, 8},
                             .w = {8, 8, 3, 3},
                             .y = {1, 8, 6, 6},
                             .pads = {0, 0},
                             .strides = {1, 1},
                             .dilations = {1, 1}};
  ABSL_ASSIGN_OR_RETURN(const ConvDescriptors d, DescribeConv(api, plainest));
  absl::Status status;
  for (const auto algorithm : {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM,
                               CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM}) {
    size_t bytes = 0;
    status = TEMPER_VENDOR_CALL(api, cudnnGetConvolutionForwardWorkspaceSize, handle, d.x.get(),
                                d.w.get(), d.conv.get(), d.y.get(), algorithm, &bytes);
    if (!absl::IsUnimplemented(status)) return status;
  }
  return BrokenInstallation(
      absl::StrCat("cuDNN refuses even a plain 3x3 convolution: ", status.message()));
}

}  // namespace temper

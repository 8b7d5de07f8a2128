#include "kernels/cuda/conv_descriptors.h"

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
  // Every other math type, the default too, permits TF32.
  const bool exact = p.dtype == DType::kFloat32 && !p.tf32;
  ABSL_RETURN_IF_ERROR(TEMPER_VENDOR_CALL(api, cudnnSetConvolutionMathType, conv.get(),
                                          exact ? CUDNN_FMA_MATH : CUDNN_TENSOR_OP_MATH));
  return ConvDescriptors{std::move(x), std::move(y), std::move(w), std::move(conv)};
}

}  // namespace temper

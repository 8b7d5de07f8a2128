#include "kernels/backends/cuda/descriptors.h"

#include <limits>

namespace temper {

cudnnDataType_t CudnnType(DType dtype) {
  if (dtype == DType::kFloat32) return CUDNN_DATA_FLOAT;
  return dtype == DType::kFloat16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
}

std::vector<int> Ints(DimSpan values) { return {values.begin(), values.end()}; }

absl::Status RequireCudnnSize(DimSpan dims) {
  int64_t room = std::numeric_limits<int>::max();
  for (const int64_t dim : dims) room /= dim;
  return room > 0 ? absl::OkStatus() : Unsupported(ToString(dims), " is too large for cuDNN");
}

absl::Status RequireCudnnBatch(DimSpan dims) {
  constexpr int64_t kMaxBatch = 65535;  // Fixed: the limit of a CUDA grid's later axes.
  return dims[0] <= kMaxBatch ? RequireCudnnSize(dims)
                              : Unsupported("the batch is larger than ", kMaxBatch);
}

absl::StatusOr<TensorDescriptor> DescribeTensor(const VendorApi& api, DType dtype, DimSpan dims) {
  ABSL_RETURN_IF_ERROR(RequireCudnnSize(dims));
  ABSL_ASSIGN_OR_RETURN(TensorDescriptor tensor, TEMPER_NEW_DESCRIPTOR(api, Tensor));
  ABSL_RETURN_IF_ERROR(TEMPER_VENDOR_CALL(api, cudnnSetTensorNdDescriptor, tensor.get(),
                                          CudnnType(dtype), static_cast<int>(dims.size()),
                                          Ints(dims).data(), Ints(RowMajorStrides(dims)).data()));
  return tensor;
}

absl::StatusOr<Window> CudnnWindow(Window window) {
  if (window.empty() || window.size() > kMaxSpatialRank)
    return Unsupported("there are ", window.size(), " spatial axes; expected 1 to 3");
  if (window.size() == 1) window.insert(window.begin(), WindowAxis());
  return window;
}

bool IsSymmetric(const WindowAxis& axis) {
  const int64_t slack = axis.input + 2 * axis.pad_begin - axis.span();
  return axis.pad_begin >= 0 && slack >= 0 && slack / axis.stride + 1 == axis.output;
}

}  // namespace temper

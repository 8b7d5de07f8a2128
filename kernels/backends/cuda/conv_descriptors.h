#pragma once

#include "kernels/backends/cuda/descriptors.h"

// Describes a convolution to cuDNN, and interprets cuDNN's answers about it.
namespace temper {

// A convolution from `x` to `y`, with the same padding at both ends of each axis.
struct ConvProblem {
  std::string Key() const {
    return absl::StrCat(Name(dtype), transposed, ToString(x), ToString(w), ToString(y),
                        ToString(pads), ToString(strides), ToString(dilations));
  }

  DType dtype = DType::kFloat32;
  bool transposed;
  bool tf32;
  int64_t groups;
  Dims x, w, y, pads, strides, dilations;
};

struct ConvDescriptors {
  TensorDescriptor x, y;
  Descriptor<cudnnFilterDescriptor_t> w;
  Descriptor<cudnnConvolutionDescriptor_t> conv;
};

absl::StatusOr<ConvDescriptors> DescribeConv(const VendorApi& api, const ConvProblem& p);

// As Check, for a query about `p`. Older GPUs have no bf16, so for that type an unsupported
// architecture is a reason to decline rather than a broken installation.
absl::Status CheckConvQuery(const VendorApi& api, const ConvProblem& p, cudnnStatus_t status,
                            const char* function);
#define TEMPER_CONV_QUERY(api, problem, function, ...) \
  CheckConvQuery(api, problem, (VendorScope(), (api).function(__VA_ARGS__)), #function)

// Returns Unavailable if cuDNN refuses even a plain 3x3 convolution. If it does, its refusal of
// another convolution comes from the installation and not from the shape.
absl::Status RequireWorkingConvolution(const VendorApi& api, cudnnHandle_t handle);

}  // namespace temper

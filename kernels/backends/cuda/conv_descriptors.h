#pragma once

#include "kernels/backends/cuda/descriptors.h"

namespace temper {

// A convolution from `x` to `y`, padded alike at both ends.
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

// As Check, for a question about `p`. Older GPUs have no bf16, so for that type alone the wrong
// architecture is a reason to decline.
absl::Status CheckConvQuery(const VendorApi& api, const ConvProblem& p, cudnnStatus_t status,
                            const char* function);
#define TEMPER_CONV_QUERY(api, problem, function, ...) \
  CheckConvQuery(api, problem, (VendorScope(), (api).function(__VA_ARGS__)), #function)

// Unavailable if cuDNN refuses even the plainest convolution. Its refusal of another one then says
// nothing about that one's shape.
absl::Status RequireWorkingConvolution(const VendorApi& api, cudnnHandle_t handle);

}  // namespace temper

#pragma once

#include "kernels/cuda/descriptors.h"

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

}  // namespace temper

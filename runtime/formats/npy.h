#pragma once

#include <string>
#include <string_view>

#include "runtime/base/status.h"
#include "runtime/tensor/tensor.h"

// NumPy's .npy format, which holds one tensor.
namespace temper {

// Reads versions 1 to 3, in either byte order, and in C or Fortran order. Element types other than
// booleans, integers and floats are Unimplemented.
absl::StatusOr<Tensor> ParseNpy(std::string_view bytes);

// Writes version 1, little-endian and in C order. NumPy has no bfloat16, so that is Unimplemented.
absl::StatusOr<std::string> SerializeNpy(const Tensor& tensor);

}  // namespace temper

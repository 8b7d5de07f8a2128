#pragma once

#include "runtime/tensor/tensor.h"

namespace temper {

// Returns InvalidArgument if the tensor lies on a GPU. The parts of `name` say which it is.
template <typename... Parts>
absl::Status RequireOnHost(const Tensor& tensor, const Parts&... name) {
  return tensor.on_gpu() ? Invalid(name..., " lies on a GPU; call ToHost first") : absl::OkStatus();
}

}  // namespace temper

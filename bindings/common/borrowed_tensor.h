#pragma once

#include <memory>

#include "runtime/tensor/tensor.h"

// How both bindings turn their callers' memory into tensors.
namespace temper {

// Returns a tensor of the numbers at `data`, which `owner` keeps alive. `byte_strides` has the
// distance between neighbors on each axis, or is empty if the elements are dense and row-major.
//
// The tensor shares the elements, and then keeps `owner`, if they already are as a Tensor needs
// them. Otherwise it has a copy.
absl::StatusOr<Tensor> BorrowOrCopy(const TensorType& type, const void* data, DimSpan byte_strides,
                                    const std::shared_ptr<void>& owner);

// Whether elements with these strides are dense and row-major.
bool IsDense(const TensorType& type, DimSpan byte_strides);

}  // namespace temper

#pragma once

#include <cstdint>
#include <span>

#include "runtime/tensor/tensor_type.h"

// Where the elements of a tensor lie under each Layout. Every `dims` here must be the shape of a
// TensorType, in ONNX's order. These are pure functions.
namespace temper {

// Returns the strides of the plain layout, in elements.
Dims RowMajorStrides(DimSpan dims);

inline Layout Other(Layout layout) {
  return layout == Layout::kPlain ? Layout::kChannelsLast : Layout::kPlain;
}

// Returns whether the two layouts place any element of this shape differently.
bool LayoutMatters(DimSpan dims);

// Returns the dimensions in the order in which they lie in memory.
Dims PhysicalDims(DimSpan dims, Layout layout);
// Returns the position of `axis` in that order.
int PhysicalAxis(int axis, int rank, Layout layout);

// Returns the stride of each axis of `dims`, in elements.
Dims LayoutStrides(DimSpan dims, Layout layout);

// Copies a tensor of `type` from layout `from` into the other layout. The two must not overlap.
void SwitchLayout(const TensorType& type, Layout from, const std::byte* source,
                  std::byte* destination);

}  // namespace temper

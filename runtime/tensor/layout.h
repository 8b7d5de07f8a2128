#pragma once

#include <cstdint>
#include <span>

#include "runtime/tensor/tensor_type.h"

namespace temper {

// How a value inside a plan lies in memory. Shapes are always stated in ONNX's order, and users
// only ever see plain tensors.
enum class Layout : uint8_t {
  kPlain,         // Row-major.
  kChannelsLast,  // Axis 1 varies fastest.
};

inline Layout Other(Layout layout) {
  return layout == Layout::kPlain ? Layout::kChannelsLast : Layout::kPlain;
}

// Whether the two layouts place any element of this shape differently.
bool LayoutMatters(DimSpan dims);

// The dimensions in the order in which they lie in memory, and where `axis` stands among them.
Dims PhysicalDims(DimSpan dims, Layout layout);
int PhysicalAxis(int axis, int rank, Layout layout);

// One stride per axis of `dims`, in elements.
Dims LayoutStrides(DimSpan dims, Layout layout);

// Rewrites a tensor of `type` from layout `from` into the other one.
void SwitchLayout(const TensorType& type, Layout from, const std::byte* source,
                  std::byte* destination);

}  // namespace temper

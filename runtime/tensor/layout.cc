#include "runtime/tensor/layout.h"

#include <algorithm>

#include "runtime/tensor/strided.h"

namespace temper {

Dims RowMajorStrides(DimSpan dims) {
  Dims strides(dims.size());
  int64_t stride = 1;
  for (size_t axis = dims.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(dims[axis], 1);
  }
  return strides;
}

bool LayoutMatters(DimSpan dims) {
  return dims.size() > 2 && dims[1] > 1 && std::ranges::count(dims, 0) == 0 &&
         std::ranges::any_of(dims.subspan(2), [](int64_t dim) { return dim > 1; });
}

Dims PhysicalDims(DimSpan dims, Layout layout) {
  Dims physical(dims.begin(), dims.end());
  if (layout == Layout::kChannelsLast && dims.size() > 2)
    std::rotate(physical.begin() + 1, physical.begin() + 2, physical.end());
  return physical;
}

int PhysicalAxis(int axis, int rank, Layout layout) {
  if (layout == Layout::kPlain || axis == 0) return axis;
  return axis == 1 ? rank - 1 : axis - 1;
}

Dims LayoutStrides(DimSpan dims, Layout layout) {
  const Dims physical = RowMajorStrides(PhysicalDims(dims, layout));
  const int rank = static_cast<int>(dims.size());
  Dims strides(dims.size());
  for (int axis = 0; axis < rank; ++axis)
    strides[axis] = physical[PhysicalAxis(axis, rank, layout)];
  return strides;
}

void SwitchLayout(const TensorType& type, Layout from, const std::byte* source,
                  std::byte* destination) {
  const Layout to = Other(from);
  CopyStrided(PhysicalDims(type.dims(), to), PhysicalDims(LayoutStrides(type.dims(), from), to),
              SizeOf(type.dtype()), source, destination);
}

}  // namespace temper

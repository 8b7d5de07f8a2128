#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "runtime/gpu/element_body.h"
#include "runtime/tensor/layout.h"

// Makes the walks with which the bodies of GPU kernels find their elements.
namespace temper {

// Returns the walk over `dims` of arrays with these `strides`. It drops the axes of size 1, and
// merges neighboring axes wherever every array is contiguous across them.
template <int kArrays>
StridedWalk<kArrays> WalkOver(DimSpan dims, std::span<const Dims> strides) {
  StridedWalk<kArrays> walk;
  for (size_t axis = dims.size(); axis-- > 0;) {
    if (dims[axis] == 1) continue;
    const int inner = walk.rank - 1;
    bool merges = inner >= 0;
    for (size_t i = 0; merges && i < strides.size(); ++i)
      merges = strides[i][axis] == walk.strides[i][inner] * walk.dims[inner].value();
    if (merges) {
      walk.dims[inner] = Divisor(walk.dims[inner].value() * dims[axis]);
      continue;
    }
    for (size_t i = 0; i < strides.size(); ++i) walk.strides[i][walk.rank] = strides[i][axis];
    walk.dims[walk.rank++] = Divisor(dims[axis]);
  }
  return walk;
}

// As WalkOver, but takes the axes in the order in which `order` falls. If those are the strides of
// a dense array, the walk's index is the offset in that array.
template <int kArrays>
StridedWalk<kArrays> WalkInOrder(DimSpan dims, std::span<const Dims> strides, DimSpan order) {
  Dims axes(dims.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::stable_sort(axes, std::greater(), [&](int64_t axis) { return order[axis]; });
  const auto permuted = [&](DimSpan values) {
    Dims result;
    for (const int64_t axis : axes) result.push_back(values[axis]);
    return result;
  };
  std::vector<Dims> permuted_strides(strides.size());
  std::ranges::transform(strides, permuted_strides.begin(), permuted);
  return WalkOver<kArrays>(permuted(dims), permuted_strides);
}

template <int kArrays>
StridedWalk<kArrays> WalkInLayout(DimSpan dims, std::span<const Dims> strides, Layout layout) {
  return WalkInOrder<kArrays>(dims, strides, LayoutStrides(dims, layout));
}

// Returns the strides with which a walk gives the position on one axis, in the place of an offset.
inline Dims PositionOn(size_t axis, size_t rank) {
  Dims strides(rank);
  if (axis < rank) strides[axis] = 1;
  return strides;
}

// Returns the walk over every fourth position, if each array then has an aligned quad there. An
// array whose innermost stride is 0 has one element for the whole quad instead.
template <int kArrays>
std::optional<StridedWalk<kArrays>> InQuads(StridedWalk<kArrays> walk) {
  if (walk.dims[0].value() % kQuad != 0) return std::nullopt;
  walk.dims[0] = Divisor(walk.dims[0].value() / kQuad);
  for (auto& strides : walk.strides) {
    if (strides[0] == 0) continue;
    const bool is_dense = std::exchange(strides[0], kQuad) == 1;
    if (!is_dense || std::ranges::any_of(strides, [](int64_t step) { return step % kQuad != 0; }))
      return std::nullopt;
  }
  return walk;
}

}  // namespace temper

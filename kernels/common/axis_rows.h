#pragma once

#include <cstdint>

#include "runtime/tensor/tensor_type.h"

namespace temper {

// A tensor seen as [outer, extent, inner], for an operator that works along one axis. A row is the
// `extent` elements that differ only on that axis. Rows are numbered by their outer and then their
// inner index.
//
// For example, the shape [2, 3, 4] along axis 1 has 8 rows of 3 elements. Row 5 has the outer index
// 1 and the inner index 1, so its elements are at the offsets 13, 17 and 21.
struct AxisRows {
  // Returns the rows of `type` when its axes from `begin` up to `end` count as one.
  static AxisRows Of(const TensorType& type, int begin, int end) {
    return {type.Extent(0, begin), type.Extent(begin, end), type.Extent(end, type.rank())};
  }

  int64_t rows() const { return outer * inner; }
  // Returns the offset of element `index` of `row`.
  int64_t At(int64_t row, int64_t index) const {
    return (row / inner * extent + index) * inner + row % inner;
  }

  int64_t outer;
  int64_t extent;
  int64_t inner;
};

}  // namespace temper

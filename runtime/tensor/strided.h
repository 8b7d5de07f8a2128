#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/tensor/tensor_type.h"

namespace temper {

// Fills `destination`, which is dense with shape `dims`, from a source whose axes have
// `source_strides`, in elements. Strides may be zero or negative, so this can broadcast, slice or
// transpose.
void CopyStrided(DimSpan dims, DimSpan source_strides, size_t element_bytes,
                 const std::byte* source, std::byte* destination);

// Walks a shape in row-major order, and tracks the offset that `strides` give the current element.
class StridedCursor {
 public:
  StridedCursor(DimSpan dims, DimSpan strides);

  int64_t offset() const { return offset_; }
  void Next() {
    for (Axis& axis : axes_) {
      if (++axis.position < axis.extent) {
        offset_ += axis.stride;
        return;
      }
      offset_ -= axis.stride * (axis.extent - 1);
      axis.position = 0;
    }
  }

 private:
  struct Axis {
    int64_t extent;
    int64_t stride;
    int64_t position;
  };

  std::vector<Axis> axes_;  // Innermost first.
  int64_t offset_ = 0;
};

}  // namespace temper

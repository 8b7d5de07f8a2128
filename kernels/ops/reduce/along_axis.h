#pragma once

#include <cstdint>

// Operators that work on each lane of a tensor: the elements that differ only along one axis.
namespace temper {

struct LaneParams {
  int64_t lanes() const { return outer * inner; }
  // The offset of an element, in a tensor whose lanes have `length` elements.
  int64_t At(int64_t lane, int64_t index, int64_t length) const {
    return (lane / inner * length + index) * inner + lane % inner;
  }
  int64_t At(int64_t lane, int64_t index) const { return At(lane, index, extent); }

  int64_t outer;
  int64_t extent;
  int64_t inner;
  bool largest = true;     // Or else the smallest are wanted.
  bool backwards = false;  // CumSum runs so, and of equal elements ArgMax takes the last.
  bool exclusive = false;
  int64_t number = 0;  // TopK's k, or LpNormalization's p.
};

}  // namespace temper

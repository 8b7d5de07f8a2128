#pragma once

#include <cstdint>

// Operators that read or write at indices which the run yields.
namespace temper {

struct IndexingParams {
  enum class Reduction : uint8_t { kNone, kAdd, kMul, kMax, kMin };

  // Whether each index is a tuple that picks a slice, or a number that stands for one coordinate.
  bool tuples;
  int axis;  // Of that coordinate, or the first that a tuple indexes.
  Reduction reduction = Reduction::kNone;
};

}  // namespace temper

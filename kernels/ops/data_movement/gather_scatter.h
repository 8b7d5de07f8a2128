#pragma once

#include <cstdint>

// The parameters of Gather.
struct GatherParams {
  int axis;  // This is not negative.
};

// The parameters of GatherElements, GatherND and the Scatter operators.
namespace temper {

struct IndexingParams {
  enum class Reduction : uint8_t { kNone, kAdd, kMul, kMax, kMin };

  // Whether each index is a tuple that picks a slice, as in GatherND, rather than one coordinate.
  bool tuples;
  int axis;  // The axis of that coordinate, or the first axis that a tuple indexes.
  Reduction reduction = Reduction::kNone;
};

}  // namespace temper

#pragma once

#include <vector>

#include "runtime/op/op_def.h"

// Broadcasting, for the `resolve` of an element-wise operator. Each function returns
// InvalidArgument if the shapes do not fit together. All inputs must be present. Any thread may
// call these.
namespace temper {

// The shapes of an element-wise node's inputs, brought to one rank.
struct Broadcasting {
  // The shape of the output.
  Dims dims;
  // Each input's shape at that rank, with ones where it is broadcast.
  std::vector<Dims> aligned;
};

// Broadcasts all inputs by NumPy's rules.
absl::StatusOr<Broadcasting> BroadcastInputs(const NodeContext& context);
// Broadcasts the two inputs of an operator such as Add. Before opset 7 only the second input
// broadcasts, if the attribute `broadcast` is set, and `axis` says where its shape starts.
absl::StatusOr<Broadcasting> BroadcastPair(const NodeContext& context);
// Returns the two attributes that BroadcastPair reads, for the operator's OpDef.
std::vector<AttributeSpec> PairAttributes();
// Broadcasts the inputs of a variadic operator such as Sum. Before opset 8 their shapes must be
// equal.
absl::StatusOr<Broadcasting> BroadcastList(const NodeContext& context);

}  // namespace temper

#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/testing/generator.h"
#include "runtime/op/dispatch.h"

// How closely the evaluator's outputs must agree with those of the reference kernels.
//
// A node that does not round, or rounds once, must agree exactly. For any other, an element may
// differ by a few roundings, by a multiple of its generator's bound, and by a multiple of the
// distance that it moves when the operands are disturbed by a few roundings. The last term needs no
// knowledge of the operator, so it also covers functions and recurrent operators.
namespace temper {

// A node with the elements of its operands, and what runs it.
struct AskedNode {
  const Graph& graph;  // Supplies only names.
  const NodeContext& context;
  const Generator* generator;  // May be null.
  const Environment& environment;
};

// Returns whether two correct implementations may give different floats for the node.
bool MayRoundDifferently(const AskedNode& node);

// Returns the node's operands. Where the order of evaluation would decide what overflows, and where
// NaNs go, each float that is very large, very small or not finite is replaced by an ordinary one.
std::vector<Tensor> ComparableOperands(const AskedNode& node);

// Describes the first difference that is too large. Both lists have a tensor for each output of the
// node. `precision` is the float type in which the evaluator worked.
std::optional<std::string> FindDisagreement(const AskedNode& node, std::span<const Tensor> ours,
                                            std::span<const Tensor> theirs, DType precision);

}  // namespace temper

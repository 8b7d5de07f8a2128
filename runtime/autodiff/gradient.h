#pragma once

#include <span>
#include <vector>

#include "runtime/op/registry.h"

namespace temper {

// Reverse-mode differentiation. It needs no types: each node gets one gradient node, a function
// that is expanded by its operator's rule once the types are known.

// Takes a node's inputs, its outputs and the gradients of those, of which any may be absent. Gives
// the gradients of the inputs that "wrt" lists. The graph "of" holds the node.
inline constexpr std::string_view kGradientOp = "training.Gradient";

// Takes a value and any number of terms of its type. Gives their sum, or with none the attribute
// "otherwise" in every element.
inline constexpr std::string_view kAccumulateOp = "training.Accumulate";

void RegisterGradientOps(Registry& registry);

// Whether a gradient may pass to this input, for all that can be told without types.
bool MayPassGradient(const Node& node, size_t input, const Registry& registry);

// The attributes of the gradient node. `shapes` may give the elements of inputs that decide one.
Attributes GradientAttributes(const Node& node, int opset, Dims wrt,
                              std::span<const Tensor> shapes = {});

// Appends a node that gives `value` in the type of `like`.
ValueId AppendFilled(Graph& graph, ValueId like, float value);

struct Seed {
  ValueId value;
  ValueId gradient;
};

// Appends the backward nodes to a sorted graph with checked signatures, and returns the gradient of
// each of `wrt`. One that no seed can reach gets zeros, or without `fill` kNoValue.
std::vector<ValueId> AppendGradients(Graph& graph, std::span<const Seed> seeds,
                                     std::span<const ValueId> wrt, const Registry& registry,
                                     bool fill = true);

}  // namespace temper

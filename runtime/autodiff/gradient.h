#pragma once

#include <span>
#include <vector>

#include "runtime/op/registry.h"

// Reverse-mode differentiation of a graph whose types need not be known. Walking the nodes from
// last to first, it appends one gradient node for each. A gradient node is a function, which its
// operator's rule expands once the types are known (see runtime/op/backward.h).
//
// For `h = Tanh(x)` and `y = Mul(h, x)`, with the seed `dy`, the gradient with respect to x is:
//
//   dh, dx1 = training.Gradient<of = Mul, wrt = [0, 1]>(h, x, y, dy)
//   dx2     = training.Gradient<of = Tanh, wrt = [0]>(x, h, dh)
//   dx      = training.Accumulate(x, dx1, dx2)
namespace temper {

// The operator of a gradient node. Its attribute "of" is a graph that holds the forward node. Its
// inputs are that node's inputs, its outputs, and the outputs' gradients; any may be absent. Its
// outputs are the gradients of the inputs that the attribute "wrt" lists.
inline constexpr std::string_view kGradientOp = "training.Gradient";

// Its inputs are a value and any number of terms in that value's type. Its output is the sum of the
// terms. With no term, every element of the output is the attribute "otherwise".
inline constexpr std::string_view kAccumulateOp = "training.Accumulate";

// Adds the two operators above.
void RegisterGradientOps(Registry& registry);

// Sorts a graph, checks its nodes' signatures, and checks that it has an output and an opset with
// gradients. The functions below rely on all that.
absl::Status PrepareForGradients(Graph& graph, const Registry& registry);

// Whether a gradient may flow to this input of `node`, as far as that can be told without types.
bool MayPassGradient(const Node& node, size_t input, const Registry& registry);

// Returns the attributes of the gradient node for `node`. Where `shapes` has a tensor, it gives the
// elements of an input that decides a shape.
Attributes GradientAttributes(const Node& node, int opset, Dims wrt,
                              std::span<const Tensor> shapes = {});

// Appends a node whose output has the type of `like`, with `value` in every element.
ValueId AppendFilled(Graph& graph, ValueId like, float value);

// A value whose gradient is given, from which differentiation starts.
struct Seed {
  ValueId value;
  ValueId gradient;
};

// Appends the gradient nodes, and returns the gradient of each of `wrt`. A value on which no seed
// depends gets zeros, or kNoValue if `fill` is false.
std::vector<ValueId> AppendGradients(Graph& graph, std::span<const Seed> seeds,
                                     std::span<const ValueId> wrt, const Registry& registry,
                                     bool fill = true);

}  // namespace temper

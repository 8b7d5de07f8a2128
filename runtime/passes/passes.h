#pragma once

#include <functional>
#include <vector>

#include "runtime/op/dispatch.h"

// The passes that every plan goes through. Each takes a sorted graph that has passed
// CheckWithoutTypes, and leaves it so. Fusions come from the registry instead.
namespace temper {

// Infers every type that can be known, inlines functions, and replaces nodes whose inputs are known
// by their results. These are one pass because each can enable the others. Dead code is removed
// rather than folded.
absl::Status FoldConstants(Graph& graph, const Environment& environment);

// Makes each SequenceAt that reads the result of a SplitToSequence take its part from the whole
// tensor. A plan can hold such a node, and the sequence mostly becomes dead.
absl::Status TakePartsOfSplits(Graph& graph, const Environment& environment);

// Removes identities, and nodes that repeat an earlier node.
absl::Status EliminateCommonSubexpressions(Graph& graph, const Environment& environment);

// Removes nodes that no output depends on, and frees constants that nothing reads.
absl::Status EliminateDeadCode(Graph& graph, const Environment& environment);

// Removes the dead code in subgraphs, at any depth, and the captures that only dead code reads.
// Code is also dead if only an unused output of If, or an unused carried value of Loop, needs it.
// Such an output then holds an arbitrary value.
absl::Status EliminateDeadCaptures(Graph& graph, const Environment& environment);

// Turns each constant that only packing kernels or subgraphs read into a Weight. The
// environment must have a store of weights.
absl::Status ShareWeights(Graph& graph, const Environment& environment);

// Returns the kernel that a node had in an earlier plan, or null if it needs a new one. It is asked
// for each node in turn, when the graph has the layouts and devices of that node's inputs.
using EarlierKernel = std::function<const PreparedKernel*(const Node&, const Graph&)>;

// Prepares a kernel for each node, whose types must be known. A value stays on the device and in
// the layout in which its kernel wrote it. A reorder or a copy is inserted only where a reader
// needs another form, and a graph output is plain. A constant that the GPU needs is marked `on_gpu`
// and with its layout, but not arranged or uploaded yet. Returns one kernel for each node of the
// resulting graph. `earlier_kernel` may be null.
absl::StatusOr<std::vector<PreparedKernel>> PropagateLayouts(Graph& graph, KernelTier tier,
                                                             const Environment& environment,
                                                             const EarlierKernel& earlier_kernel);

// Checks the structure, and that each node with stored types still resolves to them. A failure is a
// bug in `pass`, and is reported as Internal, with the ErrorDetails of its cause.
absl::Status VerifyAfter(std::string_view pass, const Graph& graph, const Registry& registry);

}  // namespace temper

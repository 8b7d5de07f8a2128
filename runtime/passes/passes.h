#pragma once

#include <vector>

#include "runtime/op/dispatch.h"

// The passes that know no particular operator. Each takes a sorted graph with checked signatures,
// and leaves one.
namespace temper {

// Infers every type that can be known, inlines functions, and replaces nodes whose inputs are known
// by their results. These are one pass because each may wait for another. Dead code is removed
// rather than folded.
absl::Status FoldConstants(Graph& graph, const Environment& environment);

// Removes identities, and nodes that repeat an earlier node.
absl::Status EliminateCommonSubexpressions(Graph& graph, const Environment& environment);

// Removes nodes that no output depends on, and frees constants that nothing reads.
absl::Status EliminateDeadCode(Graph& graph, const Environment& environment);

// Removes the dead code in subgraphs, at any depth, and the captures that only it reads. That
// includes what only an unused output of If or an unused value of Loop needs. Such an output then
// holds some other value.
absl::Status EliminateDeadCaptures(Graph& graph, const Environment& environment);

// Prepares a kernel for each node, whose types must be known. A value stays where its kernel wrote
// it, and in that layout; a reorder or a copy is inserted only where a reader or a graph output
// needs another form. A constant for the GPU is only marked so. Returns one kernel per node of the
// resulting graph.
absl::StatusOr<std::vector<PreparedKernel>> PropagateLayouts(Graph& graph, KernelTier tier,
                                                             const Environment& environment);

// Checks the structure, and that each node with stored types still resolves to them. A failure is
// a bug in `pass`, and is reported as an internal error.
absl::Status VerifyAfter(std::string_view pass, const Graph& graph, const Registry& registry);

}  // namespace temper

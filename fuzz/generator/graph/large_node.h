#pragma once

#include <optional>

#include "fuzz/generator/graph/graph_editor.h"

// Draws graphs of one node on an unusually large input. Kernels block their loops, split their work
// and size their workspaces differently once a tensor outgrows a cache.
namespace temper {

// A large node may have this many times the usual elements and multiplications.
inline constexpr int64_t kLargeScale = 48;
// One in this many of a fuzzer's inputs is large, since each costs as much as several others.
inline constexpr unsigned kLargeOneIn = 33;

// One in three of these graphs has any operator with a tuned kernel, and the others take a long
// sum. Returns nothing if the catalog has no such operator.
std::optional<GraphEditor> DrawLargeNode(const OperatorCatalog& catalog, Random& random,
                                         int min_opset);

}  // namespace temper

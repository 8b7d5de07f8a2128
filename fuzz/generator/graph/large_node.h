#pragma once

#include <optional>

#include "fuzz/generator/graph/graph_editor.h"

// Kernels block, split and size their workspaces in other ways once a tensor outgrows a cache.
namespace temper {

// How many times the usual elements and multiplications a large node may have.
inline constexpr int64_t kLargeScale = 48;
// One costs as much as several other inputs.
inline constexpr unsigned kLargeOneIn = 33;
inline constexpr std::string_view kLargeGraphName = "large_node";

// A graph of one operator on an input above the usual limit. One in three is any operator that has
// a tuned kernel, and the others take a long sum. There is none
// if the grammar has no such operator.
std::optional<GraphEditor> DrawLargeNode(const Grammar& grammar, Random& random, int min_opset);

// Such a case cannot be edited, and would slow a corpus down.
inline bool IsLarge(const Case& c) { return c.graphs.contains(kLargeGraphName); }

}  // namespace temper

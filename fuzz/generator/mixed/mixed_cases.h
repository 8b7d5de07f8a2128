#pragma once

#include <span>
#include <string_view>

#include "fuzz/generator/graph/graph_editor.h"

// Mixed cases: graphs in which sequences, optionals and strings meet tensors of numbers.
// GraphEditor knows only the latter, so these graphs are drawn whole, and never edited.
namespace temper {

// The graph target makes one input in kMixedOneIn so.
inline constexpr int kMixedOneIn = 12;
Case DrawMixedCase(const OperatorCatalog& catalog, uint64_t seed);

// Gives `c`, which has no steps yet, a valid mixed graph whose session two threads share.
void DrawMixedWorkload(Case& c, const OperatorCatalog& catalog, Random& random);

// Returns the operators that only mixed cases draw. They have no Generator.
std::span<const std::string_view> MixedOperators();

}  // namespace temper

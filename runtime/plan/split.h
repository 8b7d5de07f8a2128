#pragma once

#include <optional>

#include "runtime/plan/plan.h"

namespace temper {

// Moves the nodes whose types are still unknown into a graph of their own, and makes what they need
// the outputs of `graph`. Returns nothing, and changes nothing, if every type is known.
std::optional<Plan::Remainder> SplitOffUntyped(Graph& graph, const Registry& registry);

}  // namespace temper

#pragma once

#include "runtime/graph/graph.h"

namespace temper {

// Exporters store equal weights once, as a new model's zeros and ones are, and pass them on through
// Identity. This makes each a weight of its own again.
absl::StatusOr<Graph> WithOwnWeights(Graph model);

// Turns the weights whose names begin with one of `prefixes` into nodes, which no trainer changes.
absl::Status Freeze(Graph& model, std::span<const std::string> prefixes);

}  // namespace temper

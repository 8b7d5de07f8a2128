#pragma once

#include <set>

#include "runtime/graph/graph.h"
#include "runtime/session/inputs.h"

namespace temper {

// Exporters store equal weights once, as a new model's zeros and ones are, and pass them on through
// Identity. This makes each a weight of its own again.
absl::StatusOr<Graph> WithOwnWeights(Graph model);

// The initializers that the model reads.
TensorMap InitializersOf(const Graph& model);

// The initializers whose names begin with one of `prefixes`. A prefix that matches none is an error
// of `flag`.
absl::StatusOr<std::set<std::string>> NamesWithPrefixes(const Graph& model,
                                                        std::span<const std::string> prefixes,
                                                        std::string_view flag);

// Turns the weights whose names begin with one of `prefixes` into nodes, which no trainer changes.
absl::Status Freeze(Graph& model, std::span<const std::string> prefixes);

}  // namespace temper

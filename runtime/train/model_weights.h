#pragma once

#include <set>
#include <span>
#include <string>

#include "runtime/base/status.h"
#include "runtime/graph/graph.h"
#include "runtime/session/session.h"

// Finds and edits the initializers of a model before it is trained.
namespace temper {

// Exporters store equal weights once, such as the zeros and ones of a new model, and pass them on
// through Identity nodes. This turns the result of each such node into an initializer of its own.
// It refuses a model in which a BatchNormalization still shares a running statistic.
absl::StatusOr<Graph> WithOwnWeights(Graph model);

// Returns the initializers that the model reads, by name. They share their elements with the model.
TensorMap InitializersOf(const Graph& model);

// Returns the names of the initializers that begin with one of `prefixes`. A prefix that matches
// none is an error.
absl::StatusOr<std::set<std::string>> NamesWithPrefixes(const Graph& model,
                                                        std::span<const std::string> prefixes);

// Turns the initializers with these names into Constant nodes, which no trainer changes.
void FreezeWeights(Graph& model, const std::set<std::string>& names);

}  // namespace temper

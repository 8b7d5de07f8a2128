#pragma once

#include <string>
#include <vector>

#include "runtime/op/registry.h"

namespace temper {

inline std::string GradientName(std::string_view name) { return std::string(name) + ".grad"; }

struct GradientRequest {
  std::vector<std::string> of;   // Outputs. Empty means all.
  std::vector<std::string> wrt;  // Inputs, weights or computed values.
  // Each of `of` gets an input "<name>.grad", by which its elements are weighted.
  bool weighted = false;
};

// Adds an output "<name>.grad" for each of `wrt`: the gradient of the sum of the elements of `of`.
// An operator with no gradient is refused when the result is compiled, or if its shapes are not
// known by then, when it runs.
absl::StatusOr<Graph> Differentiate(Graph graph, const GradientRequest& request,
                                    const Registry& registry);

// Sorts and checks a graph that is about to be differentiated.
absl::Status PrepareForGradients(Graph& graph, const Registry& registry);

}  // namespace temper

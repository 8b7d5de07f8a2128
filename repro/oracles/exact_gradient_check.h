#pragma once

#include <memory>
#include <optional>
#include <span>

#include "runtime/op/registry.h"
#include "sanitizers/reports/finding.h"

namespace temper {

// Differentiates one node of `graph` alone, at a point whose elements are small whole numbers. Real
// data has exact zeros and ties, where a formula may multiply 0 by infinity, and random points
// never meet them. If the node's results are finite and change slowly around the point, its
// gradient must be finite. `values` has each value of the graph. `seed` picks the node and the
// point.
std::optional<Finding> CheckGradientAtExactPoint(const Graph& graph, std::span<const Tensor> values,
                                                 const std::shared_ptr<const Registry>& registry,
                                                 uint64_t seed);

}  // namespace temper

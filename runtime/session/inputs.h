#pragma once

#include <span>
#include <vector>

#include "runtime/graph/graph.h"

namespace temper {

// Returns the tensors of `given` in the order of `ports`. If they do not match in name, type, rank
// and fixed sizes, one error says what is wrong and lists the expected and the given inputs.
absl::StatusOr<std::vector<Tensor>> BindInputs(std::span<const Port> ports, const TensorMap& given);

}  // namespace temper

#pragma once

#include <optional>
#include <string>

#include "runtime/train/checkpoint.h"

namespace temper {

// Returns why the checkpoint `given` cannot replace the state `ours`, or nothing if it can. It then
// has tensors of the same names and types. An origin that only one of the two has is not compared.
std::optional<std::string> FindCheckpointMismatch(const Checkpoint& ours, const Checkpoint& given);

}  // namespace temper

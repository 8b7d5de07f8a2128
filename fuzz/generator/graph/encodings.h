#pragma once

#include <optional>

#include "kernels/testing/random.h"
#include "repro/case/case_encoding.h"

namespace temper {

// Returns an encoding for one valid graph in three, with a random subset of the transformations.
std::optional<CaseEncoding> DrawEncoding(Random& random);

}  // namespace temper

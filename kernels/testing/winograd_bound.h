#pragma once

#include "kernels/testing/error_bound.h"

namespace temper {

// Adds to a convolution's `bound` what Winograd's transforms may lose. Their terms are larger than
// the convolution's own, and come from all inputs of an output's tile.
void AddWinogradError(const BoundRequest& request, ErrorBound& bound);

}  // namespace temper

#pragma once

#include "kernels/testing/error_bound.h"

namespace temper {

// Adds to a convolution's `bound` what Winograd's transforms may lose. The transforms have larger
// terms than the convolution itself, and mix all inputs of an output's tile.
void AddWinogradError(const BoundRequest& request, ErrorBound& bound);

}  // namespace temper

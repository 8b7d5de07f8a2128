#pragma once

#include "kernels/testing/random.h"
#include "repro/case/step.h"

// Draws series of calls to a pool.
namespace temper {

// Returns rounds of allocations and frees in orders that fragment a pool, with sizes around its
// limit and around those of earlier blocks.
PoolStep DrawPoolStep(Random& random);

// Returns a few calls with blocks of more than 2 or 4 GiB, whose sizes no 32-bit number holds. The
// blocks are never touched, but under ASan their shadow takes a second and up to 600 MiB.
PoolStep DrawVastPoolStep(Random& random);

// Returns calls in which buffers of a few sizes pass between streams, and are freed while in use.
GpuPoolStep DrawGpuPoolStep(Random& random);

}  // namespace temper

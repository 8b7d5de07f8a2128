#pragma once

#include "kernels/common/vendor_scope.h"

namespace temper {

// Hides the harness's own bookkeeping from TSan, as vendor code is hidden. Otherwise its locks and
// hand-overs would order the threads under test, and no race of theirs could be seen.
using Unobserved = VendorScope;
// Inside one Unobserved, for a call into the runtime that may meet threads under test.
using Observed = OwnCodeScope;

}  // namespace temper

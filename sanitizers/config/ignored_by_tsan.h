#pragma once

#include "kernels/common/vendor_scope.h"

namespace temper {

// While an object of this type lives, TSan ignores the calling thread, as it does in vendor code.
// The harness keeps its own bookkeeping in such scopes. Otherwise TSan would take the harness's
// locks as ordering the threads under test, and would miss their races.
using IgnoredByTsan = VendorScope;
// Ends that for a while, inside exactly one IgnoredByTsan. Use it around a call into the runtime
// that may interact with threads under test.
using WatchedByTsan = OwnCodeScope;

}  // namespace temper

#pragma once

#include <nanobind/nanobind.h>

#include "bindings/python/values.h"

// All conversion from and to DLPack's capsules, for tensors on the host. It needs the GIL.
namespace temper::python {

// Consumes what an object's __dlpack__ has returned, in either version. See BorrowOrCopy. A capsule
// that is refused stays its producer's.
Value FromDLPack(nanobind::handle capsule);

// Returns a capsule that shares the elements. It has DLPack 1's form if `is_versioned` is set, and
// else the older one, which cannot mark elements as read-only and so is refused for those.
nanobind::object ToDLPack(const Value& value, bool is_versioned);

}  // namespace temper::python

#pragma once

#include <nanobind/nanobind.h>

#include "bindings/python/module.h"
#include "bindings/python/values.h"

// All conversion from and to DLPack's capsules. It needs the GIL.
//
// DLPack orders work by streams, of which a runtime has several. So a tensor on a GPU changes hands
// only after the host has waited for its last owner's work.
namespace temper::python {

// Waits for the work of Temper and of all other libraries on the tensor's GPU. It needs no GIL.
absl::Status WaitForAllUsers(const Tensor& on_gpu);

// Consumes what an object's __dlpack__ has returned, in either version. See BorrowOrCopy. A capsule
// that is refused stays its producer's. A tensor on a GPU needs `runtime`, which the caller has
// checked to be on that GPU.
Value FromDLPack(nanobind::handle capsule, const RuntimeHandle* runtime);

// Returns a capsule that shares the elements. It has DLPack 1's form if `is_versioned` is set, and
// else the older one, which cannot mark elements as read-only and so is refused for those. `gpu` is
// the number of the GPU on which the value lies, if it does.
nanobind::object ToDLPack(const Value& value, bool is_versioned, int gpu);

}  // namespace temper::python

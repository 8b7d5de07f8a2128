#pragma once

#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>

#include "runtime/base/thread_pool.h"

namespace temper {

using PrimitiveMemory = std::unordered_map<int, dnnl::memory>;

// Runs one primitive on `pool`. Call it inside a VendorScope. Throws dnnl::error.
//
// Returns whether the primitive may have met a NaN. x86's minimum and maximum instructions raise
// the "invalid operation" flag when they lose a NaN, and so does any arithmetic that makes one. The
// result is that flag, from every thread that took part.
bool ExecutePrimitive(const dnnl::primitive& primitive, const dnnl::engine& engine,
                      const PrimitiveMemory& arguments, ThreadPool& pool);

// Returns ResourceExhausted for a lack of memory, and Internal for any other error.
absl::Status FailureOf(const dnnl::error& error);

}  // namespace temper

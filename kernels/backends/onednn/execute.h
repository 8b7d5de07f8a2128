#pragma once

#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>

#include "runtime/base/thread_pool.h"

namespace temper {

using PrimitiveMemory = std::unordered_map<int, dnnl::memory>;

// Runs one primitive on `pool`, inside a VendorScope. Throws dnnl::error.
//
// Returns whether the primitive may have met a NaN. x86's minimum and maximum, which lose a NaN,
// raise the "invalid operation" flag when they do, and so does any arithmetic that makes one. The
// answer is that flag, from every thread that took part.
bool ExecutePrimitive(const dnnl::primitive& primitive, const dnnl::engine& engine,
                      const PrimitiveMemory& arguments, ThreadPool& pool);

// A lack of memory is kResourceExhausted, and any other error is kInternal.
absl::Status FailureOf(const dnnl::error& error);

}  // namespace temper

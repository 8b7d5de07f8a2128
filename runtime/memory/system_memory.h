#pragma once

#include <memory>

#include "runtime/memory/raw_memory.h"

namespace temper {

// Returns the process's heap, with every block aligned to 64 bytes. If `pooled` is false, each
// tensor is a separate allocation.
std::shared_ptr<RawMemory> SystemMemory(bool pooled = true);

}  // namespace temper

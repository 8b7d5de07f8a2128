#pragma once

#include <memory>

#include "runtime/memory/raw_memory.h"

namespace temper {

// The process's heap. Every block is aligned to 64 bytes. Unless it is `pooled`, each tensor is a
// block of its own.
std::shared_ptr<RawMemory> SystemMemory(bool pooled = true);

}  // namespace temper

#pragma once

#include <memory>

#include "runtime/device/raw_memory.h"

namespace temper {

// The process's heap. Every block is aligned to 64 bytes.
std::shared_ptr<RawMemory> SystemMemory();

}  // namespace temper

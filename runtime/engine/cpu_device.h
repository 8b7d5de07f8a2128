#pragma once

#include <memory>

#include "runtime/device/device.h"
#include "runtime/memory/system_memory.h"

namespace temper {

// The host. Its streams run work at once, on the calling thread.
std::shared_ptr<Device> CpuDevice(std::shared_ptr<RawMemory> memory = SystemMemory());

}  // namespace temper

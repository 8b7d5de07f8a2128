#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/gpu/gpu_driver.h"

namespace temper {

// A range of memory that a kernel or a copy reads or writes.
struct GpuAccess {
  const void* data;  // Null for an absent operand.
  size_t bytes;
  bool writes = false;
  GpuDriver::Memory memory = GpuDriver::Memory::kDevice;
};

// A kernel or a copy, in a queue of the simulated GPU.
struct GpuWork {
  const char* name;
  std::vector<GpuAccess> accesses;
  // Does the work. The argument holds the host address of each access.
  std::function<void(std::span<std::byte* const>)> run;
};

// Prints a finding about a broken rule of CUDA's, and ends the process. The details give `cause`,
// then the kernel call that this thread is in, if any, and then `explanation`.
[[noreturn]] void FailOnGpu(std::string signature, std::string_view cause,
                            std::string_view explanation);

}  // namespace temper

#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "runtime/gpu/gpu_driver.h"

namespace temper {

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
  // It is given the host's address of each access.
  std::function<void(std::span<std::byte* const>)> run;
};

// Prints a finding about a broken rule of CUDA's, and ends the process.
[[noreturn]] void FailOnGpu(std::string signature, std::string details);

}  // namespace temper

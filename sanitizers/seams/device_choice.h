#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "runtime/gpu/gpu_driver.h"

namespace temper {

// The devices that `--device` and a case's `device` key can name.
enum class Device : uint8_t { kCpu, kCuda, kSimGpu };
inline constexpr std::array<std::string_view, 3> kDeviceNames = {"cpu", "cuda", "simgpu"};

// Returns the driver for RuntimeOptions::gpu, which is null for the CPU. A simulated GPU keeps its
// bytes in `memory`, or in the system's memory by default. `number` selects a real GPU.
absl::StatusOr<std::shared_ptr<GpuDriver>> OpenDevice(Device device,
                                                      std::shared_ptr<RawMemory> memory = nullptr,
                                                      int number = 0);

}  // namespace temper

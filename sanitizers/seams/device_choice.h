#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "runtime/gpu/gpu_driver.h"

namespace temper {

// What `--device` and a case's `device` name.
enum class Device : uint8_t { kCpu, kCuda, kSimGpu };
inline constexpr std::array<std::string_view, 3> kDeviceNames = {"cpu", "cuda", "simgpu"};

// For RuntimeOptions::gpu, and so null for the CPU. A simulated GPU keeps its bytes in `memory`, by
// default the system's.
absl::StatusOr<std::shared_ptr<GpuDriver>> OpenDevice(Device device,
                                                      std::shared_ptr<RawMemory> memory = nullptr);

}  // namespace temper

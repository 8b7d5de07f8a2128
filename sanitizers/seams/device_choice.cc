#include "sanitizers/seams/device_choice.h"

#include "magic_enum/magic_enum.hpp"

#include "kernels/cuda/cuda.h"
#include "sanitizers/seams/simgpu/sim_gpu.h"

namespace temper {

// The table is kept by hand because EnumNames would spell the last name "sim_gpu".
static_assert(kDeviceNames.size() == magic_enum::enum_count<Device>());

absl::StatusOr<std::shared_ptr<GpuDriver>> OpenDevice(Device device,
                                                      std::shared_ptr<RawMemory> memory,
                                                      int number) {
  if (device == Device::kCpu) return nullptr;
  if (device == Device::kCuda) return OpenCuda(number);
  if (memory == nullptr) memory = SystemMemory();
  return std::make_shared<SimGpu>(SimGpuOptions{memory, memory});
}

}  // namespace temper

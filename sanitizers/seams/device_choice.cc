#include "sanitizers/seams/device_choice.h"

#include "kernels/cuda/cuda.h"
#include "sanitizers/seams/simgpu/sim_gpu.h"

namespace temper {

absl::StatusOr<std::shared_ptr<GpuDriver>> OpenDevice(Device device,
                                                      std::shared_ptr<RawMemory> memory) {
  if (device == Device::kCpu) return nullptr;
  if (device == Device::kCuda) return OpenCuda();
  if (memory == nullptr) memory = SystemMemory();
  return std::make_shared<SimGpu>(SimGpuOptions{memory, memory});
}

}  // namespace temper

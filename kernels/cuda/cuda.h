#pragma once

#include <memory>
#include <string_view>

#include "runtime/gpu/gpu_driver.h"

namespace temper {

namespace reasons {
// The build has no CUDA back end, or the machine has no NVIDIA driver or no visible GPU.
inline constexpr std::string_view kNoGpu = "no_gpu";
}  // namespace reasons

// The first GPU that CUDA_VISIBLE_DEVICES leaves, for RuntimeOptions::gpu. The first call loads
// CUDA. The error is Unavailable, with the reason, if the toolkit, the driver or a device is
// missing.
absl::StatusOr<std::shared_ptr<GpuDriver>> OpenCuda();

}  // namespace temper

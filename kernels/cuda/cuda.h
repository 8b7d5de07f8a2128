#pragma once

#include <memory>

#include "runtime/gpu/gpu_driver.h"

namespace temper {

// The first GPU that CUDA_VISIBLE_DEVICES leaves, for RuntimeOptions::gpu. The first call loads
// CUDA. The error is Unavailable, with the reason, if the toolkit, the driver or a device is
// missing.
absl::StatusOr<std::shared_ptr<GpuDriver>> OpenCuda();

}  // namespace temper

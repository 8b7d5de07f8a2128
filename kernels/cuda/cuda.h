#pragma once

#include <memory>
#include <string_view>

#include "runtime/base/status.h"

// Runs models on an NVIDIA GPU.
//
//   ABSL_ASSIGN_OR_RETURN(auto gpu, OpenCuda());
//   ABSL_ASSIGN_OR_RETURN(auto runtime, Runtime::Create(BuiltinRegistry(), {.gpu = gpu}));
namespace temper {

class GpuDriver;  // runtime/gpu/gpu_driver.h

namespace reasons {
// The build has no CUDA back end, or the machine has no NVIDIA driver or no visible GPU.
inline constexpr std::string_view kNoGpu = "no_gpu";
}  // namespace reasons

// Returns a GPU for RuntimeOptions::gpu. `device` counts those that CUDA_VISIBLE_DEVICES leaves
// visible, and one beyond them is InvalidArgument. The first call loads CUDA's libraries. Fails
// with Unavailable, and says why, if Temper was built without CUDA, or if the libraries or the
// driver are missing, or there is no GPU. Any thread may call this.
absl::StatusOr<std::shared_ptr<GpuDriver>> OpenCuda(int device = 0);
// Waits for all work that the process has queued on that GPU, including that of other libraries.
// For any other driver it does nothing.
absl::Status WaitForCudaDevice(GpuDriver& driver);

}  // namespace temper

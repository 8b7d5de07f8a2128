#include "kernels/cuda/cuda.h"
#include "runtime/base/status.h"

namespace temper {

absl::StatusOr<std::shared_ptr<GpuDriver>> OpenCuda(int /*device*/) {
  return WithReason(
      absl::UnavailableError(
          "CUDA is not available: this build has no CUDA back end; install the CUDA 13 toolkit and "
          "cuDNN 9, and build again"),
      reasons::kNoGpu);
}

absl::Status WaitForCudaDevice(GpuDriver& /*driver*/) { return absl::OkStatus(); }

}  // namespace temper

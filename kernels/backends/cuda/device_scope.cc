#include "kernels/backends/cuda/device_scope.h"

#include "kernels/common/vendor_scope.h"

namespace temper {

absl::Status Check(const DeviceApi& api, cudaError_t error, const char* function) {
  if (error == cudaSuccess) return absl::OkStatus();
  if (error == cudaErrorCudartUnloading)
    return WithReason(
        absl::FailedPreconditionError("CUDA has been unloaded, since the process is exiting"),
        reasons::kClosed);
  return {error == cudaErrorMemoryAllocation ? absl::StatusCode::kResourceExhausted
                                             : absl::StatusCode::kInternal,
          absl::StrCat(function, " gave '", api.cudaGetErrorString(error), "'")};
}

DeviceScope::DeviceScope(const DeviceApi& api) : api_(api) {
  const VendorScope scope;
  error_ = api_.cudaGetDevice(&previous_);
  // A new thread reports device 0 too, but has its context only once the device is set.
  if (error_ == cudaSuccess) error_ = api_.cudaSetDevice(api_.device);
}

DeviceScope::~DeviceScope() {
  const VendorScope scope;
  if (error_ == cudaSuccess && previous_ != api_.device) api_.cudaSetDevice(previous_);
}

}  // namespace temper

#pragma once

#include <cuda_runtime_api.h>

#include "kernels/backends/cuda/shared_library.h"

namespace temper {

#define TEMPER_DEVICE_FUNCTIONS(X) \
  X(cudaGetErrorString)            \
  X(cudaGetDevice)                 \
  X(cudaSetDevice)

struct DeviceApi {
  int device = 0;                                 // The number of the runtime's GPU.
  TEMPER_DEVICE_FUNCTIONS(TEMPER_FUNCTION_ENTRY)  // NOLINT(readability-identifier-naming)
};

// Converts a CUDA error to a status. A failed allocation is ResourceExhausted, a call during exit
// is FailedPrecondition, and any other error is Internal.
absl::Status Check(const DeviceApi& api, cudaError_t error, const char* function);

// Makes the runtime's GPU the calling thread's device, and restores the previous device at the end.
//
// CUDA keeps a current device for each thread. A new worker has no context yet, and a caller's
// thread may have chosen another GPU for work of its own. So every call that uses the GPU stands in
// one of these scopes.
class DeviceScope {
 public:
  explicit DeviceScope(const DeviceApi& api);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

  // If this is an error, the thread's device is unknown.
  absl::Status status() const { return Check(api_, error_, "selecting the GPU"); }

 private:
  const DeviceApi& api_;
  int previous_ = 0;
  cudaError_t error_ = cudaSuccess;
};

}  // namespace temper

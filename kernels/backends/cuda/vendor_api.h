#pragma once

#include <cublas_v2.h>
#include <cudnn.h>

#include <string_view>

#include "kernels/backends/cuda/device_scope.h"
#include "kernels/backends/cuda/shared_library.h"

// Every function of cuDNN and cuBLAS that Temper calls. All calls go through this table, so the
// simulator can replace those that need a GPU.
namespace temper {

#define TEMPER_CUDNN_FUNCTIONS(X) \
  X(cudnnGetErrorString)          \
  X(cudnnGetLastErrorString)      \
  X(cudnnCreate)                  \
  X(cudnnSetStream)               \
  X(cudnnDestroy)                 \
  X(cudnnBackendCreateDescriptor) \
  X(cudnnBackendSetAttribute)     \
  X(cudnnBackendFinalize)         \
  X(cudnnBackendGetAttribute)     \
  X(cudnnBackendExecute)          \
  X(cudnnBackendDestroyDescriptor)

#define TEMPER_CUBLAS_FUNCTIONS(X) \
  X(cublasGetStatusName)           \
  X(cublasGetStatusString)         \
  X(cublasCreate_v2)               \
  X(cublasSetStream_v2)            \
  X(cublasSetMathMode)             \
  X(cublasDestroy_v2)              \
  X(cublasGemmStridedBatchedEx_64)

struct VendorApi {
  DeviceApi device;
  TEMPER_CUDNN_FUNCTIONS(TEMPER_FUNCTION_ENTRY)   // NOLINT(readability-identifier-naming)
  TEMPER_CUBLAS_FUNCTIONS(TEMPER_FUNCTION_ENTRY)  // NOLINT(readability-identifier-naming)
};

// Each loads its library and fills its part of the table, or returns Unavailable.
absl::Status LoadCudnn(VendorApi& table);
absl::Status LoadCublas(VendorApi& table);

// Returns Unavailable, with `symptom` and advice on what to check.
absl::Status BrokenInstallation(std::string_view symptom);

// These convert a library's status. Only a refusal of the shape, the type or the layout is
// Unimplemented, so that a kernel declines for no other reason. A wrong driver or a missing part of
// the library is a BrokenInstallation, and a failed allocation is ResourceExhausted. Call them at
// once, on the thread that got `status`.
absl::Status Check(const VendorApi& api, cudnnStatus_t status, const char* function);
absl::Status Check(const VendorApi& api, cublasStatus_t status, const char* function);

// Calls a function of the table in a VendorScope, and gives an absl::Status.
#define TEMPER_VENDOR_CALL(api, function, ...) \
  Check(api, (VendorScope(), (api).function(__VA_ARGS__)), #function)

}  // namespace temper

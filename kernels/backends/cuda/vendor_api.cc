#include "kernels/backends/cuda/vendor_api.h"

#include <array>

#include "kernels/common/vendor_scope.h"

namespace temper {
namespace {

// cuDNN enters the dynamic loader at the first call of each function. dlclose holds the loader's
// lock while our destructors wait for the workers, so a library that holds this code must stay
// until exit.
void StayLoaded() {
  Dl_info self = {};
  dladdr(reinterpret_cast<void*>(&StayLoaded), &self);
  dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
}

}  // namespace

absl::Status LoadCudnn(VendorApi& table) {
  const VendorScope scope;
  StayLoaded();
  // cuDNN loads and unloads NVRTC, which leaks 71 KiB each time unless it stays loaded. cuDNN also
  // works without it.
  const SharedLibrary nvrtc(absl::StrCat("libnvrtc.so.", CUDART_VERSION / 1000));
  SharedLibrary library(absl::StrCat("libcudnn.so.", CUDNN_MAJOR));
  TEMPER_CUDNN_FUNCTIONS(TEMPER_FIND_FUNCTION)
  return library.status();
}

absl::Status LoadCublas(VendorApi& table) {
  const VendorScope scope;
  SharedLibrary library(absl::StrCat("libcublas.so.", CUBLAS_VER_MAJOR));
  TEMPER_CUBLAS_FUNCTIONS(TEMPER_FIND_FUNCTION)
  return library.status();
}

absl::Status BrokenInstallation(std::string_view symptom) {
  return absl::UnavailableError(
      absl::StrCat(symptom, "; check that all libraries of one cuDNN ", CUDNN_MAJOR,
                   " and cuBLAS for CUDA ", CUDART_VERSION / 1000,
                   " are on the loader's path, and that they support this driver and GPU"));
}

absl::Status Check(const VendorApi& api, cudnnStatus_t status, const char* function) {
  if (status == CUDNN_STATUS_SUCCESS) return absl::OkStatus();
  // cuDNN has its own copy of the CUDA runtime, whose last error only this call reports.
  std::array<char, 1024> reason{};
  (VendorScope(), api.cudnnGetLastErrorString(reason.data(), reason.size() - 1));
  std::string message = absl::StrCat(function, " gave ", api.cudnnGetErrorString(status));
  if (reason[0] != 0) absl::StrAppend(&message, " (", reason.data(), ")");
  switch (status) {
    case CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH:
    case CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED:
    case CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER:
    case CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDART:
    case CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH:
    case CUDNN_STATUS_NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING:
    case CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE:
      return BrokenInstallation(message);
    case CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED:
    case CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED:
      return absl::ResourceExhaustedError(message);
    default:
      return CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED
                 ? Unsupported(message)
                 : absl::InternalError(message);
  }
}

absl::Status Check(const VendorApi& api, cublasStatus_t status, const char* function) {
  if (status == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  const std::string message = absl::StrCat(function, " gave ", api.cublasGetStatusName(status),
                                           " (", api.cublasGetStatusString(status), ")");
  switch (status) {
    case CUBLAS_STATUS_NOT_SUPPORTED:
      return Unsupported(message);
    case CUBLAS_STATUS_NOT_INITIALIZED:
    case CUBLAS_STATUS_ARCH_MISMATCH:
      return BrokenInstallation(message);
    case CUBLAS_STATUS_ALLOC_FAILED:
      return absl::ResourceExhaustedError(message);
    default:
      return absl::InternalError(message);
  }
}

}  // namespace temper

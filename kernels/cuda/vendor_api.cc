#include "kernels/cuda/vendor_api.h"

#include "kernels/common/vendor_scope.h"

namespace temper {
namespace {

absl::Status Failed(bool unsupported, const char* function, const char* name) {
  return {unsupported ? absl::StatusCode::kUnimplemented : absl::StatusCode::kInternal,
          absl::StrCat(function, " gave ", name)};
}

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

absl::Status Check(const VendorApi& api, cudnnStatus_t status, const char* function) {
  if (status == CUDNN_STATUS_SUCCESS) return absl::OkStatus();
  return Failed(CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED, function,
                api.cudnnGetErrorString(status));
}

absl::Status Check(const VendorApi& api, cublasStatus_t status, const char* function) {
  if (status == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  return Failed(status == CUBLAS_STATUS_NOT_SUPPORTED, function, api.cublasGetStatusName(status));
}

}  // namespace temper

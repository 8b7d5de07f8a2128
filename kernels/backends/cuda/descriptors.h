#pragma once

#include <memory>
#include <vector>

#include "kernels/backends/cuda/libraries.h"
#include "kernels/common/window.h"

// cuDNN's descriptors. They are cheap, and cuDNN does not say that threads may share one, so each
// launch makes its own. A kernel thus holds nothing of the vendor's that it would release at exit.
namespace temper {

template <typename Handle>
class Descriptor {
 public:
  using Destroy = cudnnStatus_t (*)(Handle);

  static absl::StatusOr<Descriptor> Make(const VendorApi& api, cudnnStatus_t (*create)(Handle*),
                                         Destroy destroy) {
    Handle handle = nullptr;
    ABSL_RETURN_IF_ERROR(Check(api, (VendorScope(), create(&handle)), "making a descriptor"));
    return Descriptor(handle, destroy);
  }

  Handle get() const { return handle_.get(); }

 private:
  struct Deleter {
    void operator()(Handle handle) const {
      const VendorScope scope;
      destroy(handle);
    }
    Destroy destroy;
  };

  Descriptor(Handle handle, Destroy destroy) : handle_(handle, {destroy}) {}

  std::unique_ptr<std::remove_pointer_t<Handle>, Deleter> handle_;
};

// TEMPER_NEW_DESCRIPTOR(api, Tensor) gives a StatusOr.
#define TEMPER_NEW_DESCRIPTOR(api, Kind)                                                \
  Descriptor<cudnn##Kind##Descriptor_t>::Make(api, (api).cudnnCreate##Kind##Descriptor, \
                                              (api).cudnnDestroy##Kind##Descriptor)

using TensorDescriptor = Descriptor<cudnnTensorDescriptor_t>;

// For fp32, fp16 and bf16.
cudnnDataType_t CudnnType(DType dtype);
// Each of `values` fits.
std::vector<int> Ints(DimSpan values);

// Declines a shape of 2^31 elements or more.
absl::Status RequireCudnnSize(DimSpan dims);
// Also a batch above 65,535, which pooling refuses only when launched.
absl::Status RequireCudnnBatch(DimSpan dims);
// Dense, with four or five dimensions.
absl::StatusOr<TensorDescriptor> DescribeTensor(const VendorApi& api, DType dtype, DimSpan dims);

// cuDNN has two or three spatial axes, so one becomes two.
absl::StatusOr<Window> CudnnWindow(Window window);
// Whether `pad_begin` at both ends, which is all that cuDNN has, gives the same windows.
bool IsSymmetric(const WindowAxis& axis);

}  // namespace temper

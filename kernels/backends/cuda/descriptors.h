#pragma once

#include <memory>
#include <vector>

#include "kernels/backends/cuda/libraries.h"
#include "kernels/common/window.h"

// cuDNN's descriptors. They are cheap, and cuDNN does not say that threads may share one, so each
// launch makes its own. A kernel thus holds no cuDNN object that it would have to release at exit.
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

// For example, TEMPER_NEW_DESCRIPTOR(api, Tensor) gives a StatusOr<TensorDescriptor>.
#define TEMPER_NEW_DESCRIPTOR(api, Kind)                                                \
  Descriptor<cudnn##Kind##Descriptor_t>::Make(api, (api).cudnnCreate##Kind##Descriptor, \
                                              (api).cudnnDestroy##Kind##Descriptor)

using TensorDescriptor = Descriptor<cudnnTensorDescriptor_t>;

// `dtype` must be fp32, fp16 or bf16.
cudnnDataType_t CudnnType(DType dtype);
// Each of `values` must fit into an int.
std::vector<int> Ints(DimSpan values);

// Declines a shape of 2^31 elements or more.
absl::Status RequireCudnnSize(DimSpan dims);
// As RequireCudnnSize, and also declines a batch above 65,535, which cuDNN's pooling refuses only
// when it is launched.
absl::Status RequireCudnnBatch(DimSpan dims);
// Describes a dense tensor of four or five dimensions.
absl::StatusOr<TensorDescriptor> DescribeTensor(const VendorApi& api, DType dtype, DimSpan dims);

// Returns `window` with two or three spatial axes, as cuDNN needs, by adding an axis to a window
// that has one. Declines any other rank.
absl::StatusOr<Window> CudnnWindow(Window window);
// Whether padding both ends by `pad_begin`, which is all that cuDNN can do, gives the same windows.
bool IsSymmetric(const WindowAxis& axis);

}  // namespace temper

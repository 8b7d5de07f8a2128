#pragma once

#include <memory>
#include <span>
#include <vector>

#include "kernels/backends/cuda/vendor_api.h"
#include "runtime/base/process.h"

namespace temper {

// One object of cuDNN's graph API. It keeps the descriptors that it has been given alive, since
// cuDNN does not say that it copies them. Copies share the object.
//
// After a call has failed, here or in a descriptor that this one was given, the later calls do
// nothing. So a caller asks for `status` once, at the end.
class Descriptor {
 public:
  // `api` must outlive every call of a method, but not the destructor.
  Descriptor(const VendorApi& api, cudnnBackendDescriptorType_t type);

  const absl::Status& status() const { return status_; }
  cudnnBackendDescriptor_t get() const { return object_->handle; }

  template <typename T>
  Descriptor& Set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                  const T& value) {
    return SetArray(name, type, 1, static_cast<const void*>(&value));
  }
  Descriptor& Set(cudnnBackendAttributeName_t name, std::span<const int64_t> values) {
    return SetArray(name, CUDNN_TYPE_INT64, std::ssize(values), values.data());
  }
  Descriptor& Set(cudnnBackendAttributeName_t name, const std::vector<Descriptor>& parts);
  Descriptor& SetArray(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                       int64_t count, const void* values);
  Descriptor& Finalize();

  // Returns the elements of an attribute, of which there are at most `most`.
  template <typename T>
  std::vector<T> Get(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                     int64_t most) {
    std::vector<T> values(most);
    values.resize(Read(name, type, most, values.data()));
    return values;
  }
  int64_t GetInteger(cudnnBackendAttributeName_t name);
  // Returns the descriptors of `type` that an attribute has. Each keeps this one alive.
  std::vector<Descriptor> GetParts(cudnnBackendAttributeName_t name,
                                   cudnnBackendDescriptorType_t type, int64_t most);
  // Returns how many descriptors an attribute has.
  int64_t CountParts(cudnnBackendAttributeName_t name);

 private:
  struct Object {
    explicit Object(decltype(VendorApi::cudnnBackendDestroyDescriptor) function)
        : destroy(function) {}
    Object(const Object&) = delete;
    Object& operator=(const Object&) = delete;
    ~Object();

    decltype(VendorApi::cudnnBackendDestroyDescriptor) destroy;
    ForkCheck fork;
    cudnnBackendDescriptor_t handle = nullptr;
    std::vector<std::shared_ptr<const Object>> kept;
  };

  // Returns the number of elements, or 0 after a failure.
  int64_t Read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t most,
               void* values);

  const VendorApi* api_;
  std::shared_ptr<Object> object_;
  absl::Status status_;
};

}  // namespace temper

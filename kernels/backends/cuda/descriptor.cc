#include "kernels/backends/cuda/descriptor.h"

#include <algorithm>

#include "kernels/common/vendor_scope.h"

namespace temper {

// A session in a static may outlive the parts of cuDNN that were loaded after it was made.
Descriptor::Object::~Object() {
  if (handle == nullptr) return;
  if (fork.inherited() || IsProcessExiting()) {
    KeepUntilProcessEnds(handle);
    return;
  }
  const VendorScope scope;
  destroy(handle);
}

Descriptor::Descriptor(const VendorApi& api, cudnnBackendDescriptorType_t type)
    : api_(&api),
      object_(std::make_shared<Object>(api.cudnnBackendDestroyDescriptor)),
      status_(TEMPER_VENDOR_CALL(api, cudnnBackendCreateDescriptor, type, &object_->handle)) {}

Descriptor& Descriptor::SetArray(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                                 int64_t count, const void* values) {
  if (status_.ok())
    status_ = TEMPER_VENDOR_CALL(*api_, cudnnBackendSetAttribute, get(), name, type, count, values);
  return *this;
}

Descriptor& Descriptor::Set(cudnnBackendAttributeName_t name,
                            const std::vector<Descriptor>& parts) {
  std::vector<cudnnBackendDescriptor_t> handles;
  for (const Descriptor& part : parts) {
    status_.Update(part.status_);
    handles.push_back(part.get());
    object_->kept.push_back(part.object_);
  }
  return SetArray(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(handles),
                  static_cast<const void*>(handles.data()));
}

Descriptor& Descriptor::Finalize() {
  if (status_.ok()) status_ = TEMPER_VENDOR_CALL(*api_, cudnnBackendFinalize, get());
  return *this;
}

int64_t Descriptor::Read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                         int64_t most, void* values) {
  int64_t count = 0;
  if (status_.ok())
    status_ = TEMPER_VENDOR_CALL(*api_, cudnnBackendGetAttribute, get(), name, type, most, &count,
                                 values);
  if (!status_.ok()) return 0;
  return values != nullptr ? std::min(count, most) : count;
}

int64_t Descriptor::GetInteger(cudnnBackendAttributeName_t name) {
  int64_t value = 0;
  Read(name, CUDNN_TYPE_INT64, 1, &value);
  return value;
}

int64_t Descriptor::CountParts(cudnnBackendAttributeName_t name) {
  return Read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr);
}

std::vector<Descriptor> Descriptor::GetParts(cudnnBackendAttributeName_t name,
                                             cudnnBackendDescriptorType_t type, int64_t most) {
  std::vector<Descriptor> parts;
  std::vector<cudnnBackendDescriptor_t> handles;
  while (std::ssize(parts) < most) {
    const Descriptor& part = parts.emplace_back(*api_, type);
    status_.Update(part.status_);
    handles.push_back(part.get());
    part.object_->kept.push_back(object_);
  }
  const int64_t count =
      most > 0 ? Read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, static_cast<void*>(handles.data()))
               : 0;
  parts.erase(parts.begin() + count, parts.end());
  return parts;
}

}  // namespace temper

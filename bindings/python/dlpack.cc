#include "bindings/python/dlpack.h"

#include <dlpack/dlpack.h>

#include <algorithm>
#include <array>
#include <memory>
#include <type_traits>

#include "bindings/common/borrowed_tensor.h"
#include "bindings/python/errors.h"
#include "bindings/python/gil.h"

#include "kernels/cuda/cuda.h"
#include "runtime/base/limits.h"
#include "runtime/gpu/gpu.h"
#include "runtime/tensor/layout.h"

namespace temper::python {
namespace {

struct DLPackType {
  DType dtype;
  DLDataTypeCode code;
};

// DLPack packs elements of fewer than eight bits, and Temper does not, so those are missing.
constexpr auto kDLPackTypes = std::to_array<DLPackType>({
    {DType::kFloat16, kDLFloat},
    {DType::kFloat32, kDLFloat},
    {DType::kFloat64, kDLFloat},
    {DType::kBFloat16, kDLBfloat},
    {DType::kInt8, kDLInt},
    {DType::kInt16, kDLInt},
    {DType::kInt32, kDLInt},
    {DType::kInt64, kDLInt},
    {DType::kUint8, kDLUInt},
    {DType::kUint16, kDLUInt},
    {DType::kUint32, kDLUInt},
    {DType::kUint64, kDLUInt},
    {DType::kBool, kDLBool},
    {DType::kFloat8E4M3FN, kDLFloat8_e4m3fn},
    {DType::kFloat8E4M3FNUZ, kDLFloat8_e4m3fnuz},
    {DType::kFloat8E5M2, kDLFloat8_e5m2},
    {DType::kFloat8E5M2FNUZ, kDLFloat8_e5m2fnuz},
    {DType::kFloat8E8M0, kDLFloat8_e8m0fnu},
});

template <typename Managed>
constexpr bool kIsVersioned = std::is_same_v<Managed, DLManagedTensorVersioned>;
// A consumer renames a capsule, and so takes over the duty to call its deleter.
template <typename Managed>
constexpr const char* kCapsuleName = kIsVersioned<Managed> ? "dltensor_versioned" : "dltensor";
template <typename Managed>
constexpr const char* kUsedCapsuleName =
    kIsVersioned<Managed> ? "used_dltensor_versioned" : "used_dltensor";

// Returns null unless `capsule` is an unused one of that form.
template <typename Managed>
Managed* ContentsOf(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, kCapsuleName<Managed>) == 0) return nullptr;
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule, kCapsuleName<Managed>));
}

absl::StatusOr<TensorType> TypeOf(const DLTensor& tensor, const Runtime* runtime) {
  const DLDeviceType device = tensor.device.device_type;
  if (device != kDLCPU && device != kDLCUDAHost &&
      (device != kDLCUDA || runtime == nullptr || runtime->gpu() == nullptr))
    return Unsupported("the tensor lies on DLPack's device type ", device, "; copy it to the CPU");
  const DLDataType element = tensor.dtype;
  const auto* const known = std::ranges::find_if(kDLPackTypes, [&](const DLPackType& type) {
    return type.code == element.code && 8 * SizeOf(type.dtype) == element.bits;
  });
  if (known == kDLPackTypes.end() || element.lanes != 1) {
    return Unsupported("Temper has no element type for DLPack's code ", element.code, " with ",
                       element.bits, " bits and ", element.lanes, " lanes");
  }
  if (tensor.ndim < 0 || tensor.ndim > kMaxRank)
    return Invalid("the rank is ", tensor.ndim, "; expected at most ", kMaxRank);
  return TensorType::Make(known->dtype, Dims(tensor.shape, tensor.shape + tensor.ndim));
}

absl::StatusOr<Tensor> BorrowOnGpu(const Runtime& runtime, const TensorType& type,
                                   const std::byte* data, DimSpan byte_strides,
                                   const std::shared_ptr<void>& loan) {
  if (type.empty()) return Tensor::Allocate(type);
  if (!IsDense(type, byte_strides))
    return Unsupported("a tensor on a GPU must be dense and row-major; make it contiguous");
  ABSL_ASSIGN_OR_RETURN(
      Tensor tensor,
      runtime.BorrowGpuMemory(type, {{loan, const_cast<std::byte*>(data)}, type.bytes()}));
  ABSL_RETURN_IF_ERROR(WithoutGil([&] { return WaitForAllUsers(tensor); }));
  return tensor;
}

template <typename Managed>
Value Consume(nb::handle capsule, Managed& managed, bool is_read_only, const Runtime* runtime) {
  const DLTensor& tensor = managed.dl_tensor;
  const TensorType type = ValueOrRaise(TypeOf(tensor, runtime));
  Dims byte_strides;
  // The strides of an axis with one element, or of an empty tensor, may be anything.
  for (int axis = 0; tensor.strides != nullptr && axis < type.rank(); ++axis) {
    const int64_t stride = type.empty() || type.dim(axis) == 1 ? 0 : tensor.strides[axis];
    byte_strides.push_back(stride * static_cast<int64_t>(SizeOf(type.dtype())));
  }
  const auto* const data = static_cast<const std::byte*>(tensor.data);
  const auto give_back = [](void* lender) {
    auto* const lent = static_cast<Managed*>(lender);
    if (lent->deleter != nullptr) lent->deleter(lent);
  };
  PyCapsule_SetName(capsule.ptr(), kUsedCapsuleName<Managed>);
  const std::byte* const first = data != nullptr ? data + tensor.byte_offset : data;
  const std::shared_ptr<void> loan = BeginLoan(give_back, &managed);
  return Value(ValueOrRaise(tensor.device.device_type == kDLCUDA
                                ? BorrowOnGpu(*runtime, type, first, byte_strides, loan)
                                : BorrowOrCopy(type, first, byte_strides, loan)),
               is_read_only);
}

// What a capsule of ours points to. Its deleter needs no GIL.
template <typename Managed>
struct Exported {
  ~Exported() {
    // The consumer's work may still be queued, and the pool would hand the memory out again.
    if (tensor.on_gpu()) WaitForAllUsers(tensor).IgnoreError();
  }

  Managed managed;
  Tensor tensor;
  Dims strides;
};

template <typename Managed>
nb::object Produce(const Value& value, DLDataTypeCode code, int gpu) {
  const Tensor& tensor = value.tensor;
  const auto bits = static_cast<uint8_t>(8 * SizeOf(tensor.dtype()));
  // A tensor's copies share both its elements and its shape.
  const DLTensor described = {
      .data = tensor.buffer().data.get(),
      .device = tensor.on_gpu() ? DLDevice{kDLCUDA, gpu} : DLDevice{kDLCPU, 0},
      .ndim = tensor.type().rank(),
      .dtype = {static_cast<uint8_t>(code), bits, 1},
      .shape = const_cast<int64_t*>(tensor.dims().data())};
  auto exported = std::make_unique<Exported<Managed>>(Managed{.dl_tensor = described}, tensor,
                                                      RowMajorStrides(tensor.dims()));
  Managed& managed = exported->managed;
  managed.dl_tensor.strides = exported->strides.data();
  managed.deleter = [](Managed* self) {
    delete static_cast<Exported<Managed>*>(self->manager_ctx);
    GiveBackEndedLoansIfPossible();
  };
  if constexpr (kIsVersioned<Managed>) {
    managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    managed.flags = value.is_read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  }
  nb::object capsule = Checked(PyCapsule_New(&managed, kCapsuleName<Managed>, [](PyObject* self) {
    if (Managed* const unused = ContentsOf<Managed>(self)) unused->deleter(unused);
  }));
  managed.manager_ctx = exported.release();
  return capsule;
}

}  // namespace

absl::Status WaitForAllUsers(const Tensor& on_gpu) {
  // This also keeps a forked child from calling the driver.
  ABSL_RETURN_IF_ERROR(on_gpu.WaitForGpu());
  return WaitForCudaDevice(Gpu::Of(on_gpu.buffer())->driver());
}

Value FromDLPack(nb::handle capsule, const RuntimeHandle* runtime) {
  const GiveBackOnReturn give_back;
  const Runtime* const borrower = runtime != nullptr ? runtime->get().get() : nullptr;
  if (auto* const older = ContentsOf<DLManagedTensor>(capsule.ptr()))
    return Consume(capsule, *older, /*is_read_only=*/false, borrower);
  auto* const managed = ContentsOf<DLManagedTensorVersioned>(capsule.ptr());
  if (managed == nullptr) throw nb::type_error("__dlpack__ returned no unused DLPack capsule");
  if (managed->version.major != DLPACK_MAJOR_VERSION) {
    RaiseIfError(Unsupported("the tensor has version ", managed->version.major,
                             " of DLPack; expected ", DLPACK_MAJOR_VERSION));
  }
  return Consume(capsule, *managed, (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0,
                 borrower);
}

nb::object ToDLPack(const Value& value, bool is_versioned, int gpu) {
  const TensorType& type = value.tensor.type();
  const auto* const known = std::ranges::find(kDLPackTypes, type.dtype(), &DLPackType::dtype);
  if (known == kDLPackTypes.end() || !type.is_numeric())
    throw nb::buffer_error(absl::StrCat(type.ToString(), " cannot pass through DLPack").c_str());
  if (value.tensor.on_gpu())
    RaiseIfError(WithoutGil([&] { return WaitForAllUsers(value.tensor); }));
  if (is_versioned) return Produce<DLManagedTensorVersioned>(value, known->code, gpu);
  if (value.is_read_only)
    throw nb::buffer_error("the tensor is read-only, which only DLPack 1.0 and later can state");
  return Produce<DLManagedTensor>(value, known->code, gpu);
}

}  // namespace temper::python

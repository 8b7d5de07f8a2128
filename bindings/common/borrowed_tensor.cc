#include "bindings/common/borrowed_tensor.h"

#include <cstdint>
#include <cstring>
#include <span>

#include "runtime/tensor/compact.h"
#include "runtime/tensor/strided.h"

namespace temper {
namespace {

// `bits` is an address or a stride.
bool IsAligned(uint64_t bits, DType dtype) { return bits % SizeOf(dtype) == 0; }

absl::StatusOr<Tensor> DenseCopy(const TensorType& type, const std::byte* data,
                                 DimSpan byte_strides) {
  ABSL_ASSIGN_OR_RETURN(Tensor copy, Tensor::Allocate(type));
  std::byte* const destination = copy.mutable_bytes().data();
  const size_t size = SizeOf(type.dtype());
  bool is_aligned = IsAligned(reinterpret_cast<uintptr_t>(data), type.dtype());
  Dims strides;
  for (const int64_t stride : byte_strides) {
    is_aligned = is_aligned && IsAligned(stride, type.dtype());
    strides.push_back(stride / static_cast<int64_t>(size));
  }
  if (is_aligned) {
    CopyStrided(type.dims(), strides, size, data, destination);
    return copy;
  }
  StridedCursor cursor(type.dims(), byte_strides);
  for (int64_t index = 0; index < type.elements(); ++index, cursor.Next())
    std::memcpy(destination + index * size, data + cursor.offset(), size);
  return copy;
}

// Whether Tensor::FromBytes might change these bytes.
bool NeedsNormalizing(DType dtype, std::span<const std::byte> bytes) {
  if (dtype != DType::kBool) return IsPackedInFiles(dtype);
  std::byte all{};
  for (const std::byte byte : bytes) all |= byte;
  return all > std::byte{1};
}

}  // namespace

bool IsDense(const TensorType& type, DimSpan byte_strides) {
  auto expected = static_cast<int64_t>(SizeOf(type.dtype()));
  for (int axis = static_cast<int>(byte_strides.size()) - 1; axis >= 0; --axis) {
    if (type.dim(axis) != 1 && byte_strides[axis] != expected) return false;
    expected *= type.dim(axis);
  }
  return true;
}

absl::StatusOr<Tensor> BorrowOrCopy(const TensorType& type, const void* data, DimSpan byte_strides,
                                    const std::shared_ptr<void>& owner) {
  if (!type.is_numeric()) return Invalid("expected a type of numbers, got ", type.ToString());
  if (type.empty()) return Tensor::Allocate(type);
  if (data == nullptr) return Invalid("the data of ", type.ToString(), " is null");
  const std::span bytes(static_cast<const std::byte*>(data), type.bytes());
  if (!IsDense(type, byte_strides)) {
    ABSL_ASSIGN_OR_RETURN(Tensor copy, DenseCopy(type, bytes.data(), byte_strides));
    if (!NeedsNormalizing(type.dtype(), copy.bytes())) return copy;
    return Tensor::FromBytes(type, copy.bytes());
  }
  if (!IsAligned(reinterpret_cast<uintptr_t>(data), type.dtype()) ||
      NeedsNormalizing(type.dtype(), bytes))
    return Tensor::FromBytes(type, bytes);
  // Nothing writes to an input, so the elements may be read-only.
  return Tensor(type, Buffer{{owner, const_cast<std::byte*>(bytes.data())}, bytes.size()});
}

}  // namespace temper

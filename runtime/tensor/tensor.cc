#include "runtime/tensor/tensor.h"

#include <cstdint>
#include <cstring>

#include "runtime/memory/gpu_block.h"
#include "runtime/tensor/compact.h"
#include "runtime/tensor/sequence.h"
#include "runtime/tensor/strings.h"

namespace temper {
namespace {

absl::StatusOr<Tensor> AllocateNonNumeric(const TensorType& type, Allocator* allocator) {
  if (type.kind() != ValueKind::kTensor) return Sequence::Empty(type);
  return StringWriter::Write(type, allocator, [&](StringWriter& writer) {
    for (int64_t i = 0; i < type.elements(); ++i) writer.Add("");
  });
}

absl::StatusOr<Tensor> StringsFromBytes(const TensorType& type, std::span<const std::byte> bytes,
                                        Allocator* allocator) {
  ABSL_ASSIGN_OR_RETURN(Buffer buffer, allocator != nullptr
                                           ? allocator->Allocate(bytes.size(), sizeof(uint64_t))
                                           : Buffer::OnHeap(bytes.size()));
  std::ranges::copy(bytes, buffer.data.get());
  Tensor tensor(type, std::move(buffer));
  if (tensor.present()) return tensor;
  return Invalid("these ", bytes.size(), " bytes do not hold ", type.ToString());
}

absl::StatusOr<Tensor> CloneNonNumeric(const Tensor& value, Allocator* allocator) {
  if (value.kind() == ValueKind::kTensor)
    return StringsFromBytes(value.type(), value.bytes(), allocator);
  if (value.kind() != ValueKind::kSequence) return Sequence::Empty(value.type());
  std::vector<Tensor> items = value.items();
  for (Tensor& item : items) {
    ABSL_ASSIGN_OR_RETURN(item, item.Clone(allocator));
  }
  return Tensor::FromItems(value.dtype(), items);
}

}  // namespace

Tensor::Tensor(TensorType type, Buffer buffer)
    : type_(std::move(type)), buffer_(std::move(buffer)) {
  const size_t element_bytes = SizeOf(dtype());
  const bool is_aligned =
      (reinterpret_cast<uintptr_t>(buffer_.data.get()) & (element_bytes - 1)) == 0;
  const auto has_right_size = [&] {
    return dtype() == DType::kString ? HoldsStrings(bytes(), elements())
                                     : buffer_.size == elements() * element_bytes;
  };
  if (!present() || !is_aligned || kind() != ValueKind::kTensor || !has_right_size())
    *this = Tensor();
}

absl::StatusOr<Tensor> Tensor::Allocate(TensorType type, Allocator* allocator) {
  if (!type.is_numeric()) return AllocateNonNumeric(type, allocator);
  ABSL_ASSIGN_OR_RETURN(Buffer buffer, allocator != nullptr
                                           ? allocator->Allocate(type.bytes(), SizeOf(type.dtype()))
                                           : Buffer::OnHeap(type.bytes()));
  return Tensor(std::move(type), std::move(buffer));
}

absl::StatusOr<Tensor> Tensor::FromBytes(TensorType type, std::span<const std::byte> bytes,
                                         Allocator* allocator) {
  if (!type.is_numeric()) return StringsFromBytes(type, bytes, allocator);
  if (bytes.size() != type.bytes()) {
    return Invalid(type.ToString(), " needs ", type.bytes(), " bytes of data, got ", bytes.size());
  }
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, Allocate(std::move(type), allocator));
  std::ranges::copy(bytes, tensor.mutable_bytes().begin());
  if (tensor.dtype() == DType::kBool) {
    for (std::byte& byte : tensor.mutable_bytes()) byte = std::min(byte, std::byte{1});
  }
  if (const CompactFormat* const format = FindCompactFormat(tensor.dtype())) {
    for (std::byte& byte : tensor.mutable_bytes())
      byte = CompactFromBits(*format, std::to_integer<uint64_t>(byte));
  }
  return tensor;
}

absl::StatusOr<Tensor> Tensor::Clone(Allocator* allocator) const {
  if (!present()) return Tensor();
  if (!type_.is_numeric()) return CloneNonNumeric(*this, allocator);
  ABSL_ASSIGN_OR_RETURN(Tensor copy, Allocate(type_, allocator));
  if (on_gpu()) ABSL_RETURN_IF_ERROR(buffer_.gpu_block->Download(buffer_, copy.mutable_bytes()));
  std::ranges::copy(bytes(), copy.mutable_bytes().begin());
  return copy;
}

absl::Status Tensor::WaitForGpu() const {
  return on_gpu() ? buffer_.gpu_block->AwaitWrites() : absl::OkStatus();
}

absl::StatusOr<Tensor> Tensor::View(Dims dims, int64_t first_element) const {
  ABSL_ASSIGN_OR_RETURN(TensorType type, TensorType::Make(dtype(), std::move(dims)));
  if (!present() || first_element < 0 || first_element > elements() - type.elements()) {
    return Invalid("a view of ", type.ToString(), " from element ", first_element,
                   " does not fit in ", buffer_.bytes().size(), " bytes");
  }
  if (!type_.is_numeric()) return Invalid("there is no view of ", type_.ToString());
  Buffer part = buffer_.Part(first_element * SizeOf(dtype()), type.bytes());
  // A tensor without elements never lies on a GPU.
  if (on_gpu() && type.empty()) return Allocate(std::move(type));
  return Tensor(std::move(type), std::move(part));
}

bool Tensor::operator==(const Tensor& other) const {
  if (!present() || !other.present()) return present() == other.present();
  if (on_gpu() || other.on_gpu()) return type_ == other.type_ && buffer_.data == other.buffer_.data;
  if (kind() == ValueKind::kSequence) return type_ == other.type_ && items() == other.items();
  return type_ == other.type_ && bytes().size() == other.bytes().size() &&
         std::memcmp(bytes().data(), other.bytes().data(), bytes().size()) == 0;
}

}  // namespace temper

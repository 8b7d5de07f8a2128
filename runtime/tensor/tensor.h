#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/memory/allocator.h"
#include "runtime/tensor/tensor_type.h"

// Tensors, which are the inputs, outputs and weights of a model.
//
//   ABSL_ASSIGN_OR_RETURN(Tensor x, Tensor::From<float>({2, 2}, {1, 2, 3, 4}));
//   x.mutable_data<float>()[0] = 5;
//   ABSL_ASSIGN_OR_RETURN(Tensor last_row, x.View({2}, /*first_element=*/2));
//   for (const float element : last_row.data<float>()) ...
//
// A Tensor also carries ONNX's other values: strings, sequences and optionals.
//
//   ABSL_ASSIGN_OR_RETURN(Tensor list, Tensor::FromItems(DType::kFloat32, {{x, last_row}}));
//   for (const Tensor& item : list.items()) ...
namespace temper {

// A dense, row-major array with a type. Copies share their elements; Clone copies them. A tensor
// keeps its memory alive, so it may outlive the session and the runtime that made it.
//
// A default-constructed or moved-from tensor is absent: it has no bytes, and stands for an optional
// operand that is left out. Every method may be called on it.
//
// Strings, sequences and optionals cannot be changed: their `data`, `mutable_data` and
// `mutable_bytes` are empty.
//
// A tensor may lie on a GPU; Runtime::ToGpu says what takes one. Its `data`, `bytes` and their
// mutable forms are then empty, and its `buffer` has the address on the GPU.
//
// Any number of threads may read a tensor and its copies. While one thread writes elements, no
// other thread and no unfinished run may use those elements.
class Tensor {
 public:
  Tensor() = default;
  // Shares `buffer`. The tensor is absent unless the buffer has exactly the type's size, and is
  // aligned to the size of an element. The bytes of bools must be 0 or 1, and those of a compact
  // type as kCompactDTypes describes them. For strings, the buffer is as `bytes` describes it. The
  // type must not be that of a sequence or an optional.
  Tensor(TensorType type, Buffer buffer);

  // Returns a tensor with uninitialized elements, from `allocator` or else from the heap. Fails as
  // Allocator::Allocate does, or on the heap with ResourceExhausted. Strings, a sequence and an
  // optional start empty.
  static absl::StatusOr<Tensor> Allocate(TensorType type, Allocator* allocator = nullptr);
  // Returns a tensor with a copy of `bytes`. Any non-zero byte of a bool becomes true, and a 4- or
  // 2-bit element is the low bits of its byte. Fails with
  // InvalidArgument unless `bytes` has exactly the type's size, and as Allocate does.
  static absl::StatusOr<Tensor> FromBytes(TensorType type, std::span<const std::byte> bytes,
                                          Allocator* allocator = nullptr);
  // Returns a tensor on the heap with a copy of `values`. Fails as TensorType::Make and FromBytes
  // do.
  template <typename T>
  static absl::StatusOr<Tensor> From(Dims dims, std::span<const T> values) {
    ABSL_ASSIGN_OR_RETURN(TensorType type, TensorType::Make(DTypeOf<T>(), std::move(dims)));
    return FromBytes(std::move(type), std::as_bytes(values));
  }
  template <typename T>
  static absl::StatusOr<Tensor> From(Dims dims, std::initializer_list<T> values) {
    return From(std::move(dims), std::span<const T>(values));
  }

  // Returns a tensor with a copy of `values`, each of which may hold any bytes. Fails as From does.
  static absl::StatusOr<Tensor> FromStrings(Dims dims, std::span<const std::string_view> values,
                                            Allocator* allocator = nullptr);
  // Returns a sequence that shares the elements of `items`. Fails with InvalidArgument unless each
  // is a tensor of `dtype`, or if there are more than kMaxSequenceLength.
  static absl::StatusOr<Tensor> FromItems(DType dtype, std::span<const Tensor> items);
  // Returns an optional without an element. For one with an element, pass that tensor or sequence
  // itself. Fails with InvalidArgument unless `kind` is one of the two optional kinds.
  static absl::StatusOr<Tensor> EmptyOptional(DType dtype,
                                              ValueKind kind = ValueKind::kOptionalTensor);

  // Returns a copy on the host with elements of its own, also in each item of a sequence; that of
  // an absent tensor is absent. Fails as Allocate and WaitForGpu do.
  absl::StatusOr<Tensor> Clone(Allocator* allocator = nullptr) const;
  // Returns the tensor itself if it lies on the host, and otherwise a Clone.
  absl::StatusOr<Tensor> ToHost(Allocator* allocator = nullptr) const {
    return on_gpu() ? Clone(allocator) : *this;
  }
  // Waits until a GPU has written the elements, and has read them too if they are borrowed. Returns
  // the error of any work that has failed on that GPU. For a tensor on the host it does nothing.
  absl::Status WaitForGpu() const;
  // Returns a tensor of shape `dims` that shares the elements from `first_element` on. Fails with
  // InvalidArgument if the shape is not valid or the view does not lie within this tensor, and
  // for strings, a sequence or an optional.
  absl::StatusOr<Tensor> View(Dims dims, int64_t first_element = 0) const;

  // False only for an absent tensor. A tensor with no elements is present.
  bool present() const { return buffer_.data != nullptr; }
  bool on_gpu() const { return buffer_.gpu_block != nullptr && present(); }
  // The type of an absent tensor is that of a scalar.
  const TensorType& type() const { return type_; }
  ValueKind kind() const { return type_.kind(); }
  DType dtype() const { return type_.dtype(); }
  const Dims& dims() const { return type_.dims(); }
  int64_t elements() const { return type_.elements(); }

  // The spans below stay valid while any copy or view of the tensor exists.
  const Buffer& buffer() const { return buffer_; }
  // For n strings, these are n uint64_t that say where each ends, and then the text of all.
  std::span<const std::byte> bytes() const { return HostBytes(); }
  std::span<std::byte> mutable_bytes() {
    return type_.is_numeric() ? HostBytes() : std::span<std::byte>();
  }

  // Returns views of the elements, or nothing unless this is a tensor of strings.
  std::vector<std::string_view> strings() const;
  // Returns the items, which share their elements with it, or nothing unless this is a sequence.
  std::vector<Tensor> items() const;

  // Returns the elements, or an empty span if `T` is not the element type. Nothing is converted.
  // The elements of a compact type are in bytes().
  template <typename T>
  std::span<const T> data() const {
    return ElementsAs<T>();
  }
  template <typename T>
  std::span<T> mutable_data() {
    return ElementsAs<T>();
  }

  // Tensors are equal if they have the same type and the same bits or items, or if both are absent.
  // One on a GPU equals only those that share all its elements.
  bool operator==(const Tensor& other) const;

 private:
  friend class Sequence;

  std::span<std::byte> HostBytes() const {
    return buffer_.gpu_block == nullptr ? buffer_.bytes() : std::span<std::byte>();
  }
  template <typename T>
  std::span<T> ElementsAs() const {
    if (dtype() != DTypeOf<T>()) return {};
    return {reinterpret_cast<T*>(HostBytes().data()), HostBytes().size() / sizeof(T)};
  }

  TensorType type_;
  Buffer buffer_;
};

// Tensors by name, such as the inputs of a run.
using TensorMap = std::map<std::string, Tensor, std::less<>>;

}  // namespace temper

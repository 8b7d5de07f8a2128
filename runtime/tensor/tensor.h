#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "runtime/memory/buffer.h"
#include "runtime/tensor/tensor_type.h"

namespace temper {

class Allocator;

// A typed, dense array. Copies share their elements; `Clone` does not. A tensor owns its memory,
// so it may outlive the session and runtime that made it.
class Tensor {
 public:
  // Stands for an optional operand that is absent.
  Tensor() = default;
  // Shares `buffer`, which must have exactly the type's size.
  Tensor(TensorType type, Buffer buffer) : type_(std::move(type)), buffer_(std::move(buffer)) {
    TEMPER_CHECK(buffer_.size == type_.bytes());
  }

  // Uninitialised elements, on the heap or from `allocator`.
  static absl::StatusOr<Tensor> Allocate(TensorType type, Allocator* allocator = nullptr);
  // Copies `bytes`, which must fill `type` exactly. Any non-zero byte of a bool becomes true.
  static absl::StatusOr<Tensor> FromBytes(TensorType type, std::span<const std::byte> bytes,
                                          Allocator* allocator = nullptr);
  template <typename T>
  static absl::StatusOr<Tensor> From(Dims dims, std::span<const T> values) {
    ABSL_ASSIGN_OR_RETURN(TensorType type, TensorType::Make(DTypeOf<T>(), std::move(dims)));
    return FromBytes(std::move(type), std::as_bytes(values));
  }
  template <typename T>
  static absl::StatusOr<Tensor> From(Dims dims, std::initializer_list<T> values) {
    return From(std::move(dims), std::span<const T>(values));
  }

  absl::StatusOr<Tensor> Clone(Allocator* allocator = nullptr) const;
  // Shares the elements from `first_element` on, as `dims`. A view past the end is refused.
  absl::StatusOr<Tensor> View(Dims dims, int64_t first_element = 0) const;

  bool present() const { return buffer_.data != nullptr; }
  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype(); }
  const Dims& dims() const { return type_.dims(); }
  int64_t elements() const { return type_.elements(); }

  const Buffer& buffer() const { return buffer_; }
  std::span<const std::byte> bytes() const { return buffer_.bytes(); }
  std::span<std::byte> mutable_bytes() { return buffer_.bytes(); }

  // `T` must be the element type.
  template <typename T>
  std::span<const T> data() const {
    TEMPER_CHECK(dtype() == DTypeOf<T>());
    return {reinterpret_cast<const T*>(bytes().data()), bytes().size() / sizeof(T)};
  }
  template <typename T>
  std::span<T> mutable_data() {
    TEMPER_CHECK(dtype() == DTypeOf<T>());
    return {reinterpret_cast<T*>(mutable_bytes().data()), bytes().size() / sizeof(T)};
  }

  // The same type and the same bits.
  bool operator==(const Tensor& other) const;

 private:
  TensorType type_;
  Buffer buffer_;
};

}  // namespace temper

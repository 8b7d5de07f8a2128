#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/status.h"
#include "runtime/tensor/dtype.h"

namespace temper {

using Dims = std::vector<int64_t>;
using DimSpan = std::span<const int64_t>;

// "[2,3]"
std::string ToString(DimSpan dims);

// By NumPy's rules.
bool BroadcastsTo(DimSpan dims, DimSpan target);

// Row-major strides, in elements, for the dimensions of a valid type.
Dims RowMajorStrides(DimSpan dims);

// An element type and a shape within the limits. `Make` is the one place where sizes are checked,
// so products of a type's dimensions never overflow.
class TensorType {
 public:
  // A float scalar.
  TensorType() = default;
  static absl::StatusOr<TensorType> Make(DType dtype, Dims dims);

  DType dtype() const { return dtype_; }
  const Dims& dims() const { return dims_ != nullptr ? *dims_ : kScalar; }
  int rank() const { return static_cast<int>(dims().size()); }
  int64_t dim(int axis) const { return dims()[axis]; }
  int64_t elements() const { return elements_; }
  size_t bytes() const { return static_cast<size_t>(elements_) * SizeOf(dtype_); }
  bool empty() const { return elements_ == 0; }

  // The product of the dimensions in [begin, end).
  int64_t Extent(int begin, int end) const;
  TensorType With(DType dtype) const;
  // "float[2,3]"
  std::string ToString() const;

  bool operator==(const TensorType& other) const {
    return dtype_ == other.dtype_ && dims() == other.dims();
  }

 private:
  static constexpr Dims kScalar = {};

  DType dtype_ = DType::kFloat32;
  std::shared_ptr<const Dims>
      dims_;  // Shared, so that copying a type or a tensor allocates nothing.
  int64_t elements_ = 1;
};

}  // namespace temper

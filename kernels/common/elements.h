#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"

#include "kernels/common/axis_rows.h"
#include "runtime/tensor/tensor.h"

// Helpers with which reference kernels handle single elements. Any thread may call them.
namespace temper {

// Compares the wide values that a RealKernel or an IntegerKernel gets for the element type `dtype`.
class Order {
 public:
  explicit Order(DType dtype) : is_signed_(kSignedTypes.contains(dtype)) {}

  static bool IsNan(double x) { return std::isnan(x); }
  static bool IsNan(uint64_t /*x*/) { return false; }
  static bool Less(double a, double b) { return a < b; }
  bool Less(uint64_t a, uint64_t b) const {
    return is_signed_ ? static_cast<int64_t>(a) < static_cast<int64_t>(b) : a < b;
  }
  // Returns the larger of `a` and `b` if `largest` is set, and otherwise the smaller. If either is
  // NaN, so is the result. Of equal values it returns `a`.
  template <typename Wide>
  Wide Extreme(bool largest, Wide a, Wide b) const {
    return IsNan(b) || (largest ? Less(a, b) : Less(b, a)) ? b : a;
  }
  bool is_signed() const { return is_signed_; }

 private:
  bool is_signed_;
};

// Returns the index in `row` of its first NaN, or else of its first largest or smallest element.
// With `backwards`, the search starts at the row's end. The row must not be empty.
template <typename Wide>
int64_t FindExtreme(const AxisRows& rows, int64_t row, std::span<const Wide> x, Order order,
                    bool largest, bool backwards = false) {
  int64_t best = backwards ? rows.extent - 1 : 0;
  for (int64_t i = 1; i < rows.extent && !Order::IsNan(x[rows.At(row, best)]); ++i) {
    const int64_t index = backwards ? rows.extent - 1 - i : i;
    const Wide leader = x[rows.At(row, best)];
    if (order.Extreme(largest, leader, x[rows.At(row, index)]) != leader) best = index;
  }
  return best;
}

// Copies the element at offset `source` of `from` to offset `target` of `to`. The tensors must have
// the same element type, and the offsets must be in range.
inline void CopyElement(const Tensor& from, int64_t source, Tensor& to, int64_t target) {
  const size_t size = SizeOf(to.dtype());
  std::ranges::copy(from.bytes().subspan(source * size, size),
                    to.mutable_bytes().subspan(target * size, size).begin());
}

// Calls `visit` with each position of the shape `dims` and its offset, in row-major order. A scalar
// has one position, and an empty shape has none. `position` is valid only during the call.
void ForEachPosition(DimSpan dims, absl::FunctionRef<void(DimSpan position, int64_t offset)> visit);

// Returns `index` as a position on `axis` of `type`, where a negative index counts from the end.
// Returns InvalidArgument if it is out of range.
absl::StatusOr<int64_t> NormalizeIndex(int64_t index, const TensorType& type, int axis);

}  // namespace temper

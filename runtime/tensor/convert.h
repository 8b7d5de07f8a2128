#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/tensor/tensor.h"

// Conversion between any element type and a few wide ones, so that code which handles all thirteen
// types is compiled twice rather than thirteen times.
//
// `Wide` is double, float or uint64_t. The last holds every integer in two's complement, and its
// arithmetic wraps. Floats round to nearest even; a float becomes an integer by truncation, with
// saturation and NaN as 0; an integer narrows by wrapping; anything non-zero is true.
namespace temper {

template <typename Wide>
void Widen(DType dtype, const std::byte* source, std::span<Wide> destination);

template <typename Wide>
void Narrow(std::span<const Wide> source, DType dtype, std::byte* destination);

std::vector<double> ToDoubles(const Tensor& tensor);
std::vector<int64_t> ToInt64s(const Tensor& tensor);
// `values` has one entry per element of `type`.
absl::StatusOr<Tensor> FromDoubles(const TensorType& type, std::span<const double> values,
                                   Allocator* allocator = nullptr);

}  // namespace temper

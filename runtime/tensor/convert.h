#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/tensor/tensor.h"

// Conversion between any element type and a few wide types, so that code which handles every
// element type is compiled once for each wide type. The elements must be in the host's memory.
// Thread-safe.
//
// `Wide` is double, float or uint64_t. A uint64_t holds every integer in two's complement, and its
// arithmetic wraps. Floats round to nearest even; a float becomes an integer by truncation, with
// saturation and NaN as 0; an integer narrows by wrapping; anything non-zero is true. A compact
// float that has no infinity saturates.
namespace temper {

// Fills `destination` from as many elements of type `dtype` at `source`.
template <typename Wide>
void Widen(DType dtype, const std::byte* source, std::span<Wide> destination);

// Writes all of `source` as elements of type `dtype` at `destination`.
template <typename Wide>
void Narrow(std::span<const Wide> source, DType dtype, std::byte* destination);

// These return a converted copy of the elements, which is empty unless they are numbers.
std::vector<double> ToDoubles(const Tensor& tensor);
std::vector<int64_t> ToInt64s(const Tensor& tensor);
// Returns a tensor with the converted values. Fails with InvalidArgument unless there is one value
// for each element of `type`, and as Tensor::Allocate does.
absl::StatusOr<Tensor> FromDoubles(const TensorType& type, std::span<const double> values,
                                   Allocator* allocator = nullptr);

}  // namespace temper

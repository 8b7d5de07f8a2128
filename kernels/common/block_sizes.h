#pragma once

#include <cstdint>

// Arithmetic for dividing work into vectors and blocks.
namespace temper {

// The floats in the widest vector for which Temper or oneDNN has code: that of AVX-512.
inline constexpr int64_t kWidestVector = 16;  // Fixed: by the hardware.

// Returns how many blocks of `size` cover `total`, which must not be negative.
constexpr int64_t CeilDiv(int64_t total, int64_t size) { return (total + size - 1) / size; }

// Returns `total`, padded to whole blocks of `size`.
constexpr int64_t PaddedTo(int64_t total, int64_t size) { return CeilDiv(total, size) * size; }

}  // namespace temper

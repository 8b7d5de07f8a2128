#pragma once

#include <cstdint>

// A sum in fp32 loses a rounding with each term, and stops growing after 2^24 of them. So a kernel
// adds at most these many terms in fp32. Beyond that it adds in double, or in blocks whose results
// it adds in double.
namespace temper {

inline constexpr int64_t kLongestSum = 256;

// Matrix products and convolutions are fast only in fp32, so their limit is higher.
inline constexpr int64_t kLongestSumOfProducts = 8192;
inline constexpr int64_t kProductsPerBlock = 2048;

}  // namespace temper

#pragma once

#include <cstdint>

#include "runtime/base/tuning.h"

// How many terms a kernel may add up in fp32. Such a sum is rounded with each term, and a sum of
// ones stops growing at 2^24. The error bounds in kernels/testing/error_bound.h enforce these
// limits. KernelRequest::tuning may lower them, and a kernel that follows it has its blocks tested
// on small tensors.
namespace temper {

// No term of an ordinary sum may pass through more fp32 additions than this. A kernel takes a
// longer sum in double, or in blocks whose results it adds in double.
inline constexpr int64_t kLongestSum = Tuning().longest_sum;

// The same limit for matrix products and convolutions, which are fast only in fp32. On the CPU, the
// blocks of a longer sum are totaled in double. cuBLAS and cuDNN add each block to an fp32 output,
// so their blocks are sized to keep a block's terms plus the number of blocks within the limit.
inline constexpr int64_t kLongestSumOfProducts = Tuning().longest_sum_of_products;
// The usual length of a block on the CPU.
inline constexpr int64_t kProductsPerBlock = Tuning().products_per_block;

}  // namespace temper

#include "kernels/backends/onednn/blocked_sum.h"

#include <algorithm>

#include "kernels/common/block_sizes.h"

namespace temper {
namespace {

// Adds one block's `partial` sums to `totals`. The first block starts the totals, and the last
// leaves the result in `partial`.
void AddBlock(bool is_first, bool is_last, float* __restrict partial, double* __restrict totals,
              int64_t count) {
  if (is_first) {
    std::copy_n(partial, count, totals);
  } else if (is_last) {
    for (int64_t i = 0; i < count; ++i) partial[i] = static_cast<float>(totals[i] + partial[i]);
  } else {
    for (int64_t i = 0; i < count; ++i) totals[i] += partial[i];
  }
}

}  // namespace

absl::StatusOr<int64_t> UnitsPerBlock(int64_t units, int64_t terms_per_unit, const Tuning& tuning) {
  const int64_t longest = tuning.longest_sum_of_products;
  if (terms_per_unit > longest)
    return Unsupported("a sum of ", terms_per_unit, " products is too long for fp32");
  if (units * terms_per_unit <= longest) return units;
  const bool is_just_too_long = units * terms_per_unit <= tuning.longest_blocks * longest;
  const int64_t terms = is_just_too_long ? longest : std::min(tuning.products_per_block, longest);
  const int64_t most = std::max<int64_t>(terms / terms_per_unit, 1);
  // Blocks of channels are fastest in whole vectors.
  return most < kWidestVector ? most : most / kWidestVector * kWidestVector;
}

absl::Status AddBlockedSum(ProgramBuilder& builder, const Program::Slot& output, int64_t blocks,
                           absl::FunctionRef<absl::Status(int64_t)> add_block) {
  if (blocks == 1) return add_block(0);
  const auto count = static_cast<int64_t>(output.desc.get_size() / sizeof(float));
  const Program::Slot totals = builder.Temporary(DenseDesc({count, 2}));
  for (int64_t block = 0; block < blocks; ++block) {
    ABSL_RETURN_IF_ERROR(builder.ReusingTemporaries([&] { return add_block(block); }));
    builder.AddOwn({output, totals}, [count, is_first = block == 0, is_last = block == blocks - 1](
                                         std::span<void* const> operands, ThreadPool& pool) {
      pool.ParallelRanges(count, sizeof(double), [&](int64_t begin, int64_t end) {
        AddBlock(is_first, is_last, static_cast<float*>(operands[0]) + begin,
                 static_cast<double*>(operands[1]) + begin, end - begin);
      });
    });
  }
  return absl::OkStatus();
}

}  // namespace temper

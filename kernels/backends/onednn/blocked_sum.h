#pragma once

#include "kernels/backends/onednn/program_builder.h"

// oneDNN adds all the terms of a product in fp32. These split a long one into blocks.
namespace temper {

// How many of `units` go into one block, where each brings `terms_per_unit` terms. It is all of
// them if the whole sum is short enough. Declines a sum whose single unit is too long.
absl::StatusOr<int64_t> UnitsPerBlock(int64_t units, int64_t terms_per_unit);

// Calls `add_block` for each block. It appends the stages that write that block's partial sums to
// `output`, which is dense. In the end `output` holds their total, which is taken in double.
absl::Status AddBlockedSum(ProgramBuilder& builder, const Program::Slot& output, int64_t blocks,
                           absl::FunctionRef<absl::Status(int64_t block)> add_block);

}  // namespace temper

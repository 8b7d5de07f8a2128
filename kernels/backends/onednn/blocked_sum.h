#pragma once

#include "kernels/backends/onednn/program_builder.h"

// oneDNN adds all the terms of a matrix product or a convolution in fp32. These functions split a
// long sum into blocks.
namespace temper {

// Returns how many of `units` go into one block, where each unit, such as a channel, has
// `terms_per_unit` terms. That is all of them if the whole sum is short enough. Declines if a
// single unit is too long.
absl::StatusOr<int64_t> UnitsPerBlock(int64_t units, int64_t terms_per_unit, const Tuning& tuning);

// Calls `add_block` for each block, which must append the stages that write that block's partial
// sums to the dense `output`. After the last stage, `output` holds their total, which is taken in
// double.
absl::Status AddBlockedSum(ProgramBuilder& builder, const Program::Slot& output, int64_t blocks,
                           absl::FunctionRef<absl::Status(int64_t block)> add_block);

}  // namespace temper

#pragma once

#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/ops/attention/attention_rows_body.h"

// What the two GPU kernels of temper.Attention share.
namespace temper {

// Returns the strides of an operand along [batch, heads / group, group]. `is_shared` says that one
// matrix serves each group of heads, as with the keys and the values.
Dims HeadStrides(const AttentionParams& p, const AttentionParams::Matrices& layout, bool is_shared);

// The rows get no floats beyond their scores.
absl::StatusOr<AttentionBodyParams> AttentionBodyParamsOf(const AttentionParams& p);

}  // namespace temper

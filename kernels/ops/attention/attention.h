#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace temper {

// Computes softmax(scale * Q K + mask) V for each head. Only a fusion makes this operator. Its
// attributes q, k, v and y are the permutations of the Transpose nodes that were fused in: one
// before each of three inputs, and one after the output.
inline constexpr std::string_view kAttentionOp = "temper.Attention";

// The parameters of temper.Attention.
struct AttentionParams {
  // The strides, in elements, of an operand that has one matrix for each batch item and head.
  struct Matrices {
    int64_t First(int64_t item, int64_t head) const {
      return item * batch_stride + head * head_stride;
    }

    int64_t batch_stride, head_stride, row_stride, column_stride;
  };

  int64_t batch, heads, queries, keys, depth, width;
  Matrices q;     // queries x depth
  Matrices k;     // depth x keys
  Matrices v;     // keys x width
  Matrices mask;  // queries x keys
  Matrices y;     // queries x width
  float scale;
};

}  // namespace temper

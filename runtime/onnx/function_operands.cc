#include "runtime/onnx/function_operands.h"

#include <algorithm>

#include "runtime/base/status.h"

namespace temper {
namespace {

// Requires that the input, without its last `skipped` axes, broadcasts to `target`. `meaning` says
// in the error what the axes of `target` are.
absl::Status RequireFit(const NodeContext& context, size_t input, size_t skipped,
                        const Dims& target, std::string_view meaning) {
  if (!context.has_input(input)) return absl::OkStatus();
  DimSpan dims = context.type(input).dims();
  dims = dims.first(dims.size() - std::min(skipped, dims.size()));
  if (BroadcastsTo(dims, target)) return absl::OkStatus();
  return Invalid("input ", input, " is ", context.type(input).ToString(), ", which does not fit ",
                 meaning, " ", ToString(target));
}

// Requires that the input's first axis broadcasts to the batch size of input 0.
absl::Status RequireBatch(const NodeContext& context, size_t input) {
  if (!context.has_input(input)) return absl::OkStatus();
  const size_t rank = context.type(input).dims().size();
  return RequireFit(context, input, std::max<size_t>(rank, 1) - 1, {context.type(0).dim(0)},
                    "the batch");
}

absl::Status CheckAttention(const NodeContext& context) {
  constexpr size_t kMask = 3;
  const TensorType& q = context.type(0);
  const int64_t heads = q.rank() == 4 ? q.dim(1) : context.Int("q_num_heads", 1);
  for (size_t input = 1; input < context.inputs.size(); ++input) {
    if (input == kMask || !context.has_input(input)) continue;
    ABSL_RETURN_IF_ERROR(RequireBatch(context, input));
    const TensorType& type = context.type(input);
    if (input < kMask && type.rank() != 3 && type.rank() != 4)
      return Invalid("input ", input, " is ", type.ToString(), "; expected rank 3 or 4");
    const int64_t own = type.rank() == 4 ? type.dim(1) : context.Int("kv_num_heads", 1);
    if (own != heads && (own < 1 || heads % own != 0))
      return Invalid("input ", input, " has ", own, " heads, which do not divide Q's ", heads);
  }
  return RequireFit(context, kMask, 1, {q.dim(0), heads, q.dim(q.rank() - 2)},
                    "the batch, heads and queries");
}

absl::Status CheckRotaryEmbedding(const NodeContext& context) {
  constexpr size_t kPositions = 3;
  constexpr std::string_view kMeaning = "the batch and sequence";
  const TensorType& x = context.type(0);
  const Dims tokens = {x.dim(0), x.dim(x.rank() - 2)};
  if (context.has_input(kPositions)) return RequireFit(context, kPositions, 0, tokens, kMeaning);
  ABSL_RETURN_IF_ERROR(RequireFit(context, 1, 1, tokens, kMeaning));
  return RequireFit(context, 2, 1, tokens, kMeaning);
}

absl::Status CheckLinearAttention(const NodeContext& context) {
  for (size_t input = 1; input < context.inputs.size(); ++input)
    ABSL_RETURN_IF_ERROR(RequireBatch(context, input));
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckOperandsFit(const NodeContext& context) {
  const std::string& op = context.node.op;
  if (op != "Attention" && op != "RotaryEmbedding" && op != "LinearAttention")
    return absl::OkStatus();
  if (const TensorType& first = context.type(0); first.rank() != 3 && first.rank() != 4)
    return Invalid("input 0 is ", first.ToString(), "; expected rank 3 or 4");
  if (op == "Attention") return CheckAttention(context);
  return op == "RotaryEmbedding" ? CheckRotaryEmbedding(context) : CheckLinearAttention(context);
}

}  // namespace temper

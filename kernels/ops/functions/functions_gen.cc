#include <numeric>

#include "kernels/testing/generator.h"

// A function needs no error bound of its own, since each node of its body is checked.
namespace temper {
namespace {

// Returns a divisor of `number`, which must be positive.
int64_t DrawHeadCount(Random& random, int64_t number) {
  return random.OneIn(4) ? number : std::gcd(number, random.OneOf<int64_t>({1, 2, 3, 4, 6, 12}));
}

// Appends indices from 0 to `count` - 1, some of which may be `other` instead.
void AddIndices(NodeDraft& draft, DType dtype, const Dims& dims, int64_t count,
                std::optional<int64_t> other = std::nullopt) {
  constexpr int64_t kMaxWrittenOut = 64;
  const TensorType type = SmallType(dtype, dims);
  if (type.elements() > kMaxWrittenOut) {
    // This rule gives 0, 1 and 2.
    const FillRule rule = count > 2 ? FillRule::kTies : FillRule::kZeros;
    draft.inputs.push_back({DraftInput::Kind::kWeight, type, rule});
    return;
  }
  std::vector<double> indices(type.elements());
  for (double& index : indices)
    index =
        static_cast<double>(other && draft.random.OneIn(4) ? *other : draft.random.Index(count));
  draft.AddLiteral(SmallTensor(dtype, dims, indices));
}

// Appends the mask of an Attention whose scores have the shape `scores`.
void AddAttentionMask(NodeDraft& draft, Dims scores) {
  Random& random = draft.random;
  for (int axis = 0; axis < 2; ++axis) scores[axis] = random.OneOf<int64_t>({1, scores[axis]});
  scores.erase(scores.begin(), scores.begin() + random.OneOf({0, 0, 1, 2}));
  // From opset 24 on, a short mask is padded.
  if (draft.opset >= 24 && random.OneIn(4)) scores.back() = random.Between(1, scores.back());
  const DType dtype = random.OneIn(3) ? DType::kBool : draft.subject.dtype();
  draft.inputs.push_back({DraftInput::Kind::kWeight, SmallType(dtype, scores)});
}

bool DrawAttention(NodeDraft& draft) {
  if (draft.subject.empty()) return false;
  Random& random = draft.random;
  const Dims& q = draft.subject.dims();
  const bool is_packed = q.size() == 3;  // The last axis then holds all the heads.
  const int64_t batch = q[0], heads = is_packed ? DrawHeadCount(random, q[2]) : q[1];
  const int64_t size = is_packed ? q[2] / heads : q[3], value_size = random.Between(1, 5);
  const int64_t kv_heads = random.OneIn(2) ? heads : DrawHeadCount(random, heads);
  const int64_t keys = random.Between(1, 5), past = random.OneIn(3) ? random.Between(1, 3) : 0;
  draft.AddSubject();
  for (const int64_t last : {size, value_size})
    draft.AddOperand(is_packed ? Dims{batch, keys, kv_heads * last}
                               : Dims{batch, kv_heads, keys, last});
  if (is_packed) {
    draft.Set("q_num_heads", heads);
    draft.Set("kv_num_heads", kv_heads);
  }
  if (draft.Flag("is_causal", 3) ? random.OneIn(3) : !random.OneIn(4)) {
    AddAttentionMask(draft, {batch, heads, q[q.size() - 2], past + keys});
  } else {
    draft.AddAbsent();
  }
  if (past > 0) {
    for (const int64_t last : {size, value_size}) draft.AddOperand({batch, kv_heads, past, last});
    draft.outputs = random.OneOf({3, 4});
  } else if (draft.opset >= 24 && random.OneIn(4)) {
    draft.AddAbsent();
    draft.AddAbsent();
    AddIndices(draft, DType::kInt64, {batch}, keys + 1);
  }
  if (draft.inputs.back().kind == DraftInput::Kind::kAbsent) draft.inputs.pop_back();
  if (draft.outputs == 4) draft.SetOrDefault("qk_matmul_output_mode", random.Between(0, 3), 0);
  if (random.OneIn(3)) draft.Set("scale", 0.25F);
  if (random.OneIn(4)) draft.Set("softcap", 2.0F);
  if (random.OneIn(6))
    draft.Set("softmax_precision",
              static_cast<int64_t>(random.OneOf({DType::kFloat32, DType::kFloat64})));
  return true;
}

bool DrawLinearAttention(NodeDraft& draft) {
  // The body takes one step of a Scan for each token.
  constexpr int64_t kMaxTokens = 16;
  if (draft.subject.empty() || draft.subject.dim(1) > kMaxTokens) return false;
  Random& random = draft.random;
  const int64_t batch = draft.subject.dim(0), tokens = draft.subject.dim(1);
  const int64_t heads = DrawHeadCount(random, draft.subject.dim(2));
  const int64_t kv_heads = DrawHeadCount(random, heads);
  const int64_t size = draft.subject.dim(2) / heads, value_size = random.Between(1, 4);
  const std::string rule = random.OneOf({"linear", "gated", "delta", "gated_delta"});
  draft.AddSubject();
  draft.AddOperand({batch, tokens, kv_heads * size});
  draft.AddOperand({batch, tokens, kv_heads * value_size});
  random.OneIn(2) ? draft.AddOperand({batch, kv_heads, size, value_size}) : draft.AddAbsent();
  rule.starts_with("gated")
      ? draft.AddOperand({batch, tokens, random.OneOf({kv_heads, kv_heads * size})})
      : draft.AddAbsent();
  if (rule.ends_with("delta"))
    draft.AddOperand({batch, tokens, random.OneOf<int64_t>({1, kv_heads})});
  draft.Set("q_num_heads", heads);
  draft.Set("kv_num_heads", kv_heads);
  draft.SetOrDefault("update_rule", rule, "gated_delta");
  draft.SetOrDefault("scale", random.OneOf({0.0F, 0.25F}), 0.0F);
  draft.SetOrDefault("chunk_size", random.OneOf<int64_t>({64, 2}), 64);
  draft.outputs = 2;
  return true;
}

bool DrawCausalConvWithState(NodeDraft& draft) {
  if (draft.subject.empty()) return false;
  Random& random = draft.random;
  const int64_t channels = draft.subject.dim(1), taps = random.Between(1, 4);
  draft.AddSubject();
  draft.AddWeight({channels, 1, taps});
  random.OneIn(2) ? draft.AddWeight({channels}) : draft.AddAbsent();
  if (random.OneIn(2)) draft.AddOperand({draft.subject.dim(0), channels, taps - 1});
  draft.SetOrDefault<std::string>("activation", random.OneOf({"none", "silu", "swish"}), "none");
  draft.outputs = 2;
  return true;
}

bool DrawRotaryEmbedding(NodeDraft& draft) {
  if (draft.subject.empty() || draft.subject.dims().back() % 2 != 0) return false;
  Random& random = draft.random;
  const Dims& x = draft.subject.dims();
  const int64_t heads = x.size() == 3 ? DrawHeadCount(random, x[2] / 2) : 1;
  const int64_t all_pairs = x.back() / heads / 2;
  const int64_t pairs = random.OneIn(2) ? all_pairs : random.Between(1, all_pairs);
  const Dims tokens = {x[0], x[x.size() - 2]};
  const int64_t positions = random.OneIn(2) ? random.Between(1, 6) : 0;
  const Dims cache = positions > 0 ? Dims{positions, pairs} : Dims{tokens[0], tokens[1], pairs};
  draft.AddSubject();
  draft.AddWeight(cache);
  draft.AddWeight(cache);
  if (positions > 0) AddIndices(draft, DType::kInt64, tokens, positions);
  if (x.size() == 3) draft.Set("num_heads", heads);
  if (pairs < all_pairs || random.OneIn(4)) draft.Set("rotary_embedding_dim", 2 * pairs);
  draft.Flag("interleaved", 2);
  return true;
}

bool DrawLoss(NodeDraft& draft) {
  if (draft.subject.empty()) return false;
  Random& random = draft.random;
  const int64_t classes = draft.subject.dim(1);
  Dims labels = draft.subject.dims();
  labels.erase(labels.begin() + 1);
  std::optional<int64_t> ignored;
  if (random.OneIn(3)) {
    ignored = random.OneOf<int64_t>({-100, -1, classes, random.Index(classes)});
    draft.Set("ignore_index", *ignored);
  }
  draft.AddSubject();
  AddIndices(draft, random.OneIn(4) ? DType::kInt32 : DType::kInt64, labels, classes, ignored);
  if (random.OneIn(2)) draft.AddWeight({classes});
  draft.SetOrDefault<std::string>("reduction", random.OneOf({"none", "sum", "mean"}), "mean");
  return true;
}

bool DrawCrossEntropyLoss(NodeDraft& draft) {
  draft.outputs = draft.random.OneOf({1, 1, 2});
  return DrawLoss(draft);
}

bool DrawWindowFunction(NodeDraft& draft) {
  Random& random = draft.random;
  draft.AddLiteral(SmallTensor(random.OneOf({DType::kInt32, DType::kInt64}), {},
                               {static_cast<double>(DrawWidth(random, 65))}));
  draft.SetOrDefault("output_datatype", static_cast<int64_t>(draft.subject.dtype()),
                     static_cast<int64_t>(DType::kFloat32));
  draft.Flag("periodic", 2, true);
  return true;
}

bool DrawCenterCropPad(NodeDraft& draft) {
  Random& random = draft.random;
  const int rank = draft.subject.rank();
  Dims axes(rank), sizes;
  std::iota(axes.begin(), axes.end(), 0);
  const bool has_axes = random.OneIn(2);
  if (has_axes) axes = DistinctIndices(random, rank, random.Between(1, rank));
  for (int64_t& axis : axes) {
    sizes.push_back(std::max<int64_t>(draft.subject.dims()[axis] + random.Between(-3, 3), 1));
    axis = draft.Spell(axis, rank);
  }
  draft.AddSubject();
  draft.AddLiteral(IndexTensor(sizes, random.OneIn(4) ? DType::kInt32 : DType::kInt64));
  if (has_axes) draft.Set("axes", axes);
  return true;
}

bool DrawAffineGrid(NodeDraft& draft) {
  Random& random = draft.random;
  const int64_t axes = random.Between(2, 3);
  Dims size = {random.Between(1, 3), random.Between(1, 3)};
  for (int axis = 0; axis < axes; ++axis) size.push_back(random.Between(1, 7));
  draft.AddOperand({size[0], axes, axes + 1});
  draft.AddLiteral(IndexTensor(size));
  draft.Flag("align_corners", 2);
  return true;
}

}  // namespace

void RegisterFunctionsGen(Generators& generators) {
  const auto add = [&](Generator generator) {
    generator.frequency = 1;
    generators.push_back(generator);
  };
  add({.op = "Attention",
       .draw = DrawAttention,
       .min_rank = 3,
       .max_rank = 4,
       .pinned_inputs = 0b1000000});
  add({.op = "LinearAttention", .draw = DrawLinearAttention, .min_rank = 3, .max_rank = 3});
  add({.op = "CausalConvWithState", .draw = DrawCausalConvWithState, .min_rank = 3, .max_rank = 3});
  add({.op = "RotaryEmbedding",
       .draw = DrawRotaryEmbedding,
       .min_rank = 3,
       .max_rank = 4,
       .pinned_inputs = 0b1000});
  add({.op = "NegativeLogLikelihoodLoss", .draw = DrawLoss, .min_rank = 2, .pinned_inputs = 0b10});
  add({.op = "SoftmaxCrossEntropyLoss",
       .draw = DrawCrossEntropyLoss,
       .min_rank = 2,
       .pinned_inputs = 0b10});
  for (const char* op : {"BlackmanWindow", "HammingWindow", "HannWindow"})
    add({.op = op, .draw = DrawWindowFunction, .pinned_inputs = 0b1, .is_source = true});
  add({.op = "CenterCropPad", .draw = DrawCenterCropPad, .min_rank = 1, .pinned_inputs = 0b10});
  add({.op = "AffineGrid", .draw = DrawAffineGrid, .pinned_inputs = 0b10, .is_source = true});
}

}  // namespace temper

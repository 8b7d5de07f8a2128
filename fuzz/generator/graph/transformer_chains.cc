#include "fuzz/generator/graph/transformer_chains.h"

#include <numbers>

#include "fuzz/generator/graph/growth.h"

namespace temper {
namespace {

constexpr int kErfSince = 9;

// Appends transformer blocks node by node. Once a node does not fit, every value that depends on it
// is kNoValue.
class ChainWriter {
 public:
  ChainWriter(GraphEditor& editor, bool is_exact, DType dtype)
      : editor_(editor), random_(editor.random()), is_exact_(is_exact), dtype_(dtype) {}

  ValueId Gelu(ValueId x) {
    if (!random_.OneIn(3)) x = editor_.Append("MatMul", x);
    if (x == kNoValue) return x;
    if (const Dims dims = editor_.TypeOf(x).dims(); !dims.empty() && random_.OneIn(2))
      x = Commuting("Add", x, LastAxisWeight(dims));
    const ValueId scaled = random_.OneIn(4) ? Commuting("Mul", x, Number(std::numbers::sqrt2 / 2))
                                            : Op("Div", {x, Number(std::numbers::sqrt2)});
    std::array factors = {x, Commuting("Add", Op("Erf", {scaled}), Number(1)), Number(0.5)};
    random_.Shuffle(factors);
    return Commuting("Mul", Op("Mul", {factors[0], factors[1]}), factors[2]);
  }

  ValueId LayerNorm(ValueId x) {
    const Dims dims = editor_.TypeOf(x).dims();
    const ValueId centered = Op("Sub", {x, RowMean(x)});
    const ValueId squares =
        random_.OneIn(4) ? Op("Mul", {centered, centered}) : Op("Pow", {centered, Number(2)});
    const ValueId deviation = Op(
        "Sqrt", {Commuting("Add", RowMean(squares), Number(random_.OneOf({1e-12, 1e-5, 0.25})))});
    const ValueId scaled = Commuting("Mul", Op("Div", {centered, deviation}), LastAxisWeight(dims));
    return random_.OneIn(4) ? scaled : Commuting("Add", scaled, LastAxisWeight(dims));
  }

  ValueId Attention() {
    // With equal extents, a block that confuses two axes is still valid.
    const int64_t common = random_.OneIn(3) ? random_.Between(2, 4) : 0;
    const auto or_common = [&](int64_t own) {
      return common == 0 || random_.OneIn(8) ? own : common;
    };
    const int64_t batch = or_common(random_.Between(1, 2)),
                  heads = or_common(random_.Between(1, 3)),
                  queries = or_common(random_.Between(1, 13));
    const int64_t keys = or_common(DrawWidth(random_, 49)),
                  depth = or_common(DrawWidth(random_, 9)),
                  width = or_common(DrawWidth(random_, 33));
    const Dims scores_shape = {batch, heads, queries, keys};
    const ValueId q = Heads({batch, heads, queries, depth}), k = Heads({batch, heads, depth, keys});
    ValueId scores = Op("MatMul", {q, k});
    if (!random_.OneIn(4))
      scores = random_.OneIn(2) ? Op("Div", {scores, Number(5.5)})
                                : Commuting("Mul", scores, Number(-0.3));
    if (!random_.OneIn(4)) {
      Dims mask(scores_shape.begin() + random_.Index(4), scores_shape.end());
      for (int64_t& dim : mask) dim = random_.OneIn(2) ? 1 : dim;
      scores = Commuting("Add", scores, Input(mask));
    }
    const int64_t axis = random_.OneIn(is_exact_ ? 8 : 4) ? random_.Between(0, 2) : 3;
    const ValueId weights = Op("Softmax", {scores}, {{"axis", axis}});
    const ValueId result =
        Op("MatMul", {weights, Heads({batch, Deviates(12) ? 1 : heads, keys, width})});
    if (result == kNoValue || editor_.TypeOf(result).rank() != 4) return result;
    return random_.OneIn(3) ? result : Op("Transpose", {result}, {{"perm", Permutation()}});
  }

 private:
  bool Deviates(int one_in) { return !is_exact_ && random_.OneIn(one_in); }

  ValueId Op(std::string op, std::vector<ValueId> inputs, Attributes attributes = {}) {
    if (std::ranges::count(inputs, kNoValue) > 0) return kNoValue;
    const ValueId result = editor_.Append(
        {.op = std::move(op), .inputs = std::move(inputs), .attributes = std::move(attributes)});
    // A graph output in the middle of a block tests that fusion keeps values which are still
    // needed.
    if (result != kNoValue && Deviates(40)) editor_.SetOutput(result, true);
    return result;
  }

  ValueId Commuting(const char* op, ValueId a, ValueId b) {
    return random_.OneIn(2) ? Op(op, {a, b}) : Op(op, {b, a});
  }

  // Adds a scalar constant. A few have a wrong value or extra axes, which fusion must notice.
  ValueId Number(double value) {
    const Dims dims(Deviates(12) ? random_.Between(1, 5) : 0, 1);
    return editor_.AddLiteral(SmallTensor(dtype_, dims, {Deviates(24) ? 1.5 * value : value}));
  }

  ValueId LastAxisWeight(const Dims& dims) {
    const Dims shape =
        is_exact_ ? Dims{dims.back()} : DrawVectorShape(random_, dims, dims.size() - 1);
    return editor_.AddInput(SmallType(dtype_, shape), !random_.OneIn(8));
  }

  ValueId Input(Dims dims) {
    const TensorType type = SmallType(dtype_, std::move(dims));
    return type.elements() > kMaxGeneratedElements ? kNoValue
                                                   : editor_.AddInput(type, random_.OneIn(8));
  }

  ValueId RowMean(ValueId x) {
    if (x == kNoValue) return x;
    NodeDraft draft = editor_.Draft(x);
    draft.AddSubject();
    const int rank = draft.subject.rank();
    draft.SetList("axes", {draft.Spell(Deviates(12) ? random_.Index(rank) : rank - 1, rank)}, 18);
    return editor_.Append("ReduceMean", draft, x);
  }

  Dims Permutation() {
    Dims permutation = {0, 2, 1, 3};
    if (random_.OneIn(2)) random_.Shuffle(permutation);
    return permutation;
  }

  // Returns a new value of this shape, which is mostly a Transpose of a new input.
  ValueId Heads(const Dims& dims) {
    if (random_.OneIn(3)) return Input(dims);
    const Dims permutation = Permutation();
    Dims stored(dims.size());
    for (size_t axis = 0; axis < dims.size(); ++axis) stored[permutation[axis]] = dims[axis];
    // Without the attribute, a Transpose reverses the axes.
    if (random_.OneIn(12)) return Op("Transpose", {Input({dims.rbegin(), dims.rend()})});
    return Op("Transpose", {Input(stored)}, {{"perm", permutation}});
  }

  GraphEditor& editor_;
  Random& random_;
  const bool is_exact_;
  const DType dtype_;
};

}  // namespace

bool AddAttentionBlock(GraphEditor& editor, bool is_exact) {
  return editor.graph.opset >= kErfSince &&
         ChainWriter(editor, is_exact,
                     !is_exact && editor.random().OneIn(4) ? DType::kFloat16 : DType::kFloat32)
                 .Attention() != kNoValue;
}

bool AddRowBlock(GraphEditor& editor, ValueId x, bool is_exact) {
  if (editor.graph.opset < kErfSince) return false;
  ChainWriter writer(editor, is_exact, editor.TypeOf(x).dtype());
  return (editor.random().OneIn(2) ? writer.Gelu(x) : writer.LayerNorm(x)) != kNoValue;
}

bool AddTransformerChain(GraphEditor& editor) {
  if (editor.graph.opset < kErfSince) return false;
  if (editor.random().OneIn(2)) return AddAttentionBlock(editor, /*is_exact=*/false);
  const ValueId x = DrawSubject(editor, *FindGenerator(editor.generators(), "Softmax"));
  return x != kNoValue &&
         DTypeSet{DType::kFloat32, DType::kFloat16}.contains(editor.TypeOf(x).dtype()) &&
         AddRowBlock(editor, x, /*is_exact=*/false);
}

}  // namespace temper

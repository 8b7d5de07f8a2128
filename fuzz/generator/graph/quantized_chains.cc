#include "fuzz/generator/graph/quantized_chains.h"

#include <cmath>

#include "fuzz/generator/graph/growth.h"
#include "fuzz/generator/history/coincidences.h"

namespace temper {
namespace {

// The first opset in which quantization may run along an axis.
constexpr int kFirstQuantizedOpset = 13;

class QuantizedChainWriter {
 public:
  explicit QuantizedChainWriter(GraphEditor& editor) : editor_(editor), random_(editor.random()) {}

  // Writes `op` with the shapes and attributes that its generator draws for floats.
  bool AddBetweenDequantizers(std::string_view op) {
    const Generator& generator = *FindGenerator(editor_.generators(), op);
    const TensorType type =
        DrawType(random_, generator.min_rank, generator.max_rank).With(DType::kFloat32);
    const ValueId x = AddDequantized(type.dims(), false, random_.OneIn(12) ? 0 : -1);
    if (x == kNoValue) return false;
    NodeDraft draft = editor_.Draft(x);
    if (!generator.draw(draft) || !editor_.Fits(draft.inputs[1].type)) return false;
    const Dims& weights = draft.inputs[1].type.dims();
    Node node{.op = std::string(op), .attributes = draft.attributes};
    node.inputs = {x, AddDequantized(weights, !random_.OneIn(12), DrawWeightAxis(node, weights))};
    if (node.inputs[1] == kNoValue) return false;
    if (draft.inputs.size() > 2)
      node.inputs.push_back(editor_.AddInput(draft.inputs[2].type, true));
    const ValueId product = editor_.Append(std::move(node));
    if (product == kNoValue) return false;
    !is_usual_&& random_.OneIn(3) ? AddEpilogue(product) : AddQuantizer(product);
    return true;
  }

  // Writes what dynamic quantization makes of a MatMul.
  bool AddScaledIntegerProduct() {
    const Generator& generator = *FindGenerator(editor_.generators(), "MatMulInteger");
    const ValueId sums = editor_.Append(generator.op, DrawSubject(editor_, generator));
    if (sums == kNoValue) return false;
    const DType dtype = random_.OneIn(8) ? DType::kFloat16 : DType::kFloat32;
    const ValueId reals = editor_.Append(
        {.op = "Cast", .inputs = {sums}, .attributes = {{"to", static_cast<int64_t>(dtype)}}});
    if (reals == kNoValue) return true;
    const ValueId scaled = AppendBroadcast("Mul", reals);
    if (scaled != kNoValue) AddEpilogue(scaled);
    return true;
  }

 private:
  DType DrawByteType() { return random_.OneOf({DType::kUint8, DType::kInt8}); }

  // Returns -1 for one scale, mostly the axis of the output's channels, and otherwise any axis.
  int DrawWeightAxis(const Node& node, const Dims& weights) {
    if (random_.OneIn(3)) return -1;
    if (random_.OneIn(3)) return random_.Index(weights.size());
    const bool is_first = node.op == "Conv" || NodeContext{node}.Flag("transB");
    return is_first ? 0 : static_cast<int>(weights.size()) - 1;
  }

  // Returns a new 8-bit tensor, dequantized along `axis`, or as a whole if that is negative.
  ValueId AddDequantized(const Dims& dims, bool is_constant, int axis) {
    using enum FillRule;
    const DType usual = is_constant ? DType::kInt8 : DType::kUint8;
    const DType dtype = is_usual_ ? usual : DrawByteType();
    const Dims parameters = axis < 0 ? Dims() : Dims{dims[axis]};
    Node node{.op = "DequantizeLinear"};
    if (axis >= 0) node.attributes["axis"] = int64_t{axis};
    node.inputs = {
        editor_.AddInput(SmallType(dtype, dims), is_constant,
                         random_.OneOf({kWide, kWide, kSpecial})),
        editor_.AddInput(SmallType(DType::kFloat32, parameters), !random_.OneIn(16), kPositive)};
    if (!random_.OneIn(4)) {
      // Quantizers mostly center signed weights on zero.
      const bool is_centered = dtype == DType::kInt8 && (is_usual_ || random_.OneIn(2));
      node.inputs.push_back(editor_.AddInput(SmallType(dtype, parameters), !random_.OneIn(16),
                                             is_centered ? kZeros : kWide));
    }
    for (const ValueId parameter : std::span(node.inputs).subspan(1))
      SometimesMakeNearlyUniform(editor_, parameter);
    return editor_.Append(std::move(node));
  }

  // The scale is near the size of a sum of products of bytes, so that few results saturate.
  void AddQuantizer(ValueId value) {
    const double scale = std::ldexp(1 + random_.Index(4) / 3.0, random_.Index(6) + 7);
    Node node{.op = "QuantizeLinear",
              .inputs = {value, editor_.AddLiteral(SmallTensor(DType::kFloat32, {}, {scale}))}};
    if (!random_.OneIn(6))
      node.inputs.push_back(editor_.AddInput(SmallType(DrawByteType(), {}), true, FillRule::kWide));
    if (random_.OneIn(16)) editor_.SetOutput(value, true);
    editor_.Append(std::move(node));
  }

  // Appends `op` with an operand that is a scalar, a vector or as large as `value`.
  ValueId AppendBroadcast(const char* op, ValueId value) {
    const TensorType type = editor_.TypeOf(value);
    Dims dims = type.dims();
    if (!dims.empty() && !random_.OneIn(4))
      dims = random_.OneIn(4) ? Dims() : DrawVectorShape(random_, dims, dims.size() - 1);
    Node node{.op = op,
              .inputs = {value, editor_.AddInput(SmallType(type.dtype(), dims), random_.OneIn(2))}};
    random_.Shuffle(node.inputs);
    return editor_.Append(std::move(node));
  }

  void AddEpilogue(ValueId end) {
    for (int addends = random_.Index(3); addends > 0 && end != kNoValue; --addends)
      end = AppendBroadcast("Add", end);
    if (random_.OneIn(2)) editor_.Append(random_.OneOf({"Relu", "Clip", "Gelu"}), end);
  }

  GraphEditor& editor_;
  Random& random_;
  // Most real layers have unsigned inputs, signed weights around zero, and a quantized output.
  const bool is_usual_ = random_.OneIn(2);
};

}  // namespace

bool AddQuantizedChain(GraphEditor& editor) {
  // A catalog for gradients leaves out the operators that have none.
  if (editor.graph.opset < kFirstQuantizedOpset ||
      FindGenerator(editor.generators(), "DequantizeLinear")->frequency == 0)
    return false;
  QuantizedChainWriter writer(editor);
  return editor.random().OneIn(4) ? writer.AddScaledIntegerProduct()
                                  : writer.AddBetweenDequantizers(
                                        editor.random().OneOf({"Conv", "Conv", "Gemm", "MatMul"}));
}

}  // namespace temper

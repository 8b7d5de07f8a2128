#include "runtime/train/fixed_constants.h"

#include <limits>

#include "runtime/graph/structure.h"
#include "runtime/graph/subgraph.h"
#include "runtime/tensor/convert.h"
#include "runtime/train/forms.h"

namespace temper {
namespace {

constexpr std::string_view kMask = "a mask";
constexpr std::string_view kNormalization = "a mean or deviation";
constexpr std::string_view kSetting = "an operator's setting";

bool IsOneOf(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, op) != ops.end();
}

bool IsArithmetic(std::string_view op) { return IsOneOf(op, {"Add", "Sub", "Mul", "Div"}); }

// A convolution or a matrix product.
bool IsLayer(std::string_view op) {
  return IsOneOf(op, {"Conv", "ConvTranspose", "Gemm", "MatMul", "Einsum", "LSTM", "GRU", "RNN"});
}

// An operator that may stand between an input's normalization and the first layer.
bool OnlyRearranges(std::string_view op) {
  return IsOneOf(op, {"Identity", "Cast", "CastLike", "Reshape", "Flatten", "Squeeze", "Unsqueeze",
                      "Transpose", "Slice", "Split", "Concat", "Gather", "Pad", "Resize", "Clip",
                      "SpaceToDepth", "AveragePool", "MaxPool", kDropoutOp});
}

// An additive mask has infinities, numbers that stand for them, or only 0 and one large negative
// number.
bool IsAdditiveMask(const std::vector<double>& values) {
  if (values.empty()) return false;
  const auto [low, high] = std::ranges::minmax(values);
  if (low <= -1e9 || high == std::numeric_limits<double>::infinity()) return true;
  return low <= -100 && high == 0 &&
         std::ranges::all_of(values, [low](double x) { return x == low || x == 0; });
}

bool HasZerosAndOnesOnly(const std::vector<double>& values) {
  const auto zeros = std::ranges::count(values, 0), ones = std::ranges::count(values, 1);
  return zeros > 0 && ones > 0 && zeros + ones == std::ssize(values);
}

// What a value is computed from.
struct Source {
  enum class Kind : uint8_t {
    kConstant,  // From constants alone, of which at most one is a candidate.
    kInput,     // From the model's inputs, and from no weight.
    kWeights,
  };

  Kind kind = Kind::kConstant;
  ValueId candidate = kNoValue;  // Of a kConstant.
  // Of a kInput: the candidates that have shifted or scaled it. They are its normalization if it
  // goes on into a layer, and otherwise weights.
  std::set<ValueId> undecided;
  // Of a kInput: it was combined with itself, as in a LayerNormalization that is spelled out.
  bool is_combined = false;
  ValueId subtracted = kNoValue;  // The candidate that the value's own node has subtracted.
};
using enum Source::Kind;

// Follows the values through a graph in order. For `Conv(Mul(Sub(x, mean), scale), w)`, Sub fixes
// `mean` at once, Mul leaves `scale` undecided, and Conv fixes it.
class Finder {
 public:
  Finder(const Graph& model, const std::set<ValueId>& candidates)
      : model_(model), candidates_(candidates) {}

  std::map<ValueId, std::string_view> Run() && {
    std::vector<Source> sources(model_.values.size());
    for (const Port& input : model_.inputs) sources[input.value].kind = kInput;
    for (const ValueId id : candidates_) {
      sources[id].candidate = id;
      if (IsAdditiveMask(ValuesOf(id))) fixed_[id] = kMask;
    }
    Walk(model_, std::move(sources));
    // A model such as `Sub(x, w)` has nothing else that could be meant to learn.
    const Uses uses(model_);
    const bool has_weight = has_layer_ || std::ranges::any_of(candidates_, [&](ValueId id) {
                              return uses.count(id) > 0 && !fixed_.contains(id);
                            });
    std::erase_if(fixed_, [&](const auto& entry) {
      return !has_weight && entry.second != kSetting && !IsAdditiveMask(ValuesOf(entry.first));
    });
    return fixed_;
  }

 private:
  std::vector<double> ValuesOf(ValueId id) const { return ToDoubles(model_.values[id].constant); }

  // As a value for each channel does.
  bool VariesAlongOneAxis(ValueId id) const {
    return std::ranges::count_if(model_.values[id].constant.dims(),
                                 [](int64_t size) { return size > 1; }) <= 1;
  }

  bool IsOpen(ValueId candidate) const {
    return candidate != kNoValue && !fixed_.contains(candidate);
  }

  void Fix(ValueId candidate, std::string_view what) {
    if (candidate != kNoValue) fixed_.emplace(candidate, what);
  }

  void Walk(const Graph& graph, std::vector<Source> sources) {
    const Uses uses(graph);
    for (const Node& node : graph.nodes) {
      std::vector<Source> operands;
      operands.reserve(node.inputs.size());
      for (const ValueId id : node.inputs)
        operands.push_back(id == kNoValue ? Source() : sources[id]);
      const int reader =
          node.output(0) == kNoValue ? Uses::kNoNode : uses.sole_reader(node.output(0));
      FixSettingsAndMasks(node.op, operands,
                          reader == Uses::kNoNode ? std::string_view() : graph.nodes[reader].op);
      const Source result = Visit(node, operands);
      for (const ValueId id : node.outputs) {
        if (id != kNoValue) sources[id] = result;
      }
    }
  }

  // `next_op` is that of the result's only reader.
  void FixSettingsAndMasks(std::string_view op, std::span<const Source> operands,
                           std::string_view next_op) {
    for (size_t i = 0; i < operands.size(); ++i) {
      const ValueId id = operands[i].candidate;
      if (!IsOpen(id)) continue;
      const bool is_epsilon = IsOneOf(op, {"Add", "Max"}) && next_op == "Sqrt" &&
                              model_.values[id].constant.elements() == 1 && ValuesOf(id)[0] <= 1e-3;
      if (is_epsilon || (i > 0 && IsOneOf(op, {"Pow", "Clip", "Pad", kDropoutOp})))
        Fix(id, kSetting);
      if (IsOneOf(op, {"Mul", "Sub"}) && HasZerosAndOnesOnly(ValuesOf(id))) Fix(id, kMask);
    }
  }

  Source Visit(const Node& node, std::span<const Source> operands) {
    const auto subgraphs = SubgraphsOf(node);
    for (const auto& [attribute, subgraph] : subgraphs) {
      std::vector<Source> inner(subgraph->values.size());
      for (const Port& input : subgraph->inputs) inner[input.value].kind = kWeights;
      for (int i = 1; i <= node.captures; ++i)
        inner[subgraph->inputs.end()[-i].value] = operands.end()[-i];
      Walk(*subgraph, std::move(inner));
    }
    if (!subgraphs.empty()) return {kWeights};
    if (IsOneOf(node.op, {"Shape", "Size"})) return {};
    if (IsLayer(node.op)) {
      has_layer_ = true;
      for (const Source& operand : operands) {
        for (const ValueId id : operand.undecided) Fix(id, kNormalization);
      }
      return {kWeights};
    }
    if (IsArithmetic(node.op) && operands.size() == 2) return VisitArithmetic(node.op, operands);
    return Merge(node.op == "CastLike" ? operands.first(1) : operands, OnlyRearranges(node.op));
  }

  Source VisitArithmetic(std::string_view op, std::span<const Source> operands) {
    const bool swaps = operands[0].kind == kConstant && IsOneOf(op, {"Add", "Mul"});
    const Source &data = operands[swaps ? 1 : 0], &other = operands[swaps ? 0 : 1];
    if (data.kind == kConstant || other.kind != kConstant) {
      const bool combines = data.kind != kConstant;
      Source result = Merge(operands, /*keeps_undecided=*/!combines);
      result.is_combined |= combines;
      return result;
    }
    const ValueId id = other.candidate;
    if (!IsOpen(id)) return Merge(operands, /*keeps_undecided=*/true);
    const bool is_per_channel = VariesAlongOneAxis(id);
    if (op == "Div" && data.subtracted != kNoValue) {  // This holds anywhere in the model.
      Fix(data.subtracted, kNormalization);
      Fix(id, kNormalization);
    } else if (data.kind == kInput && is_per_channel && IsOneOf(op, {"Sub", "Div"})) {
      Fix(id, kNormalization);
    }
    Source result = data;
    result.subtracted = op == "Sub" ? id : kNoValue;
    if (!IsOpen(id)) return result;
    if (data.kind == kInput && !data.is_combined && MayNormalize(op, id)) {
      result.undecided.insert(id);
      return result;
    }
    return {.kind = kWeights, .subtracted = result.subtracted};
  }

  // A new bias is all zeros, a new scale all ones, and an embedding of positions has two axes.
  bool MayNormalize(std::string_view op, ValueId id) const {
    if (IsOneOf(op, {"Sub", "Div"})) return true;
    const std::vector<double> values = ValuesOf(id);
    const bool is_scale = op == "Mul";
    return VariesAlongOneAxis(id) &&
           std::ranges::count(values, is_scale ? 1 : 0) < std::ssize(values) &&
           (!is_scale || std::ranges::min(values) > 0);
  }

  Source Merge(std::span<const Source> operands, bool keeps_undecided) const {
    Source result;
    for (const Source& operand : operands) {
      result.kind = std::max(result.kind, operand.kind);
      result.is_combined |= operand.is_combined;
      for (const ValueId id : operand.undecided) {
        if (!IsOpen(id)) continue;
        if (!keeps_undecided) return {kWeights};
        result.undecided.insert(id);
      }
      if (!IsOpen(operand.candidate)) continue;
      if (result.candidate != kNoValue && result.candidate != operand.candidate) return {kWeights};
      result.candidate = operand.candidate;
    }
    const bool has_weight =
        result.kind == kWeights || (result.kind == kInput && result.candidate != kNoValue);
    return has_weight ? Source{kWeights} : result;
  }

  const Graph& model_;
  const std::set<ValueId>& candidates_;
  std::map<ValueId, std::string_view> fixed_;
  bool has_layer_ = false;
};

}  // namespace

std::map<ValueId, std::string_view> FindFixedConstants(const Graph& graph,
                                                       const std::set<ValueId>& candidates) {
  return Finder(graph, candidates).Run();
}

}  // namespace temper

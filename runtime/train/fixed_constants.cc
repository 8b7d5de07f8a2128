#include "runtime/train/fixed_constants.h"

#include <limits>

#include "runtime/autodiff/training_form.h"
#include "runtime/graph/structure.h"
#include "runtime/graph/subgraph.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

constexpr std::string_view kMask = "a mask";
constexpr std::string_view kNormalization = "a mean or deviation";
constexpr std::string_view kSetting = "an operator's setting";
// The largest value that counts as an epsilon: 0.001, with room for a narrow type to round it up.
constexpr double kMaxEpsilon = 1.005e-3;

bool IsOneOf(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, op) != ops.end();
}

bool IsArithmetic(std::string_view op) { return IsOneOf(op, {"Add", "Sub", "Mul", "Div"}); }

// In this file, a "layer" is a convolution, a matrix product or a recurrent operator.
bool IsLayer(std::string_view op) {
  return IsOneOf(op, {"Conv", "ConvTranspose", "Gemm", "MatMul", "Einsum", "LSTM", "GRU", "RNN"});
}

// Whether the operator may stand between an input's normalization and the first layer.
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

// Whether Trilu or Log would make a mask of these values. They may be the same throughout.
bool IsMaskToBeShaped(const std::vector<double>& values) {
  if (values.empty()) return false;
  const auto [low, high] = std::ranges::minmax(values);
  return HasZerosAndOnesOnly(values) || (low == high && (low == 1 || low <= -100));
}

// Describes the only node that reads a result. `op` is empty unless there is exactly one.
struct Reader {
  std::string_view op;
  bool is_second_operand = false;  // The result is a Div's divisor, or what a Sub subtracts.
};

Reader ReaderOf(const Graph& graph, const Uses& uses, ValueId id) {
  const int reader = id == kNoValue ? Uses::kNoNode : uses.sole_reader(id);
  if (reader == Uses::kNoNode) return {};
  return {graph.nodes[reader].op, graph.nodes[reader].input(1) == id};
}

// What a value is computed from. A "candidate" is an initializer that may be a weight, and it is
// "open" as long as it has not been found to be fixed.
struct Source {
  enum class Kind : uint8_t {
    kConstant,  // From constants alone, of which at most one is a candidate.
    kInput,     // From the model's inputs, and from no weight.
    kWeights,   // From at least one weight.
  };

  Kind kind = Kind::kConstant;
  ValueId candidate = kNoValue;  // For kConstant: that candidate, if there is one.
  // For kInput: the candidates that have shifted or scaled it. They are its normalization if it
  // goes on into a layer, and otherwise weights.
  std::set<ValueId> undecided;
  // For kInput: it was combined with itself, as in a LayerNormalization that is spelled out.
  bool is_combined = false;
  ValueId subtracted = kNoValue;  // The candidate that the value's own node has subtracted.
  bool is_centered = false;       // The value's own node has subtracted a constant of any kind.
  // For kConstant: more was done to it than to rearrange it or keep it from 0, as when a weight is
  // squared for its norm.
  bool is_transformed = false;
  // For kConstant: the root of a fixed variance is among its factors or divisors.
  bool has_deviation = false;
};
using enum Source::Kind;

// Visits the nodes in order, works out the Source of each result, and marks candidates as fixed
// where a rule applies. In `Conv(Add(Mul(x, scale), shift), w)`, Mul and Add leave `scale` and
// `shift` undecided, since they could be weights. Conv then fixes both, because they lie between
// the input and the first layer. With Tanh in the place of Conv, both would be trained.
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
    // If that leaves nothing to train, as in the model `Sub(x, w)`, the doubtful ones are weights.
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

  // Whether the constant could hold one value for each channel.
  bool VariesAlongOneAxis(ValueId id) const {
    return std::ranges::count_if(model_.values[id].constant.dims(),
                                 [](int64_t size) { return size > 1; }) <= 1;
  }

  // Whether `candidate` is one, and has not been found to be fixed.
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
      const Reader reader = ReaderOf(graph, uses, node.output(0));
      FixSettingsAndMasks(node.op, operands, reader);
      FixStatistics(node, operands, uses, reader);
      Source result = Visit(node, operands);
      if (result.kind == kConstant) NoteHowConstantIsMade(node.op, operands, result);
      for (const ValueId id : node.outputs) {
        if (id != kNoValue) sources[id] = result;
      }
    }
  }

  // An epsilon is one small value that keeps a divisor, a root or a logarithm away from 0. A small
  // bias with one element is none, because its sum is not used in such a way.
  bool IsEpsilon(ValueId id, std::string_view op, std::span<const Source> operands,
                 const Reader& reader) const {
    if (!IsOneOf(op, {"Add", "Max"}) || model_.values[id].constant.elements() != 1) return false;
    const double value = ValuesOf(id)[0];
    if (value > kMaxEpsilon) return false;
    if (reader.op == "Sqrt") return true;
    const bool guards = op == "Max" || IsOneOf(reader.op, {"Log", "Reciprocal"}) ||
                        (reader.op == "Div" && reader.is_second_operand) ||
                        std::ranges::count(operands, kConstant, &Source::kind) > 1;
    return value > 0 && guards;
  }

  void FixSettingsAndMasks(std::string_view op, std::span<const Source> operands,
                           const Reader& reader) {
    for (size_t i = 0; i < operands.size(); ++i) {
      const ValueId id = operands[i].candidate;
      if (!IsOpen(id)) continue;
      if (IsEpsilon(id, op, operands, reader) ||
          (i > 0 && IsOneOf(op, {"Pow", "Clip", "Pad", kDropoutOp})))
        Fix(id, kSetting);
      if (IsOneOf(op, {"Mul", "Sub"}) && HasZerosAndOnesOnly(ValuesOf(id))) Fix(id, kMask);
      if (IsOneOf(op, {"Log", "Trilu"}) && !operands[i].is_transformed &&
          IsMaskToBeShaped(ValuesOf(id)))
        Fix(id, kMask);
    }
  }

  // Finds the variance in `scale = g / Sqrt(variance + epsilon)`, and the mean in
  // `b - mean * scale`. Of the two factors, `scale` is the one that another node reads too.
  void FixStatistics(const Node& node, std::span<const Source> operands, const Uses& uses,
                     const Reader& reader) {
    const bool is_subtracted_product = IsOneOf(node.op, {"Mul", "Div"}) && operands.size() == 2 &&
                                       reader.op == "Sub" && reader.is_second_operand;
    for (size_t i = 0; i < operands.size(); ++i) {
      const ValueId id = operands[i].candidate;
      if (!IsOpen(id) || operands[i].is_transformed) continue;
      const bool is_variance = IsOneOf(node.op, {"Sqrt", "Log"}) &&
                               std::ranges::none_of(ValuesOf(id), [](double x) { return x < 0; });
      const bool is_mean = is_subtracted_product && operands[1 - i].has_deviation &&
                           uses.count(node.inputs[1 - i]) > 1;
      if (is_variance || is_mean) Fix(id, kNormalization);
    }
  }

  // Sets `is_transformed` and `has_deviation` for the result of a node that reads only constants.
  void NoteHowConstantIsMade(std::string_view op, std::span<const Source> operands,
                             Source& result) const {
    const bool keeps_values = OnlyRearranges(op) || IsOneOf(op, {"Add", "Max", "Expand"});
    for (const Source& operand : operands) {
      if (IsOpen(operand.candidate))
        result.is_transformed |= operand.is_transformed || !keeps_values;
      if (keeps_values || IsOneOf(op, {"Mul", "Div", "Reciprocal"}))
        result.has_deviation |= operand.has_deviation;
    }
    result.has_deviation |= op == "Sqrt" && result.candidate == kNoValue;
  }

  // Returns the Source of the node's results.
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

  // The same for Add, Sub, Mul and Div, by which a model may normalize its data.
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
    if (other.has_deviation && IsOneOf(op, {"Mul", "Div"})) Fix(data.subtracted, kNormalization);
    if (!IsOpen(id)) {
      Source result = Merge(operands, /*keeps_undecided=*/true);
      result.is_centered = op == "Sub";
      return result;
    }
    const bool is_per_channel = VariesAlongOneAxis(id);
    const bool scales_centered_input = op == "Mul" && data.kind == kInput && data.is_centered &&
                                       !data.is_combined && !other.has_deviation &&
                                       MayBeInverseDeviation(id);
    // `(x - mean) / deviation` is a normalization anywhere in the model, not only at its input.
    if ((op == "Div" && data.subtracted != kNoValue) || scales_centered_input) {
      Fix(data.subtracted, kNormalization);
      Fix(id, kNormalization);
    } else if (data.kind == kInput && is_per_channel && IsOneOf(op, {"Sub", "Div"})) {
      Fix(id, kNormalization);
    }
    Source result = data;
    result.is_centered = op == "Sub";
    result.subtracted = result.is_centered ? id : kNoValue;
    if (!IsOpen(id)) return result;
    if (data.kind == kInput && !data.is_combined && MayNormalize(op, id)) {
      result.undecided.insert(id);
      return result;
    }
    return {.kind = kWeights, .subtracted = result.subtracted};
  }

  // An inverse deviation is positive. A scale of all ones is an untrained weight.
  bool MayBeInverseDeviation(ValueId id) const {
    const std::vector<double> values = ValuesOf(id);
    return std::ranges::count(values, 1) < std::ssize(values) && std::ranges::min(values) > 0;
  }

  // Whether `op` with this candidate could normalize an input. A shift of all zeros is an untrained
  // bias, and one that varies along two axes is an embedding of positions.
  bool MayNormalize(std::string_view op, ValueId id) const {
    if (IsOneOf(op, {"Sub", "Div"})) return true;
    if (!VariesAlongOneAxis(id)) return false;
    return op == "Mul" ? MayBeInverseDeviation(id)
                       : std::ranges::any_of(ValuesOf(id), [](double x) { return x != 0; });
  }

  // Returns the Source of a result for which no rule applies. Unless `keeps_undecided` is set,
  // undecided candidates among the operands count as weights from here on.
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

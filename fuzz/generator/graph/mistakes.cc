#include "fuzz/generator/graph/mistakes.h"

#include <array>
#include <utility>

#include "fuzz/generator/graph/growth.h"
#include "runtime/graph/subgraph.h"

namespace temper {
namespace {

// Appends a valid node of one of `ops`, and makes `run` state an error that names that node.
// Returns null if no such node fits.
Node* AppendNodeToBreak(GraphEditor& editor, RunGraphStep& run,
                        std::initializer_list<std::string_view> ops) {
  const std::string_view op = editor.random().OneOf(ops);
  const ValueId result =
      editor.Append(op, DrawSubject(editor, *FindGenerator(editor.generators(), op)));
  if (result == kNoValue) return nullptr;
  editor.SetOutput(result, true);
  run.error = absl::StrCat("'", editor.graph.NameOf(result), "'");
  return &editor.graph.nodes.back();
}

bool AxisOutOfRange(GraphEditor& editor, RunGraphStep& run) {
  Node* node = AppendNodeToBreak(editor, run, {"Concat", "Softmax", "Gather", "Split", "Flatten"});
  if (node == nullptr) return false;
  const int64_t rank = editor.TypeOf(node->inputs[0]).rank();
  node->attributes["axis"] = editor.random().OneOf(
      {node->op == "Flatten" ? rank + 1 : rank, -rank - 1, std::numeric_limits<int64_t>::min()});
  return true;
}

bool BadWindow(GraphEditor& editor, RunGraphStep& run) {
  Node* node = AppendNodeToBreak(editor, run, {"Conv", "ConvTranspose", "MaxPool", "AveragePool"});
  if (node == nullptr) return false;
  const size_t rank = editor.TypeOf(node->inputs[0]).rank() - 2;
  using Setting = std::pair<const char*, Attribute>;
  const auto [name, value] =
      editor.random().OneOf<Setting>({{"strides", Dims(rank, 0)},
                                      {"strides", Dims(rank + 1, 1)},
                                      {"pads", Dims(2 * rank, -1)},
                                      {"pads", Dims(rank, 1)},
                                      {"pads", Dims(2 * rank, int64_t{1} << 62)},
                                      {"kernel_shape", Dims(rank, 0)},
                                      {"auto_pad", "SAME"},
                                      {"group", int64_t{0}}});
  node->attributes[name] = value;
  return true;
}

bool MismatchedOperand(GraphEditor& editor, RunGraphStep& run) {
  const Node* node =
      AppendNodeToBreak(editor, run, {"Conv", "ConvTranspose", "Gemm", "BatchNormalization"});
  if (node == nullptr) return false;
  const TensorType type = editor.TypeOf(node->inputs[1]);
  Dims dims = type.dims();
  const int way = editor.random().Index(3);
  if (way == 0) dims.push_back(1);
  // Every axis grows, so the one that must match the first input grows too.
  for (int64_t& dim : dims) dim += way == 1 ? 1 : 0;
  const TensorType wrong = SmallType(way == 2 ? DType::kBool : type.dtype(), dims);
  const ValueId operand = editor.AddInput(wrong, true);
  editor.graph.nodes.back().inputs[1] = operand;
  return true;
}

// Where ONNX wants equal extents, a 1 must not broadcast.
bool NarrowOperand(GraphEditor& editor, RunGraphStep& run) {
  constexpr int kListsBroadcastSince = 8;
  const Node* node =
      editor.graph.opset < kListsBroadcastSince
          ? AppendNodeToBreak(editor, run, {"Sum", "Mean", "Min", "Max"})
          : AppendNodeToBreak(editor, run,
                              {"Concat", "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"});
  if (node == nullptr || node->inputs.size() < 2) return false;
  const TensorType type = editor.TypeOf(node->inputs[1]);
  if (type.rank() == 0) return false;
  Dims dims = type.dims();
  const int axis = editor.random().Index(dims.size());
  const bool may_differ = node->op == "Concat" &&
                          (NodeContext{*node}.Int("axis", 1) + type.rank()) % type.rank() == axis;
  if (may_differ || std::exchange(dims[axis], 1) <= 1) return false;
  const ValueId operand = editor.AddInput(SmallType(type.dtype(), dims), true, FillRule::kZeros);
  editor.graph.nodes.back().inputs[1] = operand;
  return true;
}

bool BadLiteral(GraphEditor& editor, RunGraphStep& run) {
  const Node* node = AppendNodeToBreak(editor, run, {"Gather", "Reshape", "ConstantOfShape"});
  if (node == nullptr || node->inputs.size() != (node->op == "ConstantOfShape" ? 1 : 2) ||
      editor.TypeOf(node->outputs[0]).empty())
    return false;
  const int64_t elements = editor.TypeOf(node->inputs[0]).elements();
  constexpr int64_t kHuge = int64_t{1} << 32;
  const Dims values = node->op == "ConstantOfShape"
                          ? editor.random().OneOf<Dims>({{-1}, {kHuge, kHuge}, {kHuge << 30}})
                          : Dims{editor.random().OneOf({elements + 1, -elements - 2, kHuge})};
  const ValueId literal =
      editor.AddInput(SmallType(DType::kInt64, {std::ssize(values)}), editor.random().OneIn(2));
  editor.data[editor.graph.values[literal].name].literal = IndexTensor(values);
  editor.graph.nodes.back().inputs.back() = literal;
  return true;
}

bool BadNode(GraphEditor& editor, RunGraphStep& run) {
  Random& random = editor.random();
  Node& node = random.Pick(editor.graph.nodes);
  run.error = absl::StrCat("'", editor.graph.NameOf(node), "'");
  switch (random.Index(7)) {
    case 0:
      node.op += "V9";
      return true;
    case 1:
      node.attributes["no_such_attribute"] = int64_t{1};
      return true;
    case 2:
      node.attributes["axis"] = 1.5F;
      return true;
    case 3:
      node.inputs.push_back(editor.graph.AddValue({.name = "undefined"}));
      return true;
    case 4:
      node.inputs.push_back(node.outputs[0]);
      return true;
    case 5:
      node.outputs.push_back(node.outputs[0]);
      return true;
    default:
      break;
  }
  // Leaving out the first input is a mistake, except in a Loop.
  if (node.inputs.empty() || !SubgraphsOf(node).empty()) return false;
  node.inputs[0] = kNoValue;
  return true;
}

bool BadInput(GraphEditor& editor, RunGraphStep& run) {
  const Node& node = editor.graph.nodes.front();
  const std::string name(editor.graph.NameOf(node.input(0)));
  const auto source = editor.data.find(name);
  if (source == editor.data.end() || source->second.constant) return false;
  const TensorType type = source->second.type;
  std::ranges::find(editor.graph.inputs, name, &Port::name)->declared = DeclaredType::Exactly(type);
  run.error = absl::StrCat("input '", name, "'");
  Dims dims = type.dims();
  switch (editor.random().Index(4)) {
    case 0:
      run.omit = {name};
      return true;
    case 1:
      run.inputs[name].type =
          type.With(type.dtype() == DType::kInt8 ? DType::kFloat32 : DType::kInt8);
      return true;
    case 2:
      run.inputs["surplus"].type = type;
      run.error = "'surplus'";
      return true;
    default:
      break;
  }
  if (dims.empty() || editor.random().OneIn(2)) {
    dims.push_back(1);
  } else {
    ++editor.random().Pick(dims);
  }
  run.inputs[name].type = SmallType(type.dtype(), dims);
  return true;
}

Dims NearbyDims(Dims dims, Random& random) {
  if (dims.empty() || random.OneIn(8)) {
    dims.insert(dims.begin() + random.Index(dims.size() + 1), random.Between(1, 2));
  } else if (random.OneIn(8)) {
    dims.erase(dims.begin() + random.Index(dims.size()));
  } else {
    // A loop over the axes that is off by one misses the first or the last.
    int64_t& dim = *random.OneOf({&dims.front(), &dims.back(), &random.Pick(dims)});
    dim = random.OneOf<int64_t>({1, std::max<int64_t>(dim - 1, 0), dim + 1, 2 * dim + 2});
  }
  return dims;
}

// Returns false if the chosen operand cannot be given another shape.
bool ReshapeOperand(GraphEditor& editor) {
  Random& random = editor.random();
  const Node& node = editor.graph.nodes.back();
  const size_t input = random.Index(node.inputs.size());
  if (node.inputs[input] == kNoValue) return false;
  const TensorType type = editor.TypeOf(node.inputs[input]);
  const absl::StatusOr<TensorType> other =
      TensorType::Make(type.dtype(), NearbyDims(type.dims(), random));
  if (!other.ok() || *other == type || other->elements() > kMaxGeneratedElements) return false;
  const ValueId operand = editor.AddInput(*other, random.OneIn(2));
  if (editor.IsPinnedInput(node, input)) {
    const std::vector<double> elements(other->elements(), random.Index(2));
    editor.data[editor.graph.values[operand].name].literal =
        SmallTensor(type.dtype(), other->dims(), elements);
  }
  editor.graph.nodes.back().inputs[input] = operand;
  return true;
}

}  // namespace

bool AddMistake(GraphEditor& editor, RunGraphStep& run) {
  constexpr std::array kMistakes = {AxisOutOfRange, BadWindow, MismatchedOperand, NarrowOperand,
                                    BadLiteral,     BadNode,   BadInput};
  return editor.random().Pick(kMistakes)(editor, run);
}

bool ReshapeAnOperand(GraphEditor& editor) {
  constexpr int kAttempts = 4;
  const Node& node = editor.graph.nodes.back();
  if (node.inputs.size() < 2 || !SubgraphsOf(node).empty()) return false;
  std::optional<GraphEditor> reshaped;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    GraphEditor trial = editor;
    if (ReshapeOperand(trial) && reshaped.emplace(std::move(trial)).Analyze()) break;
  }
  if (!reshaped) return false;
  editor = *std::move(reshaped);
  return true;
}

}  // namespace temper

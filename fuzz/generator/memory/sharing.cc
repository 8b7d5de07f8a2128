#include "fuzz/generator/memory/sharing.h"

#include <algorithm>
#include <utility>

#include "fuzz/generator/graph/forks.h"
#include "fuzz/generator/graph/growth.h"
#include "runtime/graph/builder.h"
#include "runtime/graph/structure.h"
#include "runtime/graph/subgraph.h"

namespace temper {
namespace {

// Mostly picks one of the latest values, so that chains form and each value has several readers.
ValueId PickSharedValue(GraphEditor& editor) {
  Random& random = editor.random();
  std::vector<ValueId> values = editor.Activations();
  std::erase_if(values, [&](ValueId id) { return !IsFloat(editor.TypeOf(id).dtype()); });
  if (values.empty() || random.OneIn(16)) {
    const TensorType type = DrawType(random, 1, 4);
    const DType dtype = IsFloat(type.dtype()) ? type.dtype() : DType::kFloat32;
    return editor.AddInput(
        random.OneIn(2) ? type.With(dtype) : SmallType(dtype, {random.Between(1, 4), 12}), false);
  }
  const size_t recent = std::min<size_t>(values.size(), random.OneOf({1, 1, 3, 100}));
  const ValueId value = values.end()[-1 - random.Index(recent)];
  if (!random.OneIn(4)) editor.SetOutput(value, false);  // An output never shares its memory.
  return value;
}

ValueId PickOfSameType(GraphEditor& editor, ValueId value) {
  std::vector<ValueId> values = editor.Activations();
  std::erase_if(values, [&](ValueId id) { return editor.TypeOf(id) != editor.TypeOf(value); });
  if (!values.empty() && !editor.random().OneIn(8)) return editor.random().Pick(values);
  return editor.AddInput(TensorType(editor.TypeOf(value)), editor.random().OneIn(2));
}

ValueId AppendOneOf(GraphEditor& editor, ValueId value, std::initializer_list<const char*> ops) {
  return editor.Append(editor.random().OneOf(ops), value);
}

ValueId AppendView(GraphEditor& editor, ValueId value) {
  return AppendOneOf(editor, value, {"Reshape", "Flatten", "Unsqueeze", "Squeeze", "Identity"});
}

ValueId AppendInPlace(GraphEditor& editor, ValueId value) {
  if (editor.random().OneIn(4))
    return AppendOneOf(editor, value, {"BatchNormalization", "LayerNormalization", "Clip", "Mul"});
  return AppendOneOf(editor, value, {"Relu", "Neg", "Abs", "Tanh", "Sigmoid"});
}

ValueId AppendJoin(GraphEditor& editor, ValueId a, ValueId b) {
  if (a == kNoValue || b == kNoValue ||
      !editor.Accepts(*FindGenerator(editor.generators(), "Sub"), editor.TypeOf(a)))
    return kNoValue;
  if (editor.random().OneIn(2)) std::swap(a, b);
  return editor.Append({.op = editor.random().OneOf({"Add", "Sub", "Mul"}), .inputs = {a, b}});
}

// With `is_late`, only a run knows the shape, so the plan is split here.
ValueId AppendShaped(GraphEditor& editor, ValueId value, const Dims& dims, bool is_late) {
  if (value == kNoValue || editor.TypeOf(value).empty()) return kNoValue;
  const Tensor literal = IndexTensor(dims);
  const ValueId shape = editor.AddInput(literal.type(), !is_late);
  editor.data.at(editor.graph.values[shape].name).literal = literal;
  return editor.Append({.op = "Reshape", .inputs = {value, shape}});
}

// Works on a view of a value, and then meets the value itself or another of its shape again.
ValueId AppendDetour(GraphEditor& editor, ValueId value) {
  Random& random = editor.random();
  const Dims dims = editor.TypeOf(value).dims();
  ValueId end = AppendView(editor, value);
  if (!random.OneIn(4)) end = editor.Append(random.OneOf({"Relu", "Neg", "Tanh"}), end);
  end = AppendShaped(editor, end, dims, random.OneIn(6));
  return AppendJoin(editor, end, random.OneIn(2) ? value : PickOfSameType(editor, value));
}

// Finishes a subgraph with a few nodes on `names`, all of which have `type`. Each of its results is
// any of those values, so it may be an input, a captured value or another result.
Subgraph FinishBody(GraphBuilder& body, std::vector<std::string> names, const TensorType& type,
                    int results, Random& random) {
  for (int index = random.Index(5); index > 0; --index) {
    const std::string name = absl::StrCat("body_t", index);
    if (random.OneIn(2)) {
      body.AddNode(random.OneOf({"Neg", "Relu", "Tanh"}), {names.back()}, {name});
    } else {
      body.AddNode(random.OneOf({"Add", "Sub"}), {random.Pick(names), random.Pick(names)}, {name});
    }
    names.push_back(name);
  }
  for (int index = 0; index < results; ++index) {
    const std::string name = absl::StrCat("body_r", index);
    body.AddNode("Identity", {random.OneIn(3) ? names.back() : random.Pick(names)}, {name})
        .AddOutput(name, DeclaredType::Exactly(type));
  }
  return std::make_shared<const Graph>(body.Build());
}

ValueId AppendControlFlow(GraphEditor& editor, ValueId value) {
  Random& random = editor.random();
  const TensorType type = editor.TypeOf(value);
  const int opset = editor.graph.opset;
  if (type.dtype() == DType::kBFloat16) return kNoValue;
  std::vector<std::string> names = {editor.graph.values[PickOfSameType(editor, value)].name};
  int outputs = static_cast<int>(random.Between(1, 3));
  Node node;
  if (random.OneIn(3)) {
    node = {.op = "If", .inputs = {editor.AddInput(SmallType(DType::kBool, {}), random.OneIn(6))}};
    names.push_back(editor.graph.values[value].name);
    for (const char* attribute : {"then_branch", "else_branch"}) {
      GraphBuilder branch(opset);
      node.attributes[attribute] = FinishBody(branch, names, type, outputs, random);
    }
  } else {
    const double trips = random.OneOf({0, 1, 2, 3, 4, 4, 9});
    node = {.op = "Loop",
            .inputs = {editor.AddLiteral(SmallTensor(DType::kInt64, {}, {trips})), kNoValue}};
    if (node.inputs[0] == kNoValue) return kNoValue;
    const DeclaredType condition = DeclaredType::Exactly(SmallType(DType::kBool, {}));
    GraphBuilder body(opset);
    body.AddInput("body_trip", DeclaredType::Exactly(SmallType(DType::kInt64, {})))
        .AddInput("body_before", condition)
        .AddNode("Identity", {"body_before"}, {"body_after"})
        .AddOutput("body_after", condition);
    for (int state = 0; state < outputs; ++state) {
      node.inputs.push_back(state == 0 ? value : PickOfSameType(editor, value));
      body.AddInput(names.emplace_back(absl::StrCat("body_s", state)), DeclaredType::Exactly(type));
    }
    outputs += random.OneOf({0, 0, 1, 2});  // These are scan outputs.
    node.attributes["body"] = FinishBody(body, names, type, outputs, random);
  }
  const std::vector<Value>& values = editor.graph.values;
  BindCaptures(node, opset, [&](std::string_view name) {
    return static_cast<ValueId>(std::ranges::find(values, name, &Value::name) - values.begin());
  });
  return editor.Append(std::move(node), outputs);
}

// Sums up the values that nothing reads yet. All branches then meet in one node, after which the
// planner may reuse what they have used.
bool AddFunnel(GraphEditor& editor) {
  editor.graph.outputs.clear();
  const Uses uses(editor.graph);
  std::vector<ValueId> ends = editor.Activations();
  std::erase_if(ends, [&](ValueId id) {
    return uses.count(id) > 0 || editor.TypeOf(id).dtype() != DType::kFloat32;
  });
  if (ends.size() < 2) return false;
  ValueId sum = ends.back();
  for (ValueId end : std::span(ends).first(ends.size() - 1)) {
    if (editor.TypeOf(end) != editor.TypeOf(sum))
      end = editor.Append(
          {.op = "ReduceSum", .inputs = {end}, .attributes = {{"keepdims", int64_t{0}}}});
    sum = AppendJoin(editor, sum, end);
    if (sum == kNoValue) return false;
  }
  return true;
}

// Makes an output of any value, such as an input, a weight or one that is read later, or of a view
// or a twin of it.
bool AddSharedOutput(GraphEditor& editor, ValueId value) {
  if (editor.random().OneIn(2)) value = PickOfSameType(editor, value);
  for (int count = editor.random().OneOf({1, 1, 2, 3}); count > 0 && value != kNoValue; --count) {
    if (editor.random().OneIn(2)) value = AppendView(editor, value);
    if (value != kNoValue) editor.SetOutput(value, true);
  }
  return value != kNoValue;
}

}  // namespace

bool AddSharing(GraphEditor& editor) {
  Random& random = editor.random();
  if (random.OneIn(8)) return AddFunnel(editor);
  const int way = random.Index(24);
  if (way == 0) return AddFork(editor);
  if (way == 1) return AddChain(editor);
  if (way == 2) return AddNode(editor);
  if (way == 3) return AddDuplicateNode(editor);
  const ValueId value = PickSharedValue(editor);
  if (way == 4) return AddSharedOutput(editor, value);
  ValueId added = kNoValue;
  if (way < 7) {
    added = AppendView(editor, value);
  } else if (way < 11) {
    added = AppendInPlace(editor, value);
  } else if (way < 15) {
    added = AppendJoin(editor, value, PickOfSameType(editor, value));
  } else if (way < 18) {
    added = AppendDetour(editor, value);
  } else if (way < 22) {
    added = AppendOneOf(editor, value,
                        {"Concat", "Concat", "Split", "Split", "Slice", "Transpose", "Cast", "Tile",
                         "ReduceSum", "Softmax", "TopK", "Dropout", "Conv", "MatMul", "MaxPool"});
  } else if (way == 22) {
    added = AppendControlFlow(editor, value);
  } else {
    added = random.OneIn(2) ? AppendOneOf(editor, value, {"Scan", "Loop", "If"})
                            : AppendShaped(editor, value, Dims(editor.TypeOf(value).dims()), true);
  }
  return added != kNoValue;
}

}  // namespace temper

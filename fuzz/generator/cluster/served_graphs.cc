#include "fuzz/generator/cluster/served_graphs.h"

#include <algorithm>
#include <numeric>

namespace temper {
namespace {

ValueId AddServedList(GraphEditor& editor, const Dims& values) {
  return editor.AddLiteral(IndexTensor(values));
}

// These write what exporters do around an open batch size, on any axis.
ValueId AddShapeDrivenNode(GraphEditor& editor, ValueId x) {
  Random& random = editor.random();
  const TensorType type = editor.TypeOf(x);
  if (type.rank() == 0 || type.empty()) return kNoValue;
  const int64_t axis = random.Index(type.rank());
  const auto append = [&](std::string op, std::vector<ValueId> inputs, Attributes attributes = {}) {
    if (editor.refused() || std::ranges::count(inputs, kNoValue) > 0) return kNoValue;
    return editor.Append(
        {.op = std::move(op), .inputs = std::move(inputs), .attributes = std::move(attributes)});
  };
  const auto size = [&] {
    return append("Gather", {append("Shape", {x}), AddServedList(editor, {axis})});
  };
  switch (random.Index(8)) {
    case 0: {
      Dims order(type.rank());
      std::iota(order.begin(), order.end(), 0);
      random.Shuffle(order);
      return append("Transpose", {x}, {{"perm", order}});
    }
    case 1:
      return append(
          "Reshape",
          {x,
           AddServedList(editor, random.OneOf<Dims>({{0, -1}, {-1}, {-1, type.dims().back()}}))});
    case 2:
      return append("Reshape", {append("Transpose", {x}), append("Shape", {x})});
    case 3:
      return append("Mul",
                    {x, append("Cast", {size()}, {{"to", static_cast<int64_t>(type.dtype())}})});
    case 4:
      return append("Slice", {x, AddServedList(editor, {-1}), AddServedList(editor, {-1000}),
                              AddServedList(editor, {axis}), AddServedList(editor, {-1})});
    case 5:
      return append("Slice",
                    {x, AddServedList(editor, {0}), size(), AddServedList(editor, {axis})});
    case 6:  // It takes all of a few rows, and some of many.
      return append("Slice", {x, AddServedList(editor, {random.OneOf({0, 0, -2, -3})}),
                              AddServedList(editor, {random.OneOf({2, 3, 4, 6, 1000})}),
                              AddServedList(editor, {axis})});
    default:
      const ValueId row = editor.AddInput(SmallType(type.dtype(), {1}), true);
      return append("Concat", {append("Expand", {row, append("Shape", {x})}), x}, {{"axis", axis}});
  }
}

// Joins `x` with a reduction of itself, or with any earlier value. The node may be refused.
ValueId AddJoiningNode(GraphEditor& editor, ValueId x) {
  Random& random = editor.random();
  const std::vector<ValueId> earlier = editor.Activations();
  const ValueId other =
      random.OneIn(3) ? random.Pick(earlier)
      : editor.Accepts(*FindGenerator(editor.generators(), "ReduceMax"), editor.TypeOf(x))
          ? editor.Append("ReduceMax", x)
          : kNoValue;
  if (other == kNoValue || editor.refused() ||
      editor.TypeOf(other).dtype() != editor.TypeOf(x).dtype())
    return kNoValue;
  if (random.OneIn(4))
    return editor.Append(
        {.op = "Expand", .inputs = {other, editor.Append({.op = "Shape", .inputs = {x}})}});
  Node node{.op = random.OneOf({"Sub", "Sub", "MatMul", "Einsum"}), .inputs = {x, other}};
  if (node.op == "Einsum") {
    const auto letters = [&](int count) {
      std::string all = "abcdefghijkl";
      if (random.OneIn(2)) std::swap(all[0], all[random.Index(all.size())]);
      return all.substr(0, count);
    };
    const std::string first = letters(editor.TypeOf(x).rank());
    node.attributes["equation"] =
        absl::StrCat(first, ",", letters(editor.TypeOf(other).rank()), "->", first);
  }
  return editor.Append(std::move(node));
}

ValueId AddServedNode(GraphEditor& editor, ValueId x) {
  Random& random = editor.random();
  if (IsFloat(editor.TypeOf(x).dtype()) && random.OneIn(4)) return AddJoiningNode(editor, x);
  if (IsFloat(editor.TypeOf(x).dtype()) && random.OneIn(3)) return AddShapeDrivenNode(editor, x);
  const Generator& generator = random.Pick(editor.generators());
  if (generator.draw == nullptr || !editor.Accepts(generator, editor.TypeOf(x))) return kNoValue;
  return editor.Append(generator.op, x);
}

}  // namespace

CaseGraph DrawServedGraph(const OperatorCatalog& catalog, Random& random) {
  GraphEditor editor({{.name = "g", .opset = random.OneOf({11, 13, 18, 23})}}, catalog, random);
  const int64_t rows = random.OneOf({1, 1, 1, 2, 3});
  Dims dims = {rows};
  for (int more = random.Index(4); more > 0; --more) dims.push_back(random.Between(1, 4));
  const DType dtype = random.OneIn(4) ? random.Pick(kAllDTypes) : DType::kFloat32;
  const ValueId first = editor.AddInput(SmallType(dtype, dims), false);
  ValueId last = first;
  for (int64_t nodes = random.Between(1, 3), tries = 0; nodes > 0 && tries < 20; ++tries) {
    TryEdit(editor, [&](GraphEditor& copy) {
      const ValueId next = AddServedNode(copy, last);
      if (next == kNoValue || copy.refused() || !copy.TypeOf(next).is_numeric()) return false;
      last = next;
      --nodes;
      return true;
    });
  }
  if (editor.refused()) return DrawServedGraph(catalog, random);
  editor.Append({.op = "Identity", .inputs = {last}});
  if (random.OneIn(3)) {
    const ValueId table = editor.AddInput(SmallType(DType::kFloat32, {5, 2}), true);
    editor.Append({.op = "Gather",
                   .inputs = {table, editor.AddInput(SmallType(DType::kInt64, {rows}), false,
                                                     FillRule::kTies)}});
  }
  const std::string first_name = editor.graph.values[first].name;
  CaseGraph source = editor.Finish();
  // An operator such as RandomUniform takes only a type from its subject.
  if (!source.data.contains(first_name)) return DrawServedGraph(catalog, random);
  const bool opens_all = random.OneIn(4);
  for (Port& input : source.graph.inputs) {
    CaseTensor& data = source.data.at(input.name);
    const bool has_rows = data.is_filled() && data.type.rank() > 0 && data.type.dim(0) == rows &&
                          kAnyDType.contains(data.type.dtype());
    data.constant = input.name != first_name && (data.constant || !has_rows);
    if (data.constant || !input.declared->dims) continue;
    std::ranges::fill(std::span(*input.declared->dims).first(opens_all ? data.type.rank() : 1),
                      DeclaredDim());
  }
  for (Port& output : source.graph.outputs) {
    if (output.declared) output.declared->dims.reset();
  }
  return source;
}

}  // namespace temper

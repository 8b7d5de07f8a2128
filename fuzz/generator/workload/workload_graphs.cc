#include "fuzz/generator/workload/workload_graphs.h"

#include <algorithm>

#include "fuzz/generator/graph/forks.h"
#include "fuzz/generator/graph/growth.h"
#include "fuzz/generator/graph/rewiring.h"
#include "fuzz/generator/history/series.h"
#include "fuzz/generator/history/symbolic_graphs.h"
#include "fuzz/generator/history/twins.h"
#include "runtime/autodiff/training_form.h"

namespace temper {
namespace {

void AddAnyNodes(GraphEditor& editor, int max_nodes) {
  Random& random = editor.random();
  const auto nodes =
      static_cast<size_t>(std::min(random.Between(1, max_nodes), random.Between(1, max_nodes)));
  while (editor.graph.nodes.size() < nodes && !editor.refused())
    TryEdit(editor, random.OneOf(
                        {AddNode, AddNode, AddNode, AddNode, AddDuplicateNode, AddChain, AddFork}));
}

// Adds cheap nodes that all have one tensor type. There are only two such types, so that one
// graph's output often fits another's input. Hardmax has no GPU kernel, and so makes values cross
// devices.
void AddLattice(GraphEditor& editor, int max_nodes) {
  Random& random = editor.random();
  const TensorType type = SmallType(DType::kFloat32, random.OneOf<Dims>({{2, 5}, {2, 5}, {3, 50}}));
  std::vector<ValueId> values = {editor.AddInput(type, false)};
  if (random.OneIn(2)) values.push_back(editor.AddInput(type, random.OneIn(2)));
  for (int64_t nodes = random.Between(1, max_nodes); nodes > 0; --nodes) {
    Node node{.op = random.OneOf({"Add", "Sub", "Mul"}),
              .inputs = {random.Pick(values), random.Pick(values)}};
    if (random.OneIn(2))
      node = {.op = random.OneOf(
                  {"Relu", "Tanh", "Softmax", "Hardmax", "Hardmax", "Flatten", "Flatten"}),
              .inputs = {node.inputs[0]}};
    // Reading the newest value makes long paths.
    if (random.OneIn(2)) node.inputs[0] = values.back();
    // At a fork, one branch must not overwrite what the other has yet to read.
    if (!editor.graph.nodes.empty() && random.OneIn(4))
      node.inputs[0] = editor.graph.nodes.back().inputs[0];
    // CastLike reads only the type of its second input, and must not keep that input's elements
    // alive.
    if (random.OneIn(6) && editor.Accepts(*FindGenerator(editor.generators(), "CastLike"), type))
      values.push_back(
          editor.Append({.op = "CastLike", .inputs = {random.Pick(values), node.inputs[0]}}));
    values.push_back(editor.Append(node));
    // No cache may confuse two nodes that differ in one attribute alone.
    if (node.op.ends_with("max") && random.OneIn(2)) {
      node.attributes["axis"] = int64_t{0};
      values.push_back(editor.Append(std::move(node)));
    }
  }
}

// Adds an integer division by zero.
void AddFailingBranch(GraphEditor& editor) {
  const TensorType type = SmallType(DType::kInt32, {3});
  const ValueId zeros = editor.AddInput(type, false, FillRule::kZeros);
  editor.Append({.op = "Div", .inputs = {editor.AddInput(type, false), zeros}});
}

// Gathers rows of a weight, whose gradient is then sparse.
ValueId AddEmbedding(GraphEditor& editor, int64_t batch) {
  const ValueId tokens = editor.AddInput(SmallType(DType::kInt64, {batch}), false, FillRule::kTies);
  return editor.Append(
      {.op = "Gather",
       .inputs = {editor.AddInput(SmallType(DType::kFloat32, {5, 3}), true), tokens}});
}

ValueId AddLayer(GraphEditor& editor, ValueId x) {
  Random& random = editor.random();
  const TensorType type = editor.TypeOf(x);
  if (random.OneIn(6)) return editor.Append({.op = "Dropout", .inputs = {x}});
  if (random.OneIn(3))
    return editor.Append({.op = random.OneOf({"Relu", "Tanh", "Softmax"}), .inputs = {x}});
  const auto weight = [&](Dims dims, FillRule rule = FillRule::kUniform) {
    return editor.AddInput(SmallType(type.dtype(), std::move(dims)), true, rule);
  };
  const int64_t channels = type.dim(1);
  if (random.OneIn(3))
    return editor.Append({.op = "BatchNormalization",
                          .inputs = {x, weight({channels}), weight({channels}), weight({channels}),
                                     weight({channels}, FillRule::kPositive)}});
  if (type.rank() == 2)
    return editor.Append({.op = "MatMul", .inputs = {x, weight({channels, random.Between(1, 4)})}});
  if (random.OneIn(3))
    return editor.Append(
        {.op = random.OneOf({"MaxPool", "AveragePool"}),
         .inputs = {x},
         .attributes = {{"kernel_shape", Dims{1, 2}}, {"pads", Dims{0, 0, 0, 1}}}});
  return editor.Append(
      {.op = "Conv", .inputs = {x, weight({random.Between(1, 3), channels, 1, 1})}});
}

}  // namespace

CaseGraph DrawWorkloadGraph(const OperatorCatalog& catalog, int max_nodes, Random& random) {
  if (random.OneIn(10)) return DrawSymbolicGraph(random.OneOf({1, 2, 2, 3}), random);
  GraphEditor editor({{.name = "g", .opset = random.OneOf({13, 22, 22})}}, catalog, random);
  random.OneIn(2) ? AddAnyNodes(editor, max_nodes) : AddLattice(editor, max_nodes);
  if (editor.refused()) return editor.Finish();
  if (random.OneIn(4)) AddTwin(editor, catalog.environment.registry);
  for (int failing = random.OneIn(8) ? random.OneOf({1, 2, 3}) : 0; failing > 0; --failing)
    AddFailingBranch(editor);
  if (random.OneIn(4)) TryEdit(editor, ChangeDeclaration);
  CaseGraph source = editor.Finish();
  if (random.OneIn(6)) OpenInputs(source);
  return source;
}

CaseGraph DrawLatticeGraph(const OperatorCatalog& catalog, int max_nodes, Random& random) {
  GraphEditor editor({{.name = "g", .opset = 22}}, catalog, random);
  AddLattice(editor, max_nodes);
  return editor.Finish();
}

CaseGraph DrawLayerGraph(const OperatorCatalog& catalog, int min_nodes, Random& random) {
  GraphEditor editor({{.name = "g", .opset = random.OneOf({13, 22, 22})}}, catalog, random);
  while (std::ssize(editor.graph.nodes) < min_nodes && !editor.refused()) TryEdit(editor, AddChain);
  return editor.Finish();
}

CaseGraph DrawTrainableGraph(const OperatorCatalog& catalog, Random& random) {
  GraphEditor editor({{.name = "g", .opset = random.OneOf({13, 22})}}, catalog, random);
  const int64_t batch = random.Between(2, 3);
  const Dims dims = random.OneIn(3) ? Dims{batch, 2, 2, 3} : Dims{batch, 3};
  ValueId end = random.OneIn(5)
                    ? AddEmbedding(editor, batch)
                    : editor.AddInput(SmallType(DType::kFloat32, dims), false, FillRule::kUniform);
  for (int layers = random.Index(3); layers > 0; --layers) end = AddLayer(editor, end);
  const ValueId weight = editor.AddInput(
      SmallType(DType::kFloat32, {editor.TypeOf(end).dims().back()}), true, FillRule::kUniform);
  editor.SetOutput(editor.Append({.op = "Mul", .inputs = {end, weight}}), true);
  if (random.OneIn(3)) editor.graph.inputs[0].declared->dims->front() = {.symbol = "N"};
  CaseGraph source = editor.Finish();
  // Some graphs also assign to a weight in each training step.
  if (random.OneIn(8)) {
    Graph& graph = source.graph;
    const ValueId bent = graph.AddValue({"bent"});
    graph.nodes.insert(graph.nodes.begin(),
                       {{"Tanh", {weight}, {bent}},
                        {std::string(kAssignOp), {weight, bent}, {graph.AddValue({"assigned"})}}});
  }
  return source;
}

}  // namespace temper

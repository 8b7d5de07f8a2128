#include "fuzz/generator/workload_graphs.h"

#include <algorithm>

#include "fuzz/generator/growth.h"
#include "fuzz/generator/rewiring.h"

namespace temper {
namespace {

void AddAnyNodes(GraphEditor& editor, int max_nodes) {
  Random& random = editor.random();
  const auto nodes =
      static_cast<size_t>(std::min(random.Between(1, max_nodes), random.Between(1, max_nodes)));
  while (editor.graph.nodes.size() < nodes && !editor.refused())
    TryEdit(editor, random.OneOf({AddNode, AddNode, AddNode, AddNode, AddTwin, AddChain}));
}

// Element-wise nodes over one type, of which there are few, so that graphs can feed one another.
void AddLattice(GraphEditor& editor, int max_nodes) {
  Random& random = editor.random();
  const TensorType type = SmallType(DType::kFloat32, random.OneOf<Dims>({{2, 5}, {2, 5}, {3, 50}}));
  std::vector<ValueId> values = {editor.AddInput(type, false)};
  if (random.OneIn(2)) values.push_back(editor.AddInput(type, random.OneIn(2)));
  for (int64_t nodes = random.Between(1, max_nodes); nodes > 0; --nodes) {
    Node node{.op = random.OneOf({"Add", "Sub", "Mul"}),
              .inputs = {random.Pick(values), random.Pick(values)}};
    if (random.OneIn(2))
      node = {.op = random.OneOf({"Relu", "Tanh", "Softmax", "Flatten", "Flatten"}),
              .inputs = {node.inputs[0]}};
    if (random.OneIn(2)) node.inputs[0] = values.back();  // Long paths, with values in the middle.
    values.push_back(editor.Append(std::move(node)));
  }
}

void AddFailingBranch(GraphEditor& editor) {
  const TensorType type = SmallType(DType::kInt32, {3});
  const ValueId zeros = editor.AddInput(type, false, FillRule::kZeros);
  editor.Append({.op = "Div", .inputs = {editor.AddInput(type, false), zeros}});
}

}  // namespace

CaseGraph DrawWorkloadGraph(const Grammar& grammar, int max_nodes, Random& random) {
  GraphEditor editor({{.name = "g", .opset = random.OneOf({13, 22, 22})}}, grammar, random);
  random.OneIn(2) ? AddAnyNodes(editor, max_nodes) : AddLattice(editor, max_nodes);
  if (editor.refused()) return editor.Finish();
  for (int failing = random.OneIn(8) ? random.OneOf({1, 2, 3}) : 0; failing > 0; --failing)
    AddFailingBranch(editor);
  if (random.OneIn(4)) TryEdit(editor, ChangeDeclaration);
  return editor.Finish();
}

}  // namespace temper

#include "fuzz/generator/graph/rewiring.h"

#include <algorithm>
#include <optional>

namespace temper {
namespace {

void ReplaceReads(Graph& graph, ValueId old_value, ValueId new_value) {
  for (Node& node : graph.nodes) std::ranges::replace(node.inputs, old_value, new_value);
}

// Removes and returns a random node, unless one of its outputs is pinned. The node's outputs become
// graph inputs.
std::optional<Node> TakeNode(GraphEditor& editor) {
  std::vector<Node>& nodes = editor.graph.nodes;
  const auto chosen = nodes.begin() + editor.random().Index(nodes.size());
  const std::vector<bool> pinned = editor.PinnedValues();
  if (std::ranges::any_of(chosen->outputs, [&](ValueId id) { return pinned[id]; }))
    return std::nullopt;
  Node node = std::move(*chosen);
  nodes.erase(chosen);
  for (const ValueId id : node.outputs) {
    editor.SetOutput(id, false);
    editor.MakeInput(id);
  }
  return node;
}

}  // namespace

bool RemoveNode(GraphEditor& editor) {
  const std::optional<Node> node = editor.graph.nodes.size() > 1 ? TakeNode(editor) : std::nullopt;
  if (!node) return false;
  const ValueId input = node->input(0);
  if (input != kNoValue && editor.TypeOf(input) == editor.TypeOf(node->outputs[0]))
    ReplaceReads(editor.graph, node->outputs[0], input);
  return true;
}

bool RedrawNode(GraphEditor& editor) {
  const std::optional<Node> node = TakeNode(editor);
  if (!node) return false;
  const ValueId result = editor.Append(
      node->op,
      FindGenerator(editor.generators(), node->op)->is_source ? node->outputs[0] : node->inputs[0]);
  if (result != kNoValue && editor.TypeOf(result) == editor.TypeOf(node->outputs[0]))
    ReplaceReads(editor.graph, node->outputs[0], result);
  return result != kNoValue;
}

bool Reconnect(GraphEditor& editor) {
  Node& node = editor.random().Pick(editor.graph.nodes);
  if (node.inputs.empty()) return false;
  const size_t index = editor.random().Index(node.inputs.size());
  ValueId& input = node.inputs[index];
  if (input == kNoValue || editor.PinnedValues()[input]) return false;
  std::vector<ValueId> others = editor.Activations();
  for (const Port& port : editor.graph.inputs)
    others.push_back(port.value);  // Weights can be shared too.
  std::erase_if(
      others, [&](ValueId id) { return id == input || editor.TypeOf(id) != editor.TypeOf(input); });
  if (others.empty()) return false;
  input = editor.random().Pick(others);
  if (!editor.random().OneIn(4)) editor.SetOutput(input, false);
  return true;
}

bool ToggleOutput(GraphEditor& editor) {
  Random& random = editor.random();
  const Node& node = random.Pick(editor.graph.nodes);
  const ValueId id = node.inputs.empty() || !random.OneIn(4) ? random.Pick(node.outputs)
                                                             : random.Pick(node.inputs);
  if (id == kNoValue) return false;
  editor.SetOutput(id, std::ranges::count(editor.graph.outputs, id, &Port::value) == 0);
  return true;
}

bool ChangeData(GraphEditor& editor) {
  if (editor.graph.inputs.empty()) return false;
  Port& input = editor.random().Pick(editor.graph.inputs);
  CaseTensor& source = editor.data.at(input.name);
  if (editor.random().OneIn(4)) {
    source.constant = !source.constant;
    input.declared = DeclaredType::Exactly(source.type);
    return true;
  }
  if (editor.PinnedValues()[input.value]) return false;
  source.literal = Tensor();
  source.fill = {static_cast<FillRule>(editor.random().Index(kFillRuleNames.size())),
                 editor.random().Between(0, 999)};
  return true;
}

bool ChangeDeclaration(GraphEditor& editor) {
  Random& random = editor.random();
  if (editor.graph.inputs.empty()) return false;
  if (random.OneIn(2)) {
    bool changed = false;
    for (Port& input : editor.graph.inputs) {
      changed = changed || !input.declared->FixedDims();
      input.declared = DeclaredType::Exactly(editor.TypeOf(input.value));
    }
    return changed;
  }
  Port& input = random.Pick(editor.graph.inputs);
  std::optional<std::vector<DeclaredDim>>& dims = input.declared->dims;
  if (editor.data.at(input.name).constant || !dims || dims->empty()) return false;
  const size_t axis = random.OneIn(2) ? 0 : random.Index(dims->size());
  // Half of the open dimensions are named after their size. The others have no name or share the
  // name "n", as some exporters make them.
  (*dims)[axis] = {-1, random.OneIn(2)
                           ? random.OneOf({"", "n"})
                           : absl::StrCat("n", editor.TypeOf(input.value).dims()[axis])};
  if (random.OneIn(8)) dims.reset();
  return true;
}

}  // namespace temper

#include "fuzz/generator/graph/larger_inputs.h"

#include <algorithm>

#include "runtime/graph/subgraph.h"

namespace temper {

ByName<CaseTensor> LargerInputs(GraphEditor editor) {
  // Subgraphs declare fixed shapes, which larger inputs would contradict.
  if (std::ranges::any_of(editor.graph.nodes,
                          [](const Node& node) { return !SubgraphsOf(node).empty(); }))
    return {};
  ByName<CaseTensor> larger;
  const std::vector<bool> pinned = editor.PinnedValues();
  for (const Port& input : editor.graph.inputs) {
    CaseTensor& source = editor.data.at(input.name);
    if (source.constant || !input.declared->dims || input.declared->FixedDims()) continue;
    if (pinned[input.value] || source.literal.present()) return {};
    // Only the batch axis grows. Growing another axis can make a window or an index invalid in ways
    // that show only when the graph runs.
    Dims dims = source.type.dims();
    for (size_t axis = 1; axis < dims.size(); ++axis) {
      if ((*input.declared->dims)[axis].size < 0) return {};
    }
    ++dims[0];
    source.type = SmallType(source.type.dtype(), dims);
    larger[input.name] = source;
  }
  const std::vector<Value> before = editor.graph.values;
  if (larger.empty() || !editor.Analyze()) return {};
  for (size_t id = 0; id < before.size(); ++id) {
    if (!before[id].type) continue;
    const Dims& old_dims = before[id].type->dims();
    const Dims& new_dims = editor.TypeOf(static_cast<ValueId>(id)).dims();
    const bool only_batch_grew =
        old_dims == new_dims ||
        (old_dims.size() == new_dims.size() && new_dims[0] > old_dims[0] &&
         std::equal(old_dims.begin() + 1, old_dims.end(), new_dims.begin() + 1));
    if (!only_batch_grew) return {};
  }
  // ONNX infers a function's outputs without comparing the batches of its operands.
  const auto grew = [&](ValueId id) {
    return id != kNoValue && before[id].type != editor.TypeOf(id);
  };
  for (const Node& node : editor.graph.nodes) {
    if (editor.IsFunction(node) && std::ranges::any_of(node.inputs, grew) &&
        !std::ranges::all_of(node.inputs, grew))
      return {};
  }
  return larger;
}

}  // namespace temper

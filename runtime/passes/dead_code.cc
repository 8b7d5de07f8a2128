#include <algorithm>

#include "runtime/graph/structure.h"
#include "runtime/passes/passes.h"

namespace temper {

absl::Status EliminateDeadCode(Graph& graph, const Environment& /*environment*/) {
  std::vector<bool> needed(graph.values.size());
  for (const Port& output : graph.outputs) needed[output.value] = true;
  std::vector<bool> dead(graph.nodes.size());
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    dead[index] = std::ranges::none_of(node.outputs,
                                       [&](ValueId id) { return id != kNoValue && needed[id]; });
    if (dead[index]) continue;
    for (const ValueId id : node.inputs) {
      if (id != kNoValue) needed[id] = true;
    }
  }
  EraseNodes(graph, dead);
  for (size_t id = 0; id < needed.size(); ++id) {
    if (!needed[id]) graph.values[id].constant = Tensor();
  }
  return absl::OkStatus();
}

}  // namespace temper

#include "runtime/graph/structure.h"
#include "runtime/op/resolve.h"
#include "runtime/passes/passes.h"

namespace temper {
namespace {

absl::Status Verify(const Graph& graph, const Registry& registry) {
  ABSL_RETURN_IF_ERROR(VerifyStructure(graph));
  for (const Node& node : graph.nodes) {
    if (!graph.values[node.outputs[0]].type) continue;
    if (!CanResolve(graph, node, registry))
      return graph.ErrorAt(node, Invalid("it has an input of unknown type"));
    ABSL_ASSIGN_OR_RETURN(const Resolved resolved,
                          Resolve(graph, ContextOf(graph, node), registry));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] != kNoValue &&
          graph.values[node.outputs[i]].type != resolved.outputs[i]) {
        return graph.ErrorAt(
            node, Invalid("output ", i, " changed its type to ", resolved.outputs[i].ToString()));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status VerifyAfter(std::string_view pass, const Graph& graph, const Registry& registry) {
  absl::Status status = Verify(graph, registry);
  if (status.ok()) return status;
  return WithDetails(
      absl::InternalError(absl::StrCat("pass '", pass, "' broke the graph: ", status.message())),
      DetailsOf(status));
}

}  // namespace temper

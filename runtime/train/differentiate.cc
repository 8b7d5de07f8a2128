#include "runtime/train/differentiate.h"

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"

#include "runtime/base/status.h"
#include "runtime/graph/structure.h"
#include "runtime/op/gradient.h"
#include "runtime/op/resolve.h"

namespace temper {

absl::Status PrepareForGradients(Graph& graph, const Registry& registry) {
  ABSL_RETURN_IF_ERROR(SortNodes(graph));
  ABSL_RETURN_IF_ERROR(CheckSignatures(graph, registry));
  if (graph.opset < kMinGradientOpset)
    return Unsupported("there is no gradient before opset ", kMinGradientOpset,
                       ", and the model has ", graph.opset);
  return graph.outputs.empty() ? Invalid("the graph has no output") : absl::OkStatus();
}

absl::StatusOr<Graph> Differentiate(Graph graph, const GradientRequest& request,
                                    const Registry& registry) {
  ABSL_RETURN_IF_ERROR(PrepareForGradients(graph, registry));
  absl::flat_hash_map<std::string, ValueId> ids;
  for (ValueId id = 0; const Value& value : graph.values) ids.emplace(value.name, id++);
  std::vector<ValueId> wrt;
  for (const std::string& name : request.wrt) {
    if (!ids.contains(name)) return Invalid("there is no value '", name, "' to differentiate by");
    wrt.push_back(ids[name]);
  }
  std::vector<Port> of = request.of.empty() ? graph.outputs : std::vector<Port>();
  for (const std::string& name : request.of) {
    const auto output = std::ranges::find(graph.outputs, name, &Port::name);
    if (output == graph.outputs.end())
      return Invalid("there is no output '", name, "' to differentiate");
    of.push_back(*output);
  }
  std::vector<Seed> seeds;
  for (const Port& output : of) {
    if (!request.weighted) {
      seeds.push_back({output.value, AppendFilled(graph, output.value, 1)});
      continue;
    }
    if (!output.declared)
      return Invalid("output '", output.name, "' declares no type for its weights");
    const std::string name = GradientName(output.name);
    seeds.push_back(
        {output.value,
         graph.inputs.emplace_back(name, graph.AddValue({name}), output.declared).value});
  }
  const std::vector<ValueId> gradients = AppendGradients(graph, seeds, wrt, registry);
  for (size_t i = 0; i < wrt.size(); ++i)
    graph.outputs.push_back({GradientName(request.wrt[i]), gradients[i]});
  return graph;
}

}  // namespace temper

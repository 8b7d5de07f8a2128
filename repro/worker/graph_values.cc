#include "repro/worker/graph_values.h"

#include <algorithm>
#include <utility>

#include "kernels/testing/custom.h"
#include "repro/case/anonymous_file.h"
#include "repro/case/case.h"
#include "repro/launch/protocol.h"
#include "repro/oracles/onnx_check.h"
#include "repro/run/case_data.h"
#include "runtime/graph/structure.h"
#include "runtime/op/dispatch.h"
#include "runtime/op/resolve.h"
#include "runtime/session/runtime.h"

namespace temper {
namespace {

// Computes a graph node by node, and keeps each value as a constant of its own copy of the graph.
class Evaluation {
 public:
  Evaluation(Graph graph, const TensorMap& inputs, std::string file)
      : graph_(std::move(graph)), file_(std::move(file)) {
    one_node_.opset = graph_.opset;
    for (const Value& value : graph_.values) one_node_.AddValue({value.name});
    for (const Port& input : graph_.inputs) {
      if (input.value != kNoValue) graph_.values[input.value].constant = inputs.at(input.name);
    }
  }

  // The nodes may stand in any order, or in a cycle.
  absl::Status Run(const Environment& environment) {
    absl::Status status;
    std::vector<bool> visited(graph_.nodes.size());
    for (bool progressed = true; std::exchange(progressed, false);) {
      for (size_t index = 0; index < visited.size(); ++index) {
        if (visited[index] || !IsReady(graph_.nodes[index])) continue;
        visited[index] = progressed = true;
        status.Update(Compute(index, environment));
      }
    }
    if (std::ranges::count(visited, false) > 0)
      status.Update(Invalid("some node never gets its inputs"));
    return status;
  }

 private:
  bool IsReady(const Node& node) const {
    return std::ranges::all_of(node.inputs, [&](ValueId id) {
      return id == kNoValue || graph_.values[id].constant.present();
    });
  }

  absl::Status Compute(size_t index, const Environment& environment) {
    const Node& node = graph_.nodes[index];
    one_node_.nodes = {node};
    ABSL_RETURN_IF_ERROR(CheckWithoutTypes(one_node_, environment.registry));
    std::vector<Tensor> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId id : node.inputs)
      inputs.push_back(id == kNoValue ? Tensor() : graph_.values[id].constant);
    ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                          Evaluate(graph_, ContextOf(node, graph_.opset, inputs), environment));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (node.outputs[i] == kNoValue) continue;
      graph_.values[node.outputs[i]].constant = outputs[i];
      if (file_.empty() || outputs[i].kind() != ValueKind::kTensor) continue;
      ABSL_ASSIGN_OR_RETURN(const std::string name, AppendTensor(file_, outputs[i]));
      protocol::Send(protocol::NodeValue{index, i, name});
    }
    return absl::OkStatus();
  }

  Graph graph_;
  Graph one_node_;  // The names of all values, with the node that is being checked.
  const std::string file_;
};

}  // namespace

Verdict SendGraphValues(const std::filesystem::path& path, const std::string& graph,
                        const std::string& file) {
  ABSL_ASSIGN_OR_RETURN(const Case c, LoadCase(path));
  const auto source = c.graphs.find(graph);
  if (source == c.graphs.end()) return Invalid("there is no graph '", graph, "'");
  const ByName<TensorMap> no_results;
  const CaseData data(c, no_results);
  ABSL_ASSIGN_OR_RETURN(Graph weighted, data.WithWeights(source->second));
  ABSL_ASSIGN_OR_RETURN(const TensorMap inputs, data.Inputs({}, source->second));
  Graph sorted = weighted;
  protocol::Send(protocol::OnnxChecked{SortNodes(sorted).ok() && AskOnnx(sorted, inputs).ok()});
  ABSL_ASSIGN_OR_RETURN(
      const std::shared_ptr<Runtime> runtime,
      Runtime::Create(RegistryUnderTest(), {.threads = 1, .engine = Placement::kInline}));
  ABSL_RETURN_IF_ERROR(Evaluation(std::move(weighted), inputs, file).Run(runtime->environment()));
  return std::nullopt;
}

}  // namespace temper

#include "runtime/onnx/export_form.h"

#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

#include "runtime/base/status.h"
#include "runtime/graph/optional_inputs.h"
#include "runtime/graph/structure.h"
#include "runtime/graph/subgraph.h"
#include "runtime/op/op_def.h"

namespace temper {
namespace {

// Gives the values of one graph unique names, and has a further namer for each subgraph.
class Namer {
 public:
  // `outer` is null for the main graph.
  Namer(Graph& graph, const Namer* outer, bool may_sort)
      : graph_(graph), outer_(outer), may_sort_(may_sort), depth_(outer ? outer->depth_ + 1 : 0) {}

  // `captures` are the outer names of the graph's last inputs.
  absl::Status Run(std::span<const std::string> captures) {
    ABSL_RETURN_IF_ERROR(CheckSubgraphDepth(depth_));
    ABSL_RETURN_IF_ERROR(CheckIds(graph_));
    ABSL_RETURN_IF_ERROR(RequireTensorsOnHost(graph_));
    if (graph_.inputs.size() < captures.size())
      return Invalid("a subgraph does not fit its node; GraphBuilder makes one that does");
    if (may_sort_) SortNodes(graph_).IgnoreError();
    for (size_t i = 0; const Port& port : std::span(graph_.inputs).last(captures.size()))
      Fix(port.value, captures[i++]);
    if (outer_ == nullptr) ABSL_RETURN_IF_ERROR(FixPorts());
    NameTheRest();
    for (Port& input : graph_.inputs) visible_.insert(input.name = graph_.NameOf(input.value));
    for (const Value& value : graph_.values) {
      if (value.constant.present()) visible_.insert(value.name);
    }
    for (Node& node : graph_.nodes) {
      ABSL_RETURN_IF_ERROR(NameSubgraphs(node));
      for (const ValueId id : node.outputs) visible_.emplace(graph_.NameOf(id));
    }
    return absl::OkStatus();
  }

 private:
  // Gives a port or a capture the name that it must have.
  void Fix(ValueId id, const std::string& name) {
    graph_.values[id].name = name;
    owners_.emplace(name, id);
    fixed_.insert(id);
  }

  // An output whose value has another name gets an Identity node. Renaming the value would be wrong
  // for a weight, which checkpoints and metadata know by its name.
  absl::Status FixPorts() {
    for (const Port& input : InModelOrder(graph_.inputs, OptionalInputsOf(graph_))) {
      if (owners_.contains(input.name) && owners_[input.name] != input.value)
        return Invalid("two inputs are named '", input.name, "'");
      Fix(input.value, input.name);
    }
    absl::flat_hash_map<std::string, ValueId> sources = owners_;
    for (Port& output : graph_.outputs) {
      const auto [source, is_new] = sources.emplace(output.name, output.value);
      if (source->second != output.value)
        return Invalid("output '", output.name, "' has the name of another input or output");
      if (is_new && graph_.NameOf(output.value) != output.name) {
        graph_.nodes.push_back({"Identity", {output.value}, {graph_.AddValue({})}});
        output.value = graph_.nodes.back().outputs[0];
      }
      if (is_new) Fix(output.value, output.name);
      output.value = owners_[output.name];
    }
    return absl::OkStatus();
  }

  // Of the values that share a name, the first keeps it and the others get a number. A result with
  // no name and no reader keeps its empty name, by which ONNX leaves an output out.
  void NameTheRest() {
    const Uses uses(graph_);
    std::set<ValueId> inputs;
    for (const Port& input : graph_.inputs) inputs.insert(input.value);
    std::vector<ValueId> clashing;
    for (ValueId id = 0; id < std::ssize(graph_.values); ++id) {
      const Value& value = graph_.values[id];
      const bool is_written = uses.count(id) > 0 || value.constant.present() ||
                              inputs.contains(id) ||
                              (uses.producer(id) != Uses::kNoNode && !value.name.empty());
      if (is_written && !fixed_.contains(id) && !Claim(value.name, id)) clashing.push_back(id);
    }
    int suffix = 0;
    for (const ValueId id : clashing) {
      const std::string stem = graph_.values[id].name;
      do {
        graph_.values[id].name = absl::StrCat(stem, "_", ++suffix);
      } while (!Claim(graph_.values[id].name, id));
    }
  }

  // Reserves `name` for `id`, unless it is empty or taken, here or in an enclosing graph.
  bool Claim(const std::string& name, ValueId id) {
    for (const Namer* scope = outer_; scope != nullptr; scope = scope->outer_) {
      if (scope->visible_.contains(name)) return false;
    }
    return !name.empty() && owners_.emplace(name, id).second;
  }

  absl::Status NameSubgraphs(Node& node) const {
    std::vector<std::string> captures;
    for (const ValueId id : std::span(node.inputs).last(node.captures))
      captures.emplace_back(graph_.NameOf(id));
    for (const auto& [attribute, subgraph] : SubgraphsOf(node)) {
      Graph named = *subgraph;
      // A gradient node passes captures by position. When the model is loaded, the order of the
      // subgraph's nodes decides those positions, so it must stay.
      Namer inner(named, this, may_sort_ && !IsForTraining(node.op));
      ABSL_RETURN_IF_ERROR(inner.Run(captures));
      node.attributes.find(attribute)->second = std::make_shared<const Graph>(std::move(named));
    }
    return absl::OkStatus();
  }

  Graph& graph_;
  const Namer* const outer_;
  const bool may_sort_;
  const int depth_;
  absl::flat_hash_map<std::string, ValueId> owners_;  // The value that has each name.
  absl::flat_hash_set<ValueId> fixed_;        // Ports and captures, whose names others must avoid.
  absl::flat_hash_set<std::string> visible_;  // Names so far, which a subgraph may not define.
};

}  // namespace

absl::StatusOr<Graph> ToExportForm(Graph graph) {
  ABSL_RETURN_IF_ERROR(Namer(graph, nullptr, /*may_sort=*/true).Run({}));
  return graph;
}

}  // namespace temper

#include "runtime/graph/structure.h"

#include <cstdint>
#include <utility>

#include "runtime/base/limits.h"
#include "runtime/base/status.h"
#include "runtime/tensor/on_host.h"

namespace temper {
namespace {

constexpr int kUndefined = -2;
constexpr int kGiven = -1;  // An input or a constant.

// Returns for each value the index of the node that defines it, kGiven or kUndefined.
absl::StatusOr<std::vector<int>> FindDefinitions(const Graph& graph) {
  ABSL_RETURN_IF_ERROR(CheckIds(graph));
  std::vector<int> definer(graph.values.size(), kUndefined);
  for (size_t id = 0; id < definer.size(); ++id) {
    if (graph.values[id].is_constant() || graph.values[id].absorbed) definer[id] = kGiven;
  }
  for (const Port& input : graph.inputs) {
    if (std::exchange(definer[input.value], kGiven) != kUndefined)
      return Invalid("input '", input.name, "' is defined twice");
  }
  for (int index = 0; const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) {
      if (id != kNoValue && std::exchange(definer[id], index) != kUndefined) {
        return graph.ErrorAt(node, Invalid("'", graph.NameOf(id), "' is defined twice"));
      }
    }
    ++index;
  }
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) {
      if (id != kNoValue && definer[id] == kUndefined) {
        return WithReason(
            graph.ErrorAt(node, Invalid("nothing defines its input '", graph.NameOf(id), "'")),
            reasons::kUndefinedValue);
      }
    }
  }
  for (const Port& output : graph.outputs) {
    if (definer[output.value] == kUndefined)
      return WithReason(Invalid("nothing defines the output '", output.name, "'"),
                        reasons::kUndefinedValue);
  }
  return definer;
}

}  // namespace

absl::Status CheckIds(const Graph& graph) {
  const auto known = [&](ValueId id) { return id >= 0 && id < std::ssize(graph.values); };
  for (const Node& node : graph.nodes) {
    bool sound = node.epilogue.addends >= 0 && node.captures >= 0 &&
                 int64_t{node.epilogue.addends} + node.captures <= std::ssize(node.inputs);
    for (const ValueId id : node.inputs) sound = sound && (id == kNoValue || known(id));
    for (const ValueId id : node.outputs) sound = sound && (id == kNoValue || known(id));
    if (!sound)
      return graph.ErrorAt(node, Invalid("it refers to a value that is not in the graph"));
  }
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    for (const Port& port : *ports) {
      if (!known(port.value))
        return Invalid("graph input or output '", port.name, "' names no value");
    }
  }
  return absl::OkStatus();
}

absl::Status RequireTensorsOnHost(const Graph& graph) {
  for (const Value& value : graph.values)
    ABSL_RETURN_IF_ERROR(RequireOnHost(value.constant, "the constant '", value.name, "'"));
  for (const Node& node : graph.nodes) {
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* const tensor = std::get_if<Tensor>(&attribute))
        ABSL_RETURN_IF_ERROR(RequireOnHost(*tensor, "the attribute '", name, "' of ", node.op));
    }
  }
  return absl::OkStatus();
}

absl::Status SortNodes(Graph& graph) {
  ABSL_RETURN_IF_ERROR(RequireTensorsOnHost(graph));
  ABSL_ASSIGN_OR_RETURN(const std::vector<int> definer, FindDefinitions(graph));
  enum class State : uint8_t { kUnseen, kOpen, kPlaced };
  struct Visit {
    int node;
    size_t next_input;
  };
  std::vector<State> states(graph.nodes.size(), State::kUnseen);
  std::vector<int> order;
  std::vector<Visit> stack;  // Recursion could overflow the call stack on a long chain.
  for (int root = 0; root < std::ssize(graph.nodes); ++root) {
    if (states[root] == State::kUnseen) stack.push_back({root, 0});
    while (!stack.empty()) {
      Visit& visit = stack.back();
      const Node& node = graph.nodes[visit.node];
      states[visit.node] = State::kOpen;
      if (visit.next_input == node.inputs.size()) {
        states[visit.node] = State::kPlaced;
        order.push_back(visit.node);
        stack.pop_back();
        continue;
      }
      const ValueId input = node.inputs[visit.next_input++];
      if (input == kNoValue || definer[input] == kGiven) continue;
      if (states[definer[input]] == State::kOpen) {
        return graph.WithNode(node, Invalid(graph.Describe(node), " is part of a cycle, through '",
                                            graph.NameOf(input), "'"));
      }
      if (states[definer[input]] == State::kUnseen) stack.push_back({definer[input], 0});
    }
  }
  std::vector<Node> sorted;
  sorted.reserve(order.size());
  for (const int index : order) sorted.push_back(std::move(graph.nodes[index]));
  graph.nodes = std::move(sorted);
  return absl::OkStatus();
}

absl::Status VerifyStructure(const Graph& graph) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<int> definer, FindDefinitions(graph));
  for (int index = 0; const Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) {
      if (id != kNoValue && definer[id] >= index) {
        return graph.ErrorAt(node, Invalid("it comes before its input '", graph.NameOf(id), "'"));
      }
    }
    ++index;
  }
  return absl::OkStatus();
}

Uses::Uses(const Graph& graph) : entries_(graph.values.size()) {
  for (int index = 0; const Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) {
      if (id == kNoValue) continue;
      ++entries_[id].count;
      entries_[id].last_reader = index;
    }
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) entries_[id].producer = index;
    }
    ++index;
  }
  for (const Port& output : graph.outputs) ++entries_[output.value].count;
}

void EraseNodes(Graph& graph, const std::vector<bool>& erased) {
  std::vector<Node> kept;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    if (!erased[index]) kept.push_back(std::move(graph.nodes[index]));
  }
  graph.nodes = std::move(kept);
}

void DropUnusedConstants(Graph& graph, const Uses& uses) {
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (uses.count(id) > 0) continue;
    graph.values[id].constant = Tensor();
    graph.values[id].weight = nullptr;
  }
}

absl::Status CheckSubgraphDepth(int depth) {
  if (depth <= kMaxSubgraphDepth) return absl::OkStatus();
  return Invalid("subgraphs are nested more than ", kMaxSubgraphDepth, " deep");
}

}  // namespace temper

#pragma once

#include <vector>

#include "runtime/graph/graph.h"

// Checks and edits of how a graph's nodes are connected, which need no knowledge of operators.
namespace temper {

// Checks that the nodes and ports refer only to values of the graph.
absl::Status CheckIds(const Graph& graph);

// Refuses a constant or an attribute that lies on a GPU. It does not look into subgraphs.
absl::Status RequireTensorsOnHost(const Graph& graph);

// Orders the nodes so that each follows its inputs; those already in order stay as they are. It is
// an error if there is a cycle, a constant on a GPU, or a value in use without just one definition.
absl::Status SortNodes(Graph& graph);

// Checks the same, and that the nodes are in order.
absl::Status VerifyStructure(const Graph& graph);

// Which nodes read and write each value, by their indices. Later edits of the graph are not
// tracked.
class Uses {
 public:
  static constexpr int kNoNode = -1;

  explicit Uses(const Graph& graph);

  // Returns how many inputs of nodes, and outputs of the graph, are `value`.
  int count(ValueId value) const { return entries_[value].count; }
  int producer(ValueId value) const { return entries_[value].producer; }
  // Returns the node that reads `value` if that is its only use, or else kNoNode.
  int sole_reader(ValueId value) const {
    return count(value) == 1 ? entries_[value].last_reader : kNoNode;
  }
  int last_reader(ValueId value) const { return entries_[value].last_reader; }

 private:
  struct Entry {
    int count = 0;
    int producer = kNoNode;
    int last_reader = kNoNode;
  };

  std::vector<Entry> entries_;
};

// Removes the nodes whose entry in `erased` is true.
void EraseNodes(Graph& graph, const std::vector<bool>& erased);

// Frees the constants that have no use.
void DropUnusedConstants(Graph& graph, const Uses& uses);

// Refuses a subgraph that lies deeper than kMaxSubgraphDepth.
absl::Status CheckSubgraphDepth(int depth);

}  // namespace temper

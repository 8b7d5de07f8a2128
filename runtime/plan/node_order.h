#pragma once

#include <vector>

#include "runtime/plan/strands.h"

namespace temper {

// What is known, before a run, about which planned nodes cannot overlap in time. The memory planner
// lets two values share bytes only if this orders their uses. In doubt it says "may overlap".
// Nodes are numbered by their position in the plan.
class NodeOrder {
 public:
  // The order of a plan whose nodes run one by one.
  explicit NodeOrder(int nodes);
  // The order of a plan whose strands run in parallel. `predecessors` is as for FindStrands.
  NodeOrder(const std::vector<std::vector<int>>& predecessors, const std::vector<Strand>& strands);

  // Every node before `earliest(node)` has ended when `node` begins, and every node after
  // `latest(node)` begins after it has ended.
  int earliest(int node) const { return spans_[node].earliest; }
  int latest(int node) const { return spans_[node].latest; }
  int strand(int node) const { return spans_[node].strand; }

  // Returns whether `node` has certainly ended when `other` begins.
  bool EndsBefore(int node, int other) const {
    return node < other && (strand(node) == strand(other) || latest(node) < other);
  }

 private:
  struct Span {
    int earliest;
    int latest;
    int strand = 0;
  };

  std::vector<Span> spans_;
};

}  // namespace temper

#pragma once

#include <map>
#include <memory>

#include "repro/run/graph_case_runner.h"
#include "runtime/session/eager.h"

namespace temper {

// Issues the nodes of a graph case's graphs in eager mode. One Eager for each opset serves the
// whole case, so its cache sees every node. Each result must pass the reference check, and have the
// bits that a new Eager gives.
class EagerCheck {
 public:
  // Both arguments must outlive this.
  EagerCheck(const CaseRuntime& settings, const GraphCaseEnvironment& environment)
      : settings_(settings), environment_(environment) {}

  // The graph must be sorted, and the reference kernels must accept it with these inputs.
  Verdict Run(const Graph& graph, const TensorMap& inputs);

 private:
  std::shared_ptr<Eager> NewEager(int opset) const;
  // Puts the node's results into `values` and `record`, unless eager mode rightly refuses the node.
  Verdict Issue(const Graph& graph, const Node& node, std::span<const Tensor> operands,
                std::vector<Tensor>& values, RunRecord& record);

  const CaseRuntime& settings_;
  const GraphCaseEnvironment& environment_;
  std::map<int, std::shared_ptr<Eager>> by_opset_;
};

}  // namespace temper

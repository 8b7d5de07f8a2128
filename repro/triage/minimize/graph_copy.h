#pragma once

#include <set>
#include <string>

#include "absl/functional/function_ref.h"

#include "repro/case/case.h"

// Copies of a graph that hold nothing but operators, attributes, wiring, declared types, constants
// and names. They are built anew from those, so no other field of a Graph can reach a case.
namespace temper {

// Visits the graph and then each subgraph, at any depth. In a subgraph, captured values are no
// inputs and have their outer names.
void ForEachGraph(const Graph& graph, absl::FunctionRef<void(const Graph&)> visit);

// The names of its graphs, values, nodes and dimensions, at any depth.
std::set<std::string> NamesIn(const Graph& graph);

// Tells a model's data from the small integer tensors that only give shapes or axes.
class ShapeOperands {
 public:
  explicit ShapeOperands(const Graph& graph);

  bool Contains(std::string_view name, const TensorType& type) const;

 private:
  std::set<std::string, std::less<>> read_as_data_;
};

// The graph with each initializer and Constant node that holds data, at any depth, turned into a
// constant input of the outermost graph. Subgraphs capture theirs. Unused ones are dropped. Each
// value must have one definition.
CaseGraph WithWeightsAsData(const Graph& model);

// The graph and its data under generated names, at any depth.
CaseGraph Anonymized(const CaseGraph& source);
// Whether the name is one that `Anonymized`, or inlining after it, could have given.
bool IsGeneratedName(std::string_view name);

}  // namespace temper

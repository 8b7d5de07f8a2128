#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"

#include "runtime/graph/graph.h"

namespace temper {

// ONNX lets tools leave attributes with such names on any node. They mean nothing to its operator.
inline bool IsInternalAttribute(std::string_view name) { return name.starts_with("__"); }

// Builds a graph from names, as ONNX does: a name may be used before it is defined, and "" leaves
// out an optional input or output. Mistakes are reported when the graph is compiled.
class GraphBuilder {
 public:
  explicit GraphBuilder(int opset, std::string name = "graph");

  GraphBuilder& AddInput(std::string_view name, DeclaredType type);
  // An input that a run may leave out. The constant of the same name then stands in for it.
  GraphBuilder& AddOptionalInput(std::string_view name, DeclaredType type);
  // For a subgraph, whose inputs get their types from its node.
  GraphBuilder& AddUntypedInput(std::string_view name);
  // The graph shares the tensor's elements, which must not change afterwards.
  GraphBuilder& AddConstant(std::string_view name, Tensor tensor);
  // A subgraph among the attributes captures the names that it uses but does not define.
  // Internal attributes are dropped.
  GraphBuilder& AddNode(std::string op, const std::vector<std::string>& inputs,
                        const std::vector<std::string>& outputs, Attributes attributes = {},
                        std::string name = "");
  GraphBuilder& AddOutput(std::string_view name, std::optional<DeclaredType> type = std::nullopt);

  // Leaves the builder empty.
  Graph Build();

 private:
  ValueId Intern(std::string_view name);

  Graph graph_;
  absl::flat_hash_map<std::string, ValueId> ids_;
};

}  // namespace temper

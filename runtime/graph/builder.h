#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"

#include "runtime/graph/graph.h"

// Builds a graph without a model file.
//
//   GraphBuilder builder(/*opset=*/21);
//   builder.AddInput("x", {DType::kFloat32, {{{.symbol = "N"}, {.size = 2}}}})
//       .AddConstant("w", Tensor::From<float>({2, 1}, {1, -1}).value())
//       .AddNode("MatMul", {"x", "w"}, {"y"})
//       .AddOutput("y");
//   ABSL_ASSIGN_OR_RETURN(auto session, Session::Compile(runtime, builder.Build()));
namespace temper {

// ONNX lets tools leave attributes with such names on any node. They mean nothing to its operator.
inline bool IsInternalAttribute(std::string_view name) { return name.starts_with("__"); }

// Values are named as in ONNX: a name may be used before it is defined, and "" leaves out an
// optional input or output. No method fails. Session::Compile reports every mistake, such as a name
// that is defined twice or never. One thread at a time may use a builder.
class GraphBuilder {
 public:
  // `opset` is the version of ONNX's operator set, from kMinOpset to kMaxOpset.
  explicit GraphBuilder(int opset, std::string name = "graph");

  // Adds an input that every run must give.
  GraphBuilder& AddInput(std::string_view name, DeclaredType type);
  // Adds an input that a run may leave out. The constant of the same name is then used instead.
  GraphBuilder& AddOptionalInput(std::string_view name, DeclaredType type);
  // Adds an input of a subgraph, which gets its type from the If, Loop or Scan node.
  GraphBuilder& AddUntypedInput(std::string_view name);
  // Adds a weight. The graph shares the tensor's elements, which must not change afterwards.
  GraphBuilder& AddConstant(std::string_view name, Tensor tensor);
  // Adds a node, in any order with the others. A subgraph among the attributes captures the names
  // that it uses but does not define. Internal attributes are dropped. `name` is for errors.
  GraphBuilder& AddNode(std::string op, const std::vector<std::string>& inputs,
                        const std::vector<std::string>& outputs, Attributes attributes = {},
                        std::string name = "");
  // Adds an output. If `type` is given, the computed value must have its element type.
  GraphBuilder& AddOutput(std::string_view name, std::optional<DeclaredType> type = std::nullopt);

  // Returns the graph. The builder is left empty and without an opset, so make a new one for the
  // next graph.
  Graph Build();

 private:
  ValueId Intern(std::string_view name);

  Graph graph_;
  absl::flat_hash_map<std::string, ValueId> ids_;
};

}  // namespace temper

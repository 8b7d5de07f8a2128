#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "kernels/testing/generator.h"
#include "repro/case/case.h"

namespace temper {

inline constexpr size_t kMaxGeneratedNodes = 32;
inline constexpr int64_t kMaxGeneratedElements = 4000;

// What editing needs to know of the operators. It must outlive its editors.
struct Grammar {
  Generators generators;
  Environment environment;
};

// Edits a case's graph while it keeps every value's type. Our resolver only names the types: a
// generated node that it refuses stays in the graph, where the runner will report it.
class GraphEditor {
 public:
  // `scale` multiplies the limits on elements and work.
  GraphEditor(CaseGraph source, const Grammar& grammar, Random& random, int64_t scale = 1)
      : graph(std::move(source.graph)),
        data(std::move(source.data)),
        grammar_(&grammar),
        random_(&random),
        scale_(scale) {}

  // Sorts the nodes and infers every type. Returns false for a graph that cannot be edited.
  bool Analyse();
  // Drops what nothing reads, and makes every result that nothing reads an output.
  CaseGraph Finish();
  // For a subgraph, whose names differ from those of the graphs around it.
  GraphEditor Inner() const;
  int depth() const { return depth_; }

  Random& random() const { return *random_; }
  const Generators& generators() const { return grammar_->generators; }
  bool IsFunction(const Node& node) const {
    return grammar_->environment.registry.FindOp(node.op)->expand != nullptr;
  }
  Role RoleOf(std::string_view op, size_t input) const {
    const OpDef* const def = grammar_->environment.registry.FindOp(op);
    return def != nullptr ? def->RoleOf(input) : Role::kData;
  }
  bool refused() const { return refused_; }

  const TensorType& TypeOf(ValueId id) const { return graph.values[id].type.value(); }
  // Node outputs and the inputs that are not weights.
  std::vector<ValueId> Activations() const;
  // By id: whether the value's elements decide that some node is valid.
  std::vector<bool> PinnedValues() const { return PinnedIn(graph); }
  bool IsPinnedInput(const Node& node, size_t input) const;
  bool Accepts(const Generator& generator, const TensorType& subject) const;

  Fill DrawFill() const;
  ValueId AddInput(const TensorType& type, bool constant,
                   std::optional<FillRule> rule = std::nullopt);
  // As a weight, or in one of the ways in which exporters make a value known late.
  ValueId AddLiteral(const Tensor& literal);
  // Turns a value whose node is gone into an input of the graph.
  void MakeInput(ValueId id);
  void SetOutput(ValueId id, bool is_output);

  NodeDraft Draft(ValueId subject) const {
    return {.random = *random_, .opset = graph.opset, .subject = TypeOf(subject), .scale = scale_};
  }
  // These append a node and return its first output, or kNoValue if none fits or it is too large.
  ValueId Append(std::string_view op, const NodeDraft& draft, ValueId subject);
  ValueId Append(std::string_view op, ValueId subject);
  ValueId Append(Node node, int outputs = 1);

  Graph graph;
  ByName<CaseTensor> data;

 private:
  bool Fits(const TensorType& type) const {
    return type.elements() <= scale_ * kMaxGeneratedElements;
  }
  ValueId NewValue(char prefix);
  ValueId Materialise(const DraftInput& input, ValueId subject);

  // The elements of a value that follows from literals and types alone.
  Tensor KnownValue(ValueId id) const;
  // Those, or an input's, or else any that are not zero.
  Tensor SomeValueOf(ValueId id) const;
  // These run no kernel: a fault in one would end the fuzzer where it has no case to save.
  bool Infer(const Node& node);
  bool InferFunction(const Node& node);
  bool InferControlFlow(const Node& node);
  std::vector<bool> PinnedIn(const Graph& scope) const;

  const Grammar* grammar_;
  Random* random_;
  int64_t scale_;
  int next_name_ = 0;
  int depth_ = 0;
  bool refused_ = false;
};

// Keeps the edit only if it succeeds and leaves no cycle.
bool TryEdit(GraphEditor& editor, absl::FunctionRef<bool(GraphEditor&)> edit);

}  // namespace temper

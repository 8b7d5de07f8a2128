#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "kernels/testing/generator.h"
#include "repro/launch/evaluator_process.h"
#include "repro/oracles/evaluator/node_selector.h"
#include "runtime/op/dispatch.h"
#include "sanitizers/reports/finding.h"

// The oracle that compares the reference kernels with ONNX Runtime. The reference check cannot see
// a mistake in an operator's `resolve`, which all its kernels share, nor one in a reference kernel
// that has no tuned kernel beside it.
//
// Each node is compared by itself, on the operands that it had in the run, so errors do not pile
// up. Whatever goes wrong in the evaluator is a counted skip, and never a finding.
namespace temper {

struct AskedNode;
struct QuestionForm;

class EvaluatorCheck {
 public:
  // Which nodes are compared: all, as in a replay, or the few that a NodeSelector picks.
  enum class Scope : uint8_t { kEveryNode, kNovelNodes };

  // The generators and the environment must outlive this. If the variable TEMPER_LIST_DISAGREEMENTS
  // is set, each disagreement and refusal is printed to standard error, and none is a finding.
  EvaluatorCheck(Scope scope, const Generators& generators, const Environment& environment,
                 std::filesystem::path program = EvaluatorProgram());

  // Checks a valid graph whose nodes are sorted. `values` are those of its run, by id.
  std::optional<Finding> Check(const Graph& graph, std::span<const Tensor> values);

  // The number of nodes that the evaluator has computed so far.
  int64_t compared() const { return compared_; }

 private:
  std::optional<Finding> CheckNode(const Graph& graph, const NodeContext& context);
  std::optional<Finding> CheckControlFlow(const Graph& graph, const NodeContext& context);
  std::optional<Finding> Compare(const Graph& graph, const NodeContext& context);
  absl::StatusOr<std::vector<Tensor>> Ask(const AskedNode& node, const QuestionForm& form);
  std::optional<Finding> Judge(const AskedNode& node, const QuestionForm& form,
                               const std::vector<Tensor>& theirs);

  const Generators& generators_;
  const Environment environment_;
  const bool lists_;
  EvaluatorProcess process_;
  std::optional<NodeSelector> selector_;
  // The errors of the forms for which the evaluator has no kernel, by operator, types and
  // attributes.
  std::map<std::string, absl::Status> without_kernel_;
  int64_t compared_ = 0;
};

}  // namespace temper

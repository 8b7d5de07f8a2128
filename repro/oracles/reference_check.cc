#include "repro/oracles/reference_check.h"

#include <set>
#include <utility>

#include "repro/oracles/control_flow_check.h"
#include "repro/oracles/input_elements.h"
#include "repro/oracles/skips.h"
#include "repro/oracles/tolerance.h"
#include "runtime/graph/structure.h"
#include "runtime/graph/subgraph.h"
#include "runtime/op/composite.h"
#include "sanitizers/reports/describe.h"

namespace temper {
namespace {

// Checks one graph, or one run of a subgraph.
class ReferenceChecker {
 public:
  ReferenceChecker(Graph graph, const RunRecord& record, const Generators& generators,
                   const Environment& environment)
      : graph_(std::move(graph)),
        record_(record),
        generators_(generators),
        environment_(environment),
        tolerances_(graph_.values.size()) {
    for (const Value& value : graph_.values) result_.values.push_back(value.constant);
  }

  absl::StatusOr<ReferenceResult> Run(const TensorMap& inputs, std::span<const Tensor> outputs) {
    for (const Port& input : graph_.inputs) result_.values[input.value] = inputs.at(input.name);
    for (const Port& input : graph_.optional_inputs) {
      if (inputs.contains(input.name)) result_.values[input.value] = inputs.at(input.name);
    }
    ABSL_RETURN_IF_ERROR(VisitAll(graph_.nodes));
    CheckOutputs(outputs);
    return std::move(result_);
  }

 private:
  // What the optimized run did with a value of the original graph.
  struct Outcome {
    const Tensor* value = nullptr;                // Null if the value was fused, folded or dead.
    const RunRecord::Computed* launch = nullptr;  // The launch that computed or absorbed it.
    bool fused = false;
  };

  Outcome OutcomeOf(ValueId id) const {
    Outcome outcome;
    if (unobserved_.contains(id)) return outcome;
    ValueId last = id;
    for (auto rewrite = record_.fates.find(last); rewrite != record_.fates.end();
         rewrite = record_.fates.find(last)) {
      outcome.fused = outcome.fused || rewrite->second.first == ValueRewrite::kFused;
      last = rewrite->second.second;
    }
    if (const auto computed = record_.computed.find(last); computed != record_.computed.end())
      outcome.launch = &computed->second;
    if (outcome.fused) return outcome;
    if (last != id) {
      outcome.value = &result_.values[last];
    } else if (outcome.launch != nullptr) {
      outcome.value = &outcome.launch->value;
    }
    return outcome;
  }

  absl::Status VisitAll(const std::vector<Node>& nodes) {
    for (size_t i = 0; i < nodes.size() && !result_.finding; ++i)
      ABSL_RETURN_IF_ERROR(Visit(nodes[i]));
    return absl::OkStatus();
  }

  // Checks each run of a subgraph against the record of that run.
  absl::Status VisitControlFlow(const Node& node, std::span<const Tensor> inputs) {
    const auto recorded = record_.subgraph_runs.find(node.outputs[0]);
    std::span<const RunRecord> runs;
    if (recorded != record_.subgraph_runs.end()) runs = recorded->second;
    const RunRecord unrecorded;
    std::vector<SubgraphCall> calls;
    const auto walk = [&](std::string_view attribute,
                          std::vector<Tensor> given) -> absl::StatusOr<std::vector<Tensor>> {
      calls.push_back({std::string(attribute), given});
      Graph body = *NodeContext{node}.Get<Subgraph>(attribute);
      ABSL_RETURN_IF_ERROR(SortNodes(body));
      ReferenceChecker inner(std::move(body), runs.empty() ? unrecorded : runs.front(), generators_,
                             environment_);
      inner.enclosing_ = absl::StrCat(enclosing_, graph_.Describe(node), ", in its subgraph at ");
      runs = runs.subspan(runs.empty() ? 0 : 1);
      std::vector<Tensor>& values = inner.result_.values;
      for (size_t i = 0; i < given.size(); ++i)
        values[inner.graph_.inputs[i].value] = std::move(given[i]);
      ABSL_RETURN_IF_ERROR(inner.VisitAll(inner.graph_.nodes));
      result_.finding = inner.result_.finding;
      if (result_.finding) return absl::AbortedError("the subgraph has a finding");
      std::vector<Tensor> outputs;
      outputs.reserve(inner.graph_.outputs.size());
      for (const Port& output : inner.graph_.outputs) {
        outputs.push_back(values[output.value]);
        if (output.declared && output.declared->dtype != outputs.back().dtype())
          return Invalid("output '", output.name, "' of ", attribute, " is not as declared");
      }
      calls.back().outputs = outputs;
      return outputs;
    };
    const absl::StatusOr<std::vector<Tensor>> outputs =
        RunControlFlow(graph_, node, inputs, environment_, walk);
    if (!result_.finding) result_.finding = CheckControlFlow(graph_, node, inputs, calls, outputs);
    if (result_.finding) return absl::OkStatus();
    for (size_t i = 0; outputs.ok() && i < outputs->size(); ++i) {
      if (node.outputs[i] != kNoValue) result_.values[node.outputs[i]] = (*outputs)[i];
    }
    return outputs.status();
  }

  // Inlines the function's body from id `first` on, which gives its values the ids they had in the
  // run.
  absl::Status VisitFunction(const Node& node, std::span<const Tensor> inputs, ValueId first) {
    ABSL_ASSIGN_OR_RETURN(
        const Graph body,
        ExpandFunction(graph_, ContextOf(node, graph_.opset, inputs), environment_.registry));
    const std::vector<Node> nodes = Inline(graph_, node, body, first);
    result_.values.resize(graph_.values.size());
    tolerances_.resize(graph_.values.size());
    for (ValueId id = first; const Value& value : body.values)
      result_.values[id++] = value.constant;
    // An unused output of an If may have been folded, with the value of another output in its
    // place.
    for (const ValueId id : node.outputs) {
      if (node.op == "If" && !record_.fates.contains(id)) unobserved_.insert(id);
    }
    ABSL_RETURN_IF_ERROR(VisitAll(nodes));
    if (!result_.finding && node.op == "If")
      result_.finding = CheckInlinedBranch(graph_, node, inputs[0], body, result_.values, first);
    return absl::OkStatus();
  }

  absl::Status Visit(const Node& node) {
    std::vector<Tensor> inputs;
    std::vector<const Tolerance*> input_tolerances;
    for (const ValueId id : node.inputs) {
      inputs.push_back(id == kNoValue ? Tensor() : result_.values[id]);
      input_tolerances.push_back(id == kNoValue ? nullptr : &tolerances_[id]);
    }
    const OpDef& def = *environment_.registry.FindOp(node.op);
    if (const auto body = record_.expansions.find(node.outputs[0]);
        def.expand != nullptr && body != record_.expansions.end())
      return VisitFunction(node, inputs, body->second);
    if (def.control != nullptr && !SubgraphsOf(node).empty()) return VisitControlFlow(node, inputs);
    ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> expected,
                          Evaluate(graph_, ContextOf(node, graph_.opset, inputs), environment_));

    for (size_t i = 0; i < expected.size() && !result_.finding; ++i) {
      const ValueId id = node.outputs[i];
      if (id == kNoValue) continue;
      const Outcome outcome = OutcomeOf(id);
      if (outcome.launch != nullptr ? outcome.launch->kernel == "reference"
                                    : def.control != nullptr)
        CountSkip("value: the reference kernel computed it, and so is compared only with itself");
      // A value that was folded by the reference kernels, or is dead, needs no comparison.
      result_.values[id] = outcome.value != nullptr ? *outcome.value : expected[i];
      if (!outcome.fused && result_.values[id] == expected[i]) continue;

      const std::string_view kernel = outcome.launch != nullptr ? outcome.launch->kernel : "none";
      const Generator* const generator = FindGenerator(generators_, node.op);
      const bool has_tolerance =
          (i == 0 || (generator != nullptr && generator->bounds_every_output)) &&
          result_.values[id].type() == expected[i].type();
      const ReferenceOutput reference{graph_,      node,         inputs, input_tolerances,
                                      expected[i], environment_, i,      outcome.fused};
      Tolerance tolerance = has_tolerance ? ToleranceOf(reference, generator, kernel) : Tolerance();
      if (outcome.fused) {
        tolerances_[id] = std::move(tolerance);
      } else if (const std::optional<Mismatch> mismatch =
                     FindMismatch(expected[i], result_.values[id], tolerance)) {
        Report(reference, expected, outcome, *mismatch);
      }
    }
    return absl::OkStatus();
  }

  void Report(const ReferenceOutput& reference, std::span<const Tensor> expected,
              const Outcome& outcome, const Mismatch& mismatch) {
    const Node& node = reference.node;
    const InputElements sources = mismatch.unwritten || mismatch.element < 0
                                      ? InputElements()
                                      : InputElementsOf(reference, mismatch.element);
    // In a fused group of nodes, the kernel that ran is that of the first operator.
    const RunRecord::Computed launch =
        outcome.launch != nullptr ? *outcome.launch : RunRecord::Computed{{}, node.op, "none"};
    const std::string kernel =
        absl::StrCat(launch.kernel, launch.detail.empty() ? "" : " ", launch.detail,
                     launch.op == node.op ? "" : absl::StrCat(", fused into ", launch.op));
    result_.finding = {
        absl::StrCat(mismatch.unwritten ? "unwritten-output: " : "wrong-value: ", launch.op, " (",
                     launch.kernel, ")", sources.has_non_finite ? " on non-finite input" : ""),
        FindingDetails(mismatch.unwritten ? "an element that was never written" : "a wrong value",
                       enclosing_ + DescribeNode(graph_, node, kernel, reference.inputs, expected),
                       absl::StrCat("output '", graph_.NameOf(node.outputs[reference.output_index]),
                                    "': ", mismatch.description,
                                    sources.text.empty() ? "" : "; it comes from ", sources.text))};
  }

  // The session must return exactly the values that its kernels computed.
  void CheckOutputs(std::span<const Tensor> outputs) {
    for (size_t i = 0; i < graph_.outputs.size() && !result_.finding; ++i) {
      const Port& port = graph_.outputs[i];
      const bool returned = i < outputs.size() && outputs[i].present();
      if (const std::optional<Mismatch> mismatch =
              returned ? FindMismatch(result_.values[port.value], outputs[i], {})
                       : Mismatch{"the output is missing"}) {
        result_.finding = {
            "wrong-output",
            FindingDetails("a result that differs from what the kernels computed",
                           absl::StrCat("graph output '", port.name, "'"), mismatch->description)};
      }
    }
  }

  Graph graph_;  // Gains the values of each function that is inlined.
  const RunRecord& record_;
  const Generators& generators_;
  const Environment& environment_;
  std::vector<Tolerance> tolerances_;  // By id. Set only for values that were fused away.
  std::set<ValueId> unobserved_;       // Values for which the record does not count.
  std::string enclosing_;  // Names the control-flow nodes around this graph, outermost first.
  ReferenceResult result_;
};

}  // namespace

absl::StatusOr<ReferenceResult> CheckAgainstReference(const Graph& graph, const TensorMap& inputs,
                                                      const RunRecord& record,
                                                      std::span<const Tensor> outputs,
                                                      const Generators& generators,
                                                      const Environment& environment) {
  return ReferenceChecker(graph, record, generators, environment).Run(inputs, outputs);
}

}  // namespace temper

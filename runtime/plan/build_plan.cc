#include <utility>

#include "runtime/graph/structure.h"
#include "runtime/passes/passes.h"
#include "runtime/plan/plan.h"
#include "runtime/plan/split.h"

namespace temper {
namespace {

constexpr Pass kFolding = {"constant folding", FoldConstants};
constexpr Pass kCommonSubexpressions = {"common subexpressions", EliminateCommonSubexpressions};
constexpr Pass kDeadCode = {"dead code", EliminateDeadCode};

absl::Status RunPass(const Pass& pass, Graph& graph, const Environment& environment) {
  ABSL_RETURN_IF_ERROR(pass.run(graph, environment));
  return VerifyAfter(pass.name, graph, environment.registry);
}

absl::Status CheckOutputDTypes(const Graph& graph) {
  for (const Port& output : graph.outputs) {
    const std::optional<TensorType>& type = graph.values[output.value].type;
    if (type && output.declared && output.declared->dtype != type->dtype()) {
      return Invalid("output '", output.name, "' is declared as ", output.declared->ToString(),
                     " but computed as ", type->ToString());
    }
  }
  return absl::OkStatus();
}

// Pairs each node with its kernel, and works out when each value can be freed.
std::vector<Plan::Step> Schedule(Graph& graph, std::vector<PreparedKernel> kernels) {
  std::vector<Plan::Step> steps(kernels.size());
  std::vector<bool> needed(graph.values.size());
  for (const Port& output : graph.outputs) needed[output.value] = true;
  for (size_t index = steps.size(); index-- > 0;) {
    Plan::Step& step = steps[index];
    step.prepared = std::move(kernels[index]);
    const auto use = [&](ValueId id) {
      if (id == kNoValue || needed[id]) return;
      needed[id] = true;
      step.last_uses.push_back(id);
    };
    const Node& node = graph.nodes[index];
    for (const ValueId id : node.outputs) use(id);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (step.prepared.kernel->traits.input(i) != KernelTraits::Input::kAbsorbed)
        use(node.inputs[i]);
    }
  }
  for (size_t id = 0; id < needed.size(); ++id) {
    if (!needed[id]) graph.values[id].constant = Tensor();
  }
  return steps;
}

}  // namespace

absl::Status Simplify(Graph& graph, const Environment& environment) {
  for (const Pass& pass : {kFolding, kCommonSubexpressions, kDeadCode})
    ABSL_RETURN_IF_ERROR(RunPass(pass, graph, environment));
  return CheckOutputDTypes(graph);
}

absl::StatusOr<Plan> BuildPlan(Graph graph, KernelTier tier, const Environment& environment) {
  ABSL_RETURN_IF_ERROR(Simplify(graph, environment));
  std::optional<Plan::Rest> rest = SplitOffUntyped(graph, environment.registry);
  if (rest) ABSL_RETURN_IF_ERROR(RunPass(kDeadCode, rest->graph, environment));
  for (const Pass& fusion : environment.registry.fusions())
    ABSL_RETURN_IF_ERROR(RunPass(fusion, graph, environment));
  ABSL_RETURN_IF_ERROR(RunPass(kDeadCode, graph, environment));
  ABSL_ASSIGN_OR_RETURN(std::vector<PreparedKernel> kernels,
                        PropagateLayouts(graph, tier, environment));
  ABSL_RETURN_IF_ERROR(VerifyAfter("layout propagation", graph, environment.registry));
  std::vector<Plan::Step> steps = Schedule(graph, std::move(kernels));
  // Weights that were folded or packed are garbage now, and runs need blocks of other sizes.
  environment.allocator.Trim();
  return Plan{std::move(graph), std::move(steps), std::move(rest)};
}

}  // namespace temper

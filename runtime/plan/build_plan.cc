#include <algorithm>
#include <numeric>
#include <utility>

#include "runtime/gpu/gpu.h"
#include "runtime/graph/structure.h"
#include "runtime/passes/passes.h"
#include "runtime/plan/plan.h"
#include "runtime/plan/split.h"

namespace temper {
namespace {

constexpr size_t kSmallArenaBytes = size_t{64} << 10;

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

// Pairs each node with its kernel, and gives each operand a slot.
void AddSteps(Plan& plan, std::vector<PreparedKernel> kernels) {
  Graph& graph = plan.graph;
  plan.readers.resize(graph.values.size());
  for (size_t index = 0; index < kernels.size(); ++index) {
    const Node& node = graph.nodes[index];
    const KernelTraits& traits = kernels[index].kernel->traits;
    Plan::Step& step = plan.steps.emplace_back(std::move(kernels[index]), plan.slots);
    for (size_t i = 0; i < node.inputs.size(); ++i, ++plan.slots) {
      if (node.inputs[i] == kNoValue || traits.input(i) == KernelTraits::Input::kAbsorbed) continue;
      step.reads.push_back(node.inputs[i]);
      plan.readers[node.inputs[i]].push_back(plan.slots);
    }
    plan.slots += static_cast<int>(node.outputs.size());
  }
  for (const Port& output : graph.outputs) plan.readers[output.value].push_back(plan.slots++);
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (plan.readers[id].empty()) graph.values[id].constant = Tensor();
    if (graph.values[id].constant.present()) plan.constants.push_back(id);
  }
}

std::vector<std::vector<int>> Producers(const Graph& graph) {
  const Uses uses(graph);
  std::vector<std::vector<int>> producers(graph.nodes.size());
  for (size_t index = 0; index < producers.size(); ++index) {
    for (const ValueId id : graph.nodes[index].inputs) {
      if (id != kNoValue && uses.producer(id) != Uses::kNoNode)
        producers[index].push_back(uses.producer(id));
    }
  }
  return producers;
}

// Weights move last, because resolving a node may read them.
absl::Status PlaceOnGpu(Plan& plan, Gpu& gpu) {
  for (Value& value : plan.graph.values) {
    if (!value.on_gpu || !value.constant.present()) continue;
    ABSL_ASSIGN_OR_RETURN(value.constant, InContext(CopyToGpu(value.constant, gpu),
                                                    absl::StrCat("weight '", value.name, "'")));
  }
  for (const Strand& strand : FindStrands(Producers(plan.graph))) {
    for (const int step : strand.steps) plan.steps[step].branch = strand.branch;
  }
  return absl::OkStatus();
}

// Decides which steps may run at once, and then where their values lie.
void Arrange(Plan& plan, const Environment& environment) {
  const int steps = static_cast<int>(plan.steps.size());
  const bool pooled = environment.allocator.is_pooled();
  plan.memory = pooled ? PlanMemory(plan, StepOrder(steps)) : Unplanned(plan);
  if (steps > 0) {
    plan.strands = {{.steps = std::vector<int>(steps)}};
    std::iota(plan.strands[0].steps.begin(), plan.strands[0].steps.end(), 0);
  }
  if (environment.parallel_steps == 1) return;
  const std::vector<std::vector<int>> producers = Producers(plan.graph);
  std::vector<Strand> strands = FindStrands(producers);
  if (strands.size() <= 1) return;
  if (pooled) {
    MemoryPlan parallel = PlanMemory(plan, StepOrder(producers, strands));
    const size_t serial_bytes = plan.memory.arena_bytes;
    // Under a tight budget, fitting matters more than running branches at once.
    if (parallel.arena_bytes > std::max(serial_bytes, environment.allocator.limit_bytes() / 4))
      return;
    // An arena has room for all branches at once. With many more branches than threads, blocks that
    // are taken as they are needed come to less.
    const bool is_frugal =
        parallel.arena_bytes <= serial_bytes * environment.parallel_steps + kSmallArenaBytes;
    plan.memory = is_frugal ? std::move(parallel) : Unplanned(plan);
  }
  plan.strands = std::move(strands);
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
  // An eager operator is a graph of one node, which has nothing to fuse with.
  if (graph.nodes.size() > 1 || rest) {
    for (const Pass& fusion : environment.registry.fusions())
      ABSL_RETURN_IF_ERROR(RunPass(fusion, graph, environment));
    ABSL_RETURN_IF_ERROR(RunPass(kDeadCode, graph, environment));
  }
  ABSL_ASSIGN_OR_RETURN(std::vector<PreparedKernel> kernels,
                        PropagateLayouts(graph, tier, environment));
  ABSL_RETURN_IF_ERROR(VerifyAfter("layout propagation", graph, environment.registry));
  // An id then means one value in all plans of a run.
  if (rest) rest->graph.values.resize(graph.values.size());
  Plan plan{.graph = std::move(graph), .rest = std::move(rest)};
  AddSteps(plan, std::move(kernels));
  Arrange(plan, environment);
  if (environment.gpu != nullptr) ABSL_RETURN_IF_ERROR(PlaceOnGpu(plan, *environment.gpu));
  return plan;
}

}  // namespace temper

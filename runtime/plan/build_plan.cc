#include <algorithm>
#include <numeric>
#include <utility>

#include "runtime/base/tuning_fields.h"
#include "runtime/gpu/gpu.h"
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

// Pairs each node with its kernel, and gives each operand a slot.
void AddPlannedNodes(Plan& plan, std::vector<PreparedKernel> kernels) {
  Graph& graph = plan.graph;
  plan.readers.resize(graph.values.size());
  for (size_t index = 0; index < kernels.size(); ++index) {
    const Node& node = graph.nodes[index];
    const KernelTraits& traits = kernels[index].kernel->traits;
    Plan::PlannedNode& planned =
        plan.planned_nodes.emplace_back(std::move(kernels[index]), plan.slots);
    for (size_t i = 0; i < node.inputs.size(); ++i, ++plan.slots) {
      if (node.inputs[i] == kNoValue || traits.input(i) == KernelTraits::Input::kAbsorbed) continue;
      planned.reads.push_back(node.inputs[i]);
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

// Returns for each node the nodes that compute its inputs.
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

// Uploads the weights and assigns streams. This comes last, because resolving a node may read a
// weight on the host.
absl::Status PlaceOnGpu(Plan& plan, Gpu& gpu) {
  for (Value& value : plan.graph.values) {
    if (!value.on_gpu || !value.constant.present()) continue;
    ABSL_ASSIGN_OR_RETURN(value.constant, InContext(CopyToGpu(value.constant, gpu),
                                                    absl::StrCat("weight '", value.name, "'")));
  }
  for (const Strand& strand : FindStrands(Producers(plan.graph))) {
    for (const int node : strand.nodes) plan.planned_nodes[node].branch = strand.branch;
  }
  return absl::OkStatus();
}

// Decides which nodes may run at once, and then where their values lie.
void PlanStrandsAndMemory(Plan& plan, const Environment& environment) {
  const int nodes = static_cast<int>(plan.planned_nodes.size());
  const Tuning& tuning = environment.tuning;
  const bool pooled = environment.allocator.is_pooled();
  plan.memory = pooled ? PlanMemory(plan, NodeOrder(nodes), tuning) : Unplanned(plan);
  if (nodes > 0) {
    plan.strands = {{.nodes = std::vector<int>(nodes)}};
    std::iota(plan.strands[0].nodes.begin(), plan.strands[0].nodes.end(), 0);
  }
  if (environment.parallel_nodes == 1) return;
  const std::vector<std::vector<int>> producers = Producers(plan.graph);
  std::vector<Strand> strands = FindStrands(producers);
  if (strands.size() <= 1) return;
  if (pooled) {
    MemoryPlan parallel = PlanMemory(plan, NodeOrder(producers, strands), tuning);
    const size_t serial_bytes = plan.memory.arena_bytes;
    // Under a tight budget, fitting matters more than running branches at once.
    const size_t share =
        PercentOf(environment.allocator.limit_bytes(), tuning.parallel_arena_percent);
    if (parallel.arena_bytes > std::max(serial_bytes, share)) return;
    // An arena must have room for all branches at once. With many more branches than threads,
    // taking blocks from the pool as they are needed uses less memory.
    const bool is_small_enough = parallel.arena_bytes <= serial_bytes * environment.parallel_nodes +
                                                             tuning.small_arena_bytes;
    plan.memory = is_small_enough ? std::move(parallel) : Unplanned(plan);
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
  std::optional<Plan::Remainder> remainder = SplitOffUntyped(graph, environment.registry);
  if (remainder) ABSL_RETURN_IF_ERROR(RunPass(kDeadCode, remainder->graph, environment));
  // An eager operator is a graph of one node, which has nothing to fuse with.
  if (graph.nodes.size() > 1 || remainder) {
    for (const Pass& fusion : environment.registry.fusions())
      ABSL_RETURN_IF_ERROR(RunPass(fusion, graph, environment));
    ABSL_RETURN_IF_ERROR(RunPass(kDeadCode, graph, environment));
  }
  ABSL_ASSIGN_OR_RETURN(std::vector<PreparedKernel> kernels,
                        PropagateLayouts(graph, tier, environment));
  ABSL_RETURN_IF_ERROR(VerifyAfter("layout propagation", graph, environment.registry));
  // Reserve the ids that the passes added, so that an id means one value in all plans of a run.
  if (remainder) remainder->graph.values.resize(graph.values.size());
  Plan plan{.graph = std::move(graph), .remainder = std::move(remainder)};
  AddPlannedNodes(plan, std::move(kernels));
  PlanStrandsAndMemory(plan, environment);
  if (environment.gpu != nullptr) ABSL_RETURN_IF_ERROR(PlaceOnGpu(plan, *environment.gpu));
  return plan;
}

}  // namespace temper

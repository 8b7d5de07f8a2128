#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "runtime/base/tuning_fields.h"
#include "runtime/gpu/transfers.h"
#include "runtime/graph/structure.h"
#include "runtime/op/weight.h"
#include "runtime/plan/plan.h"
#include "runtime/tensor/layout.h"

namespace temper {
namespace {

// Pairs each node with its kernel, and gives each operand a slot.
void AddPlannedNodes(Plan& plan, std::vector<PreparedKernel> kernels) {
  Graph& graph = plan.graph;
  plan.readers.resize(graph.values.size());
  plan.planned_nodes.reserve(kernels.size());
  std::vector<int> writers(graph.values.size(), -1);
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
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) writers[id] = plan.slots;
      ++plan.slots;
    }
  }
  for (const Port& output : graph.outputs) {
    plan.readers[output.value].push_back(plan.slots++);
    plan.output_writers.push_back(std::exchange(writers[output.value], -1));
  }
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

// Returns the one copy that a session has of the constant on the GPU.
absl::StatusOr<Tensor> Uploaded(const Value& value, const Environment& environment) {
  const bool is_plain = value.layout == Layout::kPlain;
  const auto upload = [&]() -> absl::StatusOr<Buffer> {
    Tensor arranged = value.constant;
    if (!is_plain) {
      ABSL_ASSIGN_OR_RETURN(arranged, Tensor::Allocate(arranged.type(), &environment.allocator));
      SwitchLayout(arranged.type(), Layout::kPlain, value.constant.bytes().data(),
                   arranged.mutable_bytes().data());
    }
    ABSL_ASSIGN_OR_RETURN(const Tensor copy, CopyToGpu(arranged, *environment.gpu));
    return copy.buffer();
  };
  const std::string name = is_plain ? "gpu" : "gpu, channels last";
  const auto find_or_upload = [&] {
    if (environment.weights == nullptr) return upload();
    return value.weight != nullptr
               ? value.weight->copies().FindOrMake(name, upload)
               : environment.weights->CopiesOf(value.constant)->FindOrMake(name, upload);
  };
  ABSL_ASSIGN_OR_RETURN(Buffer buffer, find_or_upload());
  return Tensor(value.constant.type(), std::move(buffer));
}

// Uploads the weights and assigns streams. This comes last, because resolving a node may read a
// weight on the host.
absl::Status PlaceOnGpu(Plan& plan, const Environment& environment) {
  for (Value& value : plan.graph.values) {
    if (!value.on_gpu || !value.constant.present()) continue;
    ABSL_ASSIGN_OR_RETURN(value.constant, InContext(Uploaded(value, environment),
                                                    absl::StrCat("weight '", value.name, "'")));
  }
  plan.read_on_host.resize(plan.graph.values.size());
  for (const Plan::PlannedNode& planned : plan.planned_nodes) {
    if (planned.prepared.def->route == Route::kHostToGpu) continue;
    for (const ValueId id : planned.reads) plan.read_on_host[id] = !plan.graph.values[id].on_gpu;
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

absl::StatusOr<Plan> BuildPlan(Graph graph, KernelTier tier, const Environment& environment,
                               const EarlierKernel& earlier_kernel) {
  ABSL_ASSIGN_OR_RETURN(std::vector<PreparedKernel> kernels,
                        PropagateLayouts(graph, tier, environment, earlier_kernel));
  // This resolves every node again, which a plan that follows a verified one is spared.
  if (earlier_kernel == nullptr)
    ABSL_RETURN_IF_ERROR(VerifyAfter("layout propagation", graph, environment.registry));
  Plan plan;
  plan.graph = std::move(graph);
  AddPlannedNodes(plan, std::move(kernels));
  PlanStrandsAndMemory(plan, environment);
  if (environment.gpu != nullptr) ABSL_RETURN_IF_ERROR(PlaceOnGpu(plan, environment));
  for (Value& value : plan.graph.values) value.weight = nullptr;
  return plan;
}

}  // namespace temper

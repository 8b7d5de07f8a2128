#include "runtime/session/executable.h"

#include <utility>

#include "runtime/graph/structure.h"
#include "runtime/op/resolve.h"

namespace temper {
namespace {

// Forgets what passes or callers may have noted on the values, and gives each input of fixed shape
// its type. Returns whether all of them are fixed.
absl::StatusOr<bool> SeedTypes(Graph& graph) {
  for (Value& value : graph.values) {
    value = {.name = std::move(value.name), .constant = std::move(value.constant)};
    if (value.constant.present()) value.type = value.constant.type();
  }
  bool all_fixed = true;
  for (const Port& input : graph.inputs) {
    if (!input.declared) return Invalid("input '", input.name, "' has no type");
    std::optional<Dims> dims = input.declared->FixedDims();
    all_fixed = all_fixed && dims;
    if (!dims) continue;
    ABSL_ASSIGN_OR_RETURN(graph.values[input.value].type,
                          InContext(TensorType::Make(input.declared->dtype, *std::move(dims)),
                                    absl::StrCat("input '", input.name, "'")));
  }
  return all_fixed;
}

}  // namespace

Executable::Executable(std::shared_ptr<const Facilities> facilities, KernelTier kernels,
                       size_t max_plans)
    : facilities_(std::move(facilities)),
      kernels_(kernels),
      plans_(*facilities_->threading, max_plans) {}

absl::StatusOr<std::shared_ptr<const Executable>> Executable::Compile(
    std::shared_ptr<const Facilities> facilities, Graph graph, KernelTier kernels,
    size_t max_plans) {
  const Environment environment = facilities->environment();
  ABSL_RETURN_IF_ERROR(SortNodes(graph));
  ABSL_RETURN_IF_ERROR(CheckSignatures(graph, environment.registry));
  ABSL_ASSIGN_OR_RETURN(const bool fixed, SeedTypes(graph));

  std::shared_ptr<Executable> executable(new Executable(std::move(facilities), kernels, max_plans));
  if (fixed) {
    ABSL_ASSIGN_OR_RETURN(Plan plan, BuildPlan(std::move(graph), kernels, environment));
    executable->fixed_plan_ = std::make_shared<const Plan>(std::move(plan));
  } else {
    ABSL_RETURN_IF_ERROR(Simplify(graph, environment));
    executable->symbolic_graph_ = std::move(graph);
  }
  return executable;
}

const TensorType& Executable::OutputType(size_t index) const {
  TEMPER_CHECK(fixed_plan_ != nullptr && !fixed_plan_->rest);
  const Graph& graph = fixed_plan_->graph;
  return *graph.values[graph.outputs[index].value].type;
}

absl::StatusOr<std::shared_ptr<const Plan>> Executable::NextPlan(const Plan* previous,
                                                                 std::span<const Tensor> inputs,
                                                                 PlanKey& key) const {
  if (previous == nullptr) {
    if (fixed_plan_ != nullptr) return fixed_plan_;
    return PlanFor(symbolic_graph_, inputs, std::vector<bool>(inputs.size()), key);
  }
  const Graph& rest = previous->rest->graph;
  if (++key.stage > kMaxLateShapes) {
    return Unsupported(rest.Describe(rest.nodes.front()), ": more than ", kMaxLateShapes,
                       " shapes in a row depend on computed values");
  }
  return PlanFor(rest, inputs, previous->rest->decides_shape, key);
}

absl::StatusOr<std::shared_ptr<const Plan>> Executable::PlanFor(
    const Graph& graph, std::span<const Tensor> inputs, const std::vector<bool>& decides_shape,
    PlanKey& key) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    key.inputs += inputs[i].type().ToString();
    if (decides_shape[i]) key.inputs += AsText(inputs[i].bytes());
  }
  key.inputs += ';';
  if (std::shared_ptr<const Plan> cached = plans_.Find(key)) return cached;

  const Environment environment = facilities_->environment();
  Graph bound = graph;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Port& port = bound.inputs[i];
    bound.values[port.value].type = inputs[i].type();
    if (!decides_shape[i]) continue;
    // The value becomes a constant of this plan. Its port stays, with a value that nothing reads.
    ABSL_ASSIGN_OR_RETURN(bound.values[port.value].constant,
                          inputs[i].Clone(&environment.allocator));
    port.value = bound.AddValue({.name = port.name, .type = inputs[i].type()});
  }
  ABSL_ASSIGN_OR_RETURN(Plan built, BuildPlan(std::move(bound), kernels_, environment));
  auto plan = std::make_shared<const Plan>(std::move(built));
  plans_.Insert(key, plan);
  return plan;
}

}  // namespace temper

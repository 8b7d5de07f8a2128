#include "runtime/session/executable.h"

#include <utility>

#include "runtime/gpu/gpu.h"
#include "runtime/graph/structure.h"
#include "runtime/graph/subgraph.h"
#include "runtime/op/resolve.h"

namespace temper {
namespace {

// Clears all that passes or callers may have stored in the values, except names and constants.
void ResetValues(Graph& graph) {
  graph.metadata = nullptr;
  for (Value& value : graph.values) {
    value = {.name = std::move(value.name), .constant = std::move(value.constant)};
    if (value.constant.present()) value.type = value.constant.type();
  }
}

// Turns an input into a constant. Its port stays, with a new value that nothing reads.
void BindConstant(Graph& graph, Port& input, Tensor constant) {
  const TensorType type = constant.type();
  graph.values[input.value].type = type;
  graph.values[input.value].constant = std::move(constant);
  input.value = graph.AddValue({.name = input.name, .type = type});
}

// Gives each input of fixed shape its type. Returns whether all of them are fixed.
absl::StatusOr<bool> SeedTypes(Graph& graph) {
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

Executable::Executable(std::shared_ptr<const SharedEnvironment> shared_environment,
                       KernelTier kernels, size_t max_plans)
    : shared_environment_(std::move(shared_environment)),
      kernels_(kernels),
      max_plans_(max_plans),
      plans_(*shared_environment_->threading, max_plans) {}

absl::StatusOr<std::shared_ptr<const Executable>> Executable::Compile(
    std::shared_ptr<const SharedEnvironment> shared_environment, Graph graph, KernelTier kernels,
    size_t max_plans) {
  const Environment environment = shared_environment->environment();
  ResetValues(graph);
  ABSL_RETURN_IF_ERROR(SortNodes(graph));
  ABSL_RETURN_IF_ERROR(CheckWithoutTypes(graph, environment.registry));
  ABSL_ASSIGN_OR_RETURN(const bool fixed, SeedTypes(graph));

  std::shared_ptr<Executable> executable(
      new Executable(std::move(shared_environment), kernels, max_plans));
  if (fixed) {
    ABSL_ASSIGN_OR_RETURN(executable->fixed_plan_,
                          executable->BuildWithSubgraphs(std::move(graph)));
  } else {
    ABSL_RETURN_IF_ERROR(Simplify(graph, environment));
    executable->symbolic_graph_ = std::move(graph);
  }
  return executable;
}

absl::StatusOr<std::shared_ptr<const Executable::PlanWithSubgraphs>> Executable::BuildWithSubgraphs(
    Graph graph) const {
  ABSL_ASSIGN_OR_RETURN(Plan plan,
                        BuildPlan(std::move(graph), kernels_, shared_environment_->environment()));
  auto built = std::make_shared<PlanWithSubgraphs>(std::move(plan));
  if (!built->remainder) return built;
  for (const Plan::Call& call : built->remainder->calls) {
    auto& subgraphs = built->subgraphs.emplace_back();
    for (const auto& [attribute, source] : SubgraphsOf(call.node)) {
      const std::shared_ptr<Executable> inner(
          new Executable(shared_environment_, kernels_, max_plans_));
      Graph& body = inner->symbolic_graph_ = *source;
      ResetValues(body);
      ABSL_RETURN_IF_ERROR(SortNodes(body));
      // Captured weights become constants of the subgraph, so that its kernels can pack them.
      for (int i = 1; i <= call.node.captures; ++i) {
        if (const Tensor& constant = call.constants.end()[-i]; constant.present())
          BindConstant(body, body.inputs.end()[-i], constant);
      }
      subgraphs.emplace(attribute, inner);
    }
  }
  return built;
}

const TensorType* Executable::OutputType(size_t index) const {
  if (fixed_plan_ == nullptr || fixed_plan_->remainder) return nullptr;
  const Graph& graph = fixed_plan_->graph;
  return &graph.values[graph.outputs[index].value].type.value();
}

absl::StatusOr<std::shared_ptr<const Executable::PlanWithSubgraphs>> Executable::NextPlan(
    const Plan* previous, std::span<const Tensor> inputs, PlanKey& key) const {
  if (previous == nullptr) {
    if (fixed_plan_ != nullptr) return fixed_plan_;
    return PlanFor(symbolic_graph_, inputs, std::vector<bool>(inputs.size()), key);
  }
  const Graph& remainder = previous->remainder->graph;
  if (++key.plan_index > kMaxLateShapes && !remainder.nodes.empty()) {
    return remainder.ErrorAt(
        remainder.nodes.front(),
        Unsupported("more than ", kMaxLateShapes,
                    " shapes in a row depend on computed values or on control flow"));
  }
  return PlanFor(remainder, inputs, previous->remainder->decides_shape, key);
}

absl::StatusOr<std::shared_ptr<const Executable::PlanWithSubgraphs>> Executable::PlanFor(
    const Graph& graph, std::span<const Tensor> inputs, const std::vector<bool>& decides_shape,
    PlanKey& key) const {
  // An input is on the GPU already if a data queue has prefetched it.
  const auto is_on_gpu = [&](size_t i) { return Gpu::Holds(inputs[i].buffer()); };
  for (size_t i = 0; i < inputs.size(); ++i) {
    key.inputs += inputs[i].type().ToString();
    if (is_on_gpu(i)) key.inputs += "@gpu";
    if (decides_shape[i]) key.inputs += AsText(inputs[i].bytes());
  }
  key.inputs += ';';
  if (std::shared_ptr<const PlanWithSubgraphs> cached = plans_.Find(key)) return cached;

  const Environment environment = shared_environment_->environment();
  Graph bound = graph;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Port& port = bound.inputs[i];
    bound.values[port.value].type = inputs[i].type();
    bound.values[port.value].on_gpu = is_on_gpu(i);
    if (!decides_shape[i]) continue;
    ABSL_ASSIGN_OR_RETURN(Tensor copy, inputs[i].Clone(&environment.allocator));
    BindConstant(bound, port, std::move(copy));
  }
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<const PlanWithSubgraphs> plan,
                        BuildWithSubgraphs(std::move(bound)));
  plans_.Insert(key, plan);
  return plan;
}

}  // namespace temper

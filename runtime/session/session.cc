#include "runtime/session/session.h"

#include <utility>

#include "absl/container/flat_hash_set.h"

#include "runtime/graph/structure.h"
#include "runtime/op/resolve.h"
#include "runtime/plan/plan.h"
#include "runtime/plan/plan_cache.h"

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

// Copies each output that the last plan did not compute, or that it returns twice.
absl::Status DetachOutputs(const Graph& graph, std::vector<Tensor>& outputs, Allocator& allocator) {
  absl::flat_hash_set<ValueId> shared;
  for (const Port& input : graph.inputs) shared.insert(input.value);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const ValueId id = graph.outputs[i].value;
    if (graph.values[id].constant.present() || !shared.insert(id).second) {
      ABSL_ASSIGN_OR_RETURN(outputs[i], outputs[i].Clone(&allocator));
    }
  }
  return absl::OkStatus();
}

}  // namespace

Session::Session(std::shared_ptr<Runtime> runtime, const Graph& graph, SessionOptions options)
    : runtime_(std::move(runtime)),
      options_(options),
      inputs_(graph.inputs),
      outputs_(graph.outputs),
      plans_(std::make_unique<PlanCache>(runtime_->threading(), options.max_plans)) {}

Session::~Session() = default;

absl::StatusOr<std::shared_ptr<Session>> Session::Compile(std::shared_ptr<Runtime> runtime,
                                                          Graph graph, SessionOptions options) {
  if (runtime == nullptr) return Invalid("a session needs a runtime");
  const Environment environment = runtime->environment();
  ABSL_RETURN_IF_ERROR(SortNodes(graph));
  ABSL_RETURN_IF_ERROR(CheckSignatures(graph, environment.registry));
  ABSL_ASSIGN_OR_RETURN(const bool fixed, SeedTypes(graph));

  std::shared_ptr<Session> session(new Session(std::move(runtime), graph, options));
  if (fixed) {
    ABSL_ASSIGN_OR_RETURN(Plan plan, BuildPlan(std::move(graph), options.kernels, environment));
    session->fixed_plan_ = std::make_shared<const Plan>(std::move(plan));
  } else {
    ABSL_RETURN_IF_ERROR(Simplify(graph, environment));
    session->symbolic_graph_ = std::move(graph);
  }
  return session;
}

absl::StatusOr<std::vector<Tensor>> Session::Run(const TensorMap& inputs) const {
  ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> values, BindInputs(inputs_, inputs));
  const Environment environment = runtime_->environment();
  const std::unique_ptr<Stream> stream = runtime_->device().NewStream();
  PlanKey key;
  std::shared_ptr<const Plan> plan = fixed_plan_;
  if (plan == nullptr) {
    ABSL_ASSIGN_OR_RETURN(plan,
                          PlanFor(symbolic_graph_, values, std::vector<bool>(values.size()), key));
  }
  for (;;) {
    ABSL_ASSIGN_OR_RETURN(values, Execute(*plan, std::move(values), *stream, environment));
    if (!plan->rest) break;
    if (++key.stage > kMaxLateShapes) {
      const Graph& rest = plan->rest->graph;
      return Unsupported(rest.Describe(rest.nodes.front()), ": more than ", kMaxLateShapes,
                         " shapes in a row depend on computed values");
    }
    ABSL_ASSIGN_OR_RETURN(plan, PlanFor(plan->rest->graph, values, plan->rest->decides_shape, key));
  }
  ABSL_RETURN_IF_ERROR(DetachOutputs(plan->graph, values, environment.allocator));
  return values;
}

absl::StatusOr<std::shared_ptr<const Plan>> Session::PlanFor(const Graph& graph,
                                                             std::span<const Tensor> inputs,
                                                             const std::vector<bool>& decides_shape,
                                                             PlanKey& key) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    key.inputs += inputs[i].type().ToString();
    if (decides_shape[i]) key.inputs += AsText(inputs[i].bytes());
  }
  key.inputs += ';';
  if (std::shared_ptr<const Plan> cached = plans_->Find(key)) return cached;

  const Environment environment = runtime_->environment();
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
  ABSL_ASSIGN_OR_RETURN(Plan built, BuildPlan(std::move(bound), options_.kernels, environment));
  auto plan = std::make_shared<const Plan>(std::move(built));
  plans_->Insert(key, plan);
  return plan;
}

}  // namespace temper

#include "repro/run/standalone/footprint_watch.h"

#include <algorithm>
#include <utility>

#include "repro/oracles/plan_check.h"
#include "repro/oracles/run_recorder.h"
#include "repro/run/standalone/plan_needs.h"
#include "runtime/graph/subgraph.h"

namespace temper {
namespace {

// Scalars and short lists, such as a loop's counter, may lie on the heap.
constexpr size_t kUnbudgetedBytes = 256;

size_t ScannedInputs(const Node& node) {
  return node.op == "Scan" ? std::get<int64_t>(node.attributes.at("num_scan_inputs")) : 0;
}

// Returns how many of the first outputs of a subgraph of `node` only feed its next iteration.
size_t StateOutputs(const Node& node) {
  if (node.op == "Loop") return std::max<size_t>(node.own_inputs(), 2) - 1;
  return node.op == "Scan" ? node.own_inputs() - ScannedInputs(node) : 0;
}

}  // namespace

std::optional<size_t> FootprintWatch::Scope::BytesOf(const Port& port) const {
  ValueId id = port.value;
  while (replacements.contains(id)) id = replacements.at(id);
  return outputs.contains(id) ? std::optional(outputs.at(id)) : std::nullopt;
}

void FootprintWatch::BeginRun(std::optional<size_t> kept_bytes, size_t largest_given_bytes) {
  kept_bytes_ = kept_bytes;
  scopes_.assign(1, {});
  parts_ = 0;
  has_first_plan_ = false;
  largest_bytes_ = largest_given_bytes;
  most_bytes_ = 0;
  launches_ = 0;
}

size_t FootprintWatch::EndRun(size_t output_bytes) {
  // Each output may be copied, and a loop ends by copying its scan outputs into one tensor each.
  Allow(scopes_.back().WaitingBytes() + std::max(output_bytes, scopes_.back().result_bytes));
  return most_bytes_;
}

bool FootprintWatch::WasOnePlan(std::span<const Port> outputs) const {
  return parts_ == 1 && std::ranges::all_of(outputs, [&](const Port& output) {
           return scopes_[0].BytesOf(output).has_value();
         });
}

size_t FootprintWatch::Allow(size_t bytes) {
  for (size_t outer = 0; outer + 1 < scopes_.size(); ++outer)
    bytes += scopes_[outer].WaitingBytes() + scopes_[outer].slice_bytes;
  most_bytes_ = std::max(most_bytes_, bytes);
  return bytes;
}

void FootprintWatch::CheckLive(size_t bytes, absl::FunctionRef<std::string()> place) {
  const size_t needed = Allow(bytes);
  const size_t live = pool->stats().live_bytes;
  if (!kept_bytes_ || finding_ || live <= *kept_bytes_ + needed) return;
  finding_ = {"footprint: released late",
              absl::StrCat("at ", place(), " the run holds ", live - *kept_bytes_,
                           " bytes, but needs ", needed)};
}

void FootprintWatch::BeforePlan(const Plan& plan) {
  if (!finding_) finding_ = CheckPlan(plan);
  const PlanNeeds needs(plan);
  if (!finding_ && !kept_bytes_ && pool->is_pooled()) finding_ = needs.CheckThrift(tuning_);
  if (!finding_ && !kept_bytes_) CheckPackedWeights(plan);
  ++parts_;
  if (!std::exchange(has_first_plan_, true)) NoteFirstPlan(plan);
  EndRun(0);

  const int nodes = static_cast<int>(plan.graph.nodes.size());
  Scope& scope = scopes_.back();
  const size_t first_bytes = scope.WaitingBytes() + plan.memory.arena_bytes;
  scope.graph = &plan.graph;
  scope.node_bytes.assign(nodes, first_bytes);
  for (const PlanStorage& storage : needs.storages()) {
    largest_bytes_ = std::max(largest_bytes_, storage.bytes);
    if (storage.offset || storage.first < 0) continue;
    for (int node = storage.first; node <= storage.last && node < nodes; ++node)
      scope.node_bytes[node] += storage.bytes;
  }
  CheckLive(first_bytes, [] { return "the start of a plan"; });
  for (const Rewrites& rewrites : plan.rewrites) {
    for (const Rewrite& rewrite : *rewrites) {
      if (rewrite.rewrite == ValueRewrite::kReplaced)
        scope.replacements[rewrite.value] = rewrite.successor;
    }
  }
  for (const Port& output : plan.graph.outputs) {
    const Value& value = plan.graph.values[output.value];
    // An output that changes only a layout or a device stands for the value of the port's name.
    const auto source = std::ranges::find(plan.graph.values, output.name, &Value::name);
    const bool is_copy = value.origin == kNoValue && source != plan.graph.values.end();
    scope.outputs[is_copy ? source->origin : value.origin] = value.type->bytes();
    scope.output_bytes += value.type->bytes();
    largest_bytes_ = std::max(largest_bytes_, value.type->bytes());
  }
}

void FootprintWatch::NoteFirstPlan(const Plan& plan) {
  first_plan_ = {.arena_bytes = plan.memory.arena_bytes};
  for (const ValueId id : plan.constants) {
    const Tensor& constant = plan.graph.values[id].constant;
    if (!plan.readers[id].empty() && !constant.on_gpu() &&
        first_plan_.constants.insert(constant.bytes().data()).second)
      first_plan_.constant_bytes += constant.bytes().size();
  }
}

// A kernel that absorbs a weight has a copy of it, and that copy must have come from the pool.
void FootprintWatch::CheckPackedWeights(const Plan& plan) {
  std::set<ValueId> absorbed;
  size_t absorbed_bytes = 0;
  for (size_t index = 0; index < plan.graph.nodes.size(); ++index) {
    const Node& node = plan.graph.nodes[index];
    const PreparedKernel& prepared = plan.planned_nodes[index].prepared;
    for (size_t i = 0; i < node.inputs.size() && prepared.def->route == Route::kHost; ++i) {
      if (node.inputs[i] == kNoValue ||
          prepared.kernel->traits.input(i) != KernelTraits::Input::kAbsorbed ||
          registry_.FindOp(node.op)->RoleOf(i) != Role::kData ||
          !absorbed.insert(node.inputs[i]).second)
        continue;
      const TensorType& type = *plan.graph.values[node.inputs[i]].type;
      if (IsFloat(type.dtype()) && type.bytes() > kUnbudgetedBytes) absorbed_bytes += type.bytes();
    }
  }
  const size_t held_bytes = pool->stats().live_bytes - plan.memory.arena_bytes;
  if (absorbed_bytes <= held_bytes) return;
  finding_ = {"footprint: outside the budget",
              absl::StrCat("kernels have copied ", absorbed_bytes,
                           " bytes of weights, but the pool has only ", held_bytes)};
}

absl::Status FootprintWatch::BeforePrepare(const KernelCall& /*call*/) {
  kept_bytes_.reset();
  live_before_prepare_ = pool->stats().live_bytes;
  return absl::OkStatus();
}

void FootprintWatch::AfterPrepare(const KernelCall& /*call*/, const absl::Status& result) {
  // A session with open shapes may free the loaded elements of what it packs.
  const size_t live = pool->stats().live_bytes;
  if (result.ok() && live > live_before_prepare_) packed_bytes_ += live - live_before_prepare_;
}

absl::Status FootprintWatch::BeforeLaunch(const KernelCall& call) {
  if (finding_) return RefuseBadPlan();
  Mark(call);
  // Folding launches kernels too, in a graph that is no plan's yet.
  if (scopes_.empty() || scopes_.back().graph != &call.graph) return absl::OkStatus();
  const auto place = [&] { return call.graph.Describe(call.node); };
  CheckLive(scopes_.back().node_bytes[&call.node - call.graph.nodes.data()], place);
  const auto check = [&](std::span<const std::byte> bytes) {
    if (finding_ || bytes.size() <= kUnbudgetedBytes || is_accounted_for(bytes.data())) return;
    finding_ = {"footprint: outside the budget",
                absl::StrCat(place(), " has an operand of ", bytes.size(),
                             " bytes that is neither the pool's nor the caller's")};
  };
  for (const std::span<const Tensor> tensors :
       {call.inputs, std::span<const Tensor>(call.outputs)}) {
    for (const Tensor& tensor : tensors) {
      check(tensor.bytes());
    }
  }
  if (!call.def.writes_gpu()) check(call.scratch);
  const int64_t number = launches_++;
  return on_launch ? on_launch(number) : absl::OkStatus();
}

absl::Status FootprintWatch::BeforeSubgraph(const Graph& graph, const Node& node,
                                            const OpDef& /*def*/) {
  Scope& scope = scopes_.back();
  if (std::exchange(scope.call, &node) != &node) {
    EndRun(0);
    scope.result_bytes += std::exchange(scope.state_bytes, 0);
    largest_bytes_ = std::max(largest_bytes_, scope.result_bytes);
  }
  scope.graph = nullptr;
  scope.slice_bytes = ScannedInputs(node) * largest_bytes_;
  // In opset 8 a Scan also holds the rows of its batch, which this model leaves out.
  if (graph.opset == 8) kept_bytes_.reset();
  ++parts_;
  scopes_.emplace_back();
  return absl::OkStatus();
}

void FootprintWatch::AfterSubgraph() {
  EndRun(0);
  largest_bytes_ = std::max(largest_bytes_, scopes_.back().result_bytes);
  const Scope ended = std::move(scopes_.back());
  scopes_.pop_back();
  Scope& scope = scopes_.back();
  scope.state_bytes = 0;
  // The branches of an If have outputs of their own, and either may have run.
  const std::vector<std::pair<std::string_view, const Graph*>> bodies = SubgraphsOf(*scope.call);
  for (size_t i = 0; const Port& output : bodies[0].second->outputs) {
    const size_t bytes =
        bodies.size() == 1 ? ended.BytesOf(output).value_or(largest_bytes_) : largest_bytes_;
    (i++ < StateOutputs(*scope.call) ? scope.state_bytes : scope.result_bytes) += bytes;
  }
}

}  // namespace temper

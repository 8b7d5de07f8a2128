#include "runtime/plan/plan_template.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "runtime/graph/excerpt.h"
#include "runtime/passes/optimize.h"
#include "runtime/passes/passes.h"
#include "runtime/passes/shape_trace.h"

namespace temper {
namespace {

absl::Status BindInputs(Graph& graph, const Segment& segment, std::span<const Tensor> inputs,
                        const Environment& environment) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ValueId id = graph.inputs[i].value;
    const bool type_varies = !graph.values[id].type;
    graph.values[id].type = inputs[i].type();
    if (segment.decides_shape[i]) {
      ABSL_ASSIGN_OR_RETURN(graph.values[id].constant, inputs[i].Clone(&environment.allocator));
      // The port stays, with a new value that nothing reads.
      graph.inputs[i].value =
          graph.AddValue({.name = graph.inputs[i].name, .type = inputs[i].type()});
    }
    environment.trace->AddInput(graph, id, type_varies);
  }
  return absl::OkStatus();
}

// Takes the nodes without types out of `graph`, and makes what they need its outputs. Returns a
// graph of those nodes, which has the former outputs.
std::optional<Graph> SplitOffUntyped(Graph& graph, const ShapeTrace& trace) {
  const auto is_typed = [&](const Node& node) {
    return graph.values[node.outputs[0]].type.has_value();
  };
  if (std::ranges::all_of(graph.nodes, is_typed)) return std::nullopt;
  Excerpt excerpt(graph);
  for (const Node& node : graph.nodes) {
    if (!is_typed(node)) excerpt.AddNode(node);
  }
  std::erase_if(graph.nodes, std::not_fn(is_typed));
  for (Port& output : std::exchange(graph.outputs, {})) excerpt.AddOutput(std::move(output));
  const std::vector<ValueId> sources = excerpt.sources();
  Graph rest = std::move(excerpt).Finish();
  for (ValueId id = 0; id < std::ssize(sources); ++id) {
    Value& value = rest.values[id];
    if (!value.type || (value.is_constant() && !trace.ElementsVary(sources[id]))) continue;
    graph.outputs.push_back({value.name, sources[id]});
    rest.inputs.push_back({value.name, id});
    value = {.name = value.name, .origin = value.origin};
  }
  return rest;
}

// Returns the graph without the values that nothing uses. `sources` gets the former id of each.
Graph Compact(Graph graph, std::vector<ValueId>& sources) {
  Excerpt excerpt(graph);
  for (Port& input : graph.inputs) excerpt.AddInput(std::move(input));
  for (Node& node : graph.nodes) excerpt.AddNode(std::move(node));
  for (Port& output : graph.outputs) excerpt.AddOutput(std::move(output));
  sources = excerpt.sources();
  return std::move(excerpt).Finish();
}

}  // namespace

absl::StatusOr<PlanTemplate> PlanTemplate::Create(const Segment& segment,
                                                  std::span<const Tensor> inputs, Origins& origins,
                                                  const Environment& environment,
                                                  std::optional<Graph>& rest) {
  Graph graph = segment.graph;
  ShapeTrace trace(graph.opset, environment);
  Environment traced = environment;
  traced.trace = &trace;
  ABSL_RETURN_IF_ERROR(BindInputs(graph, segment, inputs, traced));
  ABSL_RETURN_IF_ERROR(Simplify(graph, traced));
  // The rest must share the origins of the values that functions have added.
  std::vector<Rewrite> rewrites = *origins.TakeRewrites(graph);
  rest = SplitOffUntyped(graph, trace);
  ABSL_RETURN_IF_ERROR(Fuse(graph, traced));
  // Folding and fusing have made weights of their own.
  ABSL_RETURN_IF_ERROR(ShareWeights(graph, traced));
  const Rewrites fused = origins.TakeRewrites(graph);
  rewrites.insert(rewrites.end(), fused->begin(), fused->end());

  PlanTemplate result;
  result.rewrites_ = std::make_shared<const std::vector<Rewrite>>(std::move(rewrites));
  std::vector<ValueId> sources;
  result.graph_ = Compact(std::move(graph), sources);
  for (const ValueId id : sources) result.slots_.push_back(trace.SlotOf(id));
  for (Value& value : result.graph_.values) {
    if (value.weight != nullptr) value.constant = Tensor();
  }
  result.shapes_ = std::move(trace).Finish();
  return result;
}

size_t PlanTemplate::bytes() const { return EstimatedBytes(graph_) + shapes_.bytes(); }

absl::StatusOr<Plan> PlanTemplate::MakePlan(std::span<const Tensor> inputs, const Facts& facts,
                                            const Earlier* earlier, KernelTier tier,
                                            const Environment& environment) const {
  Graph graph = graph_;
  for (size_t id = 0; id < slots_.size(); ++id) {
    if (slots_[id] == ShapeProgram::kNoSlot) continue;
    Value& value = graph.values[id];
    value.type = facts[slots_[id]]->type;
    if (value.constant.present()) value.constant = facts[slots_[id]]->elements;
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    Value& value = graph.values[graph.inputs[i].value];
    value.type = inputs[i].type();
    value.on_gpu = inputs[i].on_gpu();
  }

  // Both plans have the template's nodes in its order, with conversions between them.
  size_t position = 0;
  const auto earlier_kernel = [&](const Node& node, const Graph& now) -> const PreparedKernel* {
    const Graph& before = earlier->plan.graph;
    while (before.nodes[position].outputs[0] != node.outputs[0]) ++position;
    const auto is_unchanged = [&](ValueId id) {
      if (id == kNoValue) return true;
      const int slot = slots_[id];
      return (slot == ShapeProgram::kNoSlot || facts[slot] == earlier->facts[slot]) &&
             now.values[id].layout == before.values[id].layout &&
             now.values[id].on_gpu == before.values[id].on_gpu;
    };
    return std::ranges::all_of(node.inputs, is_unchanged)
               ? &earlier->plan.planned_nodes[position].prepared
               : nullptr;
  };
  ABSL_ASSIGN_OR_RETURN(Plan plan,
                        BuildPlan(std::move(graph), tier, environment,
                                  earlier != nullptr ? EarlierKernel(earlier_kernel) : nullptr));
  plan.rewrites = {rewrites_};
  return plan;
}

absl::StatusOr<Plan> MakeFixedPlan(Graph graph, Origins& origins, KernelTier tier,
                                   const Environment& environment) {
  // An eager operator is a graph of one node, which has nothing to fuse with.
  if (graph.nodes.size() > 1) ABSL_RETURN_IF_ERROR(Fuse(graph, environment));
  Rewrites rewrites = origins.TakeRewrites(graph);
  ABSL_ASSIGN_OR_RETURN(Plan plan, BuildPlan(std::move(graph), tier, environment, nullptr));
  plan.rewrites = {std::move(rewrites)};
  return plan;
}

size_t EstimatedBytes(const Graph& graph) {
  // Names, lists of operands and attributes take about as much again.
  return 2 * (graph.values.size() * sizeof(Value) + graph.nodes.size() * sizeof(Node));
}

}  // namespace temper

#include "fuzz/generator/graph/bodies.h"

#include <ranges>

#include "fuzz/generator/graph/growth.h"
#include "repro/case/onnx/schema.h"
#include "runtime/graph/structure.h"
#include "runtime/graph/subgraph.h"

namespace temper {
namespace {

constexpr int kMaxDepth = 2;
constexpr int kBodyAttempts = 12;
// A case writes out the elements of a subgraph's own weights, so those are small.
constexpr int64_t kMaxOwnWeightElements = 64;

// Draws one subgraph of an If, Loop or Scan node.
class BodyDrawer {
 public:
  BodyDrawer(GraphEditor& outer, const DraftBodies& request, const Node& node)
      : outer_(outer),
        request_(request),
        first_state_(node.op == "Loop" ? 1 : 0),
        body_(outer.Inner()) {}

  std::optional<Graph> Draw() {
    Random& random = outer_.random();
    const std::vector<ValueId> around = outer_.Activations();
    for (int i = random.Index(3); i > 0 && !around.empty(); --i) {
      const ValueId captured = random.Pick(around);
      if (std::ranges::count(std::views::values(captured_), captured) == 0)
        captured_[body_.AddInput(outer_.TypeOf(captured), false)] = captured;
    }
    for (const TensorType& type : request_.inputs) inputs_.push_back(body_.AddInput(type, false));
    const auto nodes = static_cast<size_t>(random.Between(0, 3));
    for (int i = 0; i < kBodyAttempts && body_.graph.nodes.size() < nodes && !body_.refused(); ++i)
      TryEdit(body_, random.OneIn(8) ? AddChain : AddNode);

    std::vector<ValueId> results;
    results.reserve(request_.outputs.size() + request_.free_outputs);
    for (const TensorType& type : request_.outputs)
      results.push_back(results.empty() && request_.passed_on ? Copy(inputs_[*request_.passed_on])
                                                              : ResultOfType(type, results));
    for (int i = 0; i < request_.free_outputs; ++i) results.push_back(AnyResult(results));
    // A node that Temper's resolver refuses is dropped here. The fuzzer reports such a refusal when
    // it draws the same node outside a subgraph.
    if (body_.refused() || std::ranges::count(results, kNoValue) > 0) return std::nullopt;
    return Close(results);
  }

 private:
  ValueId Copy(ValueId id) { return body_.Append({.op = "Identity", .inputs = {id}}); }

  // Returns `id`, or an Identity of it, since each output of a subgraph needs a node of its own.
  ValueId AsResult(ValueId id, const std::vector<ValueId>& taken) {
    const bool is_computed = Uses(body_.graph).producer(id) != Uses::kNoNode;
    return is_computed && std::ranges::count(taken, id) == 0 ? id : Copy(id);
  }

  ValueId AnyResult(const std::vector<ValueId>& taken) {
    const std::vector<ValueId> values = body_.Activations();
    const Uses uses(body_.graph);
    for (const ValueId id : std::views::reverse(values)) {
      if (uses.count(id) == 0 && std::ranges::count(taken, id) == 0) return AsResult(id, taken);
    }
    return values.empty() ? kNoValue : AsResult(outer_.random().Pick(values), taken);
  }

  ValueId ResultOfType(const TensorType& type, const std::vector<ValueId>& taken) {
    std::vector<ValueId> fitting = body_.Activations();
    std::erase_if(fitting, [&](ValueId id) { return body_.TypeOf(id) != type; });
    ValueId chosen = fitting.empty() ? body_.AddInput(type, false) : fitting.back();
    // A state often follows from its own last value, and so depends on no other state.
    if (const size_t own = taken.size() + first_state_;
        own < inputs_.size() && body_.TypeOf(inputs_[own]) == type && outer_.random().OneIn(2))
      chosen = inputs_[own];
    if (outer_.random().OneIn(4)) return AsResult(chosen, taken);
    // A further operator makes a loop's state change from one iteration to the next.
    const char* const op = type.dtype() == DType::kBool ? "Xor" : "Sub";
    if (!body_.Accepts(*FindGenerator(body_.generators(), op), type))
      return AsResult(chosen, taken);
    if (outer_.random().OneIn(3)) {
      const Dims row = type.rank() > 0 ? Dims{type.dims().back()} : Dims();
      return body_.Append(
          {.op = op, .inputs = {chosen, body_.AddInput(SmallType(type.dtype(), row), true)}});
    }
    const ValueId other = fitting.size() > 1 ? fitting[outer_.random().Index(fitting.size() - 1)]
                                             : body_.AddInput(type, false);
    return body_.Append({.op = op, .inputs = {chosen, other}});
  }

  // Finishes the subgraph. Each input that the request did not ask for becomes a captured value of
  // the outer graph, or an initializer of the subgraph.
  Graph Close(const std::vector<ValueId>& results) {
    Graph& graph = body_.graph;
    graph.outputs.clear();
    for (const ValueId id : results)
      graph.outputs.push_back({graph.values[id].name, id, DeclaredType::Exactly(body_.TypeOf(id))});
    const Uses uses(graph);
    for (Port& input : std::exchange(graph.inputs, {})) {
      if (std::ranges::count(inputs_, input.value) > 0) {
        graph.inputs.push_back(std::move(input));
      } else if (const CaseTensor& source = body_.data.at(input.name);
                 source.constant && source.is_filled() &&
                 source.type.elements() <= kMaxOwnWeightElements && !outer_.random().OneIn(3)) {
        graph.values[input.value].constant = MakeFilled(source.type, source.fill).value();
      } else if (uses.count(input.value) > 0) {
        const auto [outside, is_new] = captured_.try_emplace(input.value);
        if (is_new) {
          outside->second =
              outer_.AddInput(body_.TypeOf(input.value), body_.data.at(input.name).constant);
          outer_.data.at(outer_.graph.values[outside->second].name) = body_.data.at(input.name);
        }
        graph.values[input.value].name = outer_.graph.values[outside->second].name;
      }
    }
    DropUnusedConstants(graph, uses);
    return std::move(graph);
  }

  GraphEditor& outer_;
  const DraftBodies& request_;
  const size_t
      first_state_;  // The input that the first output feeds. A Loop has its counter before.
  GraphEditor body_;
  std::vector<ValueId> inputs_;
  std::map<ValueId, ValueId> captured_;  // Maps an id in the body to its outer id.
};

}  // namespace

bool AddBodies(GraphEditor& outer, DraftBodies request, Node& node) {
  if (outer.depth() == kMaxDepth) return false;
  for (const std::string& attribute : request.attributes) {
    std::optional<Graph> body = BodyDrawer(outer, request, node).Draw();
    if (!body) return false;
    request.outputs.clear();
    request.free_outputs = 0;
    for (const Port& output : body->outputs)
      request.outputs.push_back(body->values[output.value].type.value());
    const DTypeSet allowed = OnnxOutputDTypes(node.op, outer.graph.opset);
    if (!std::ranges::all_of(request.outputs, [&](const TensorType& type) {
          return allowed.contains(type.dtype());
        }))
      return false;
    node.attributes[attribute] = std::make_shared<const Graph>(*std::move(body));
  }
  const std::vector<Value>& values = outer.graph.values;
  BindCaptures(node, outer.graph.opset, [&](std::string_view name) {
    return static_cast<ValueId>(std::ranges::find(values, name, &Value::name) - values.begin());
  });
  return true;
}

}  // namespace temper

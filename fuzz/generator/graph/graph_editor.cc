#include "fuzz/generator/graph/graph_editor.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"

#include "fuzz/generator/graph/bodies.h"
#include "fuzz/generator/history/coincidences.h"
#include "fuzz/generator/history/symbolic_graphs.h"
#include "fuzz/generator/rewrite/rewrites.h"
#include "kernels/ops/shape/constants.h"
#include "repro/case/onnx/schema.h"
#include "runtime/graph/structure.h"
#include "runtime/graph/subgraph.h"
#include "runtime/op/composite.h"
#include "runtime/op/resolve.h"
#include "runtime/passes/passes.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

constexpr int kMaxIterations = 100;

bool Produces(const Node& node, ValueId id) { return std::ranges::count(node.outputs, id) > 0; }

// Sets the types of the one function in `alone`, for which ONNX cannot: it lacks the operator, or
// the pinned inputs' values decide a shape.
bool InferFromBody(GraphEditor& editor, Graph alone, const Environment& environment,
                   absl::FunctionRef<Tensor(ValueId)> value_of) {
  const Node node = alone.nodes[0];
  alone.inputs.clear();
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == kNoValue) continue;
    alone.values[node.inputs[i]].type = editor.TypeOf(node.inputs[i]);
    if (editor.IsPinnedInput(node, i))
      alone.values[node.inputs[i]].constant = value_of(node.inputs[i]);
  }
  for (const ValueId id : node.outputs) alone.outputs.push_back({alone.values[id].name, id});
  if (!FoldConstants(alone, environment).ok()) return false;
  return std::ranges::all_of(node.outputs, [&](ValueId id) {
    return (editor.graph.values[id].type = alone.values[id].type).has_value();
  });
}

}  // namespace

bool GraphEditor::Analyze() {
  if (IsSymbolic(graph) || IsRewritten(graph)) return false;
  if (graph.nodes.size() > kMaxGeneratedNodes || !SortNodes(graph).ok() ||
      !CheckWithoutTypes(graph, catalog_->environment.registry).ok())
    return false;
  for (const Value& value : graph.values) {
    if (value.name.empty() || !value.constant.type().is_numeric()) return false;
    if (int number = 0; absl::SimpleAtoi(value.name.substr(1), &number) && number < 1'000'000)
      next_name_ = std::max(next_name_, number + 1);
  }
  for (const Port& input : graph.inputs) {
    if (!data.contains(input.name)) {
      const absl::StatusOr<TensorType> type =
          TensorType::Make(input.declared->dtype, input.declared->FixedDims().value_or(Dims{-1}));
      if (!type.ok()) return false;
      data[input.name].type = *type;
    }
    graph.values[input.value].type = data[input.name].type;
    if (!Fits(TypeOf(input.value))) return false;
  }
  return std::ranges::all_of(graph.nodes, [&](const Node& node) {
    return FindGenerator(generators(), node.op) != nullptr &&
           std::ranges::count(node.outputs, kNoValue) == 0 && Infer(node) &&
           Fits(TypeOf(node.outputs[0]));
  });
}

CaseGraph GraphEditor::Finish() {
  const Uses before(graph);
  for (const Node& node : graph.nodes) {
    const bool unread =
        std::ranges::all_of(node.outputs, [&](ValueId id) { return before.count(id) == 0; });
    // One unread node in 30 stays dead, to exercise the removal of dead code.
    if (!unread || (!graph.outputs.empty() && !refused_ && random_->OneIn(30))) continue;
    // Of several outputs, any subset may be the one that is used.
    const ValueId chosen = refused_ || random_->OneIn(2) ? kNoValue : random_->Pick(node.outputs);
    SetOutput(chosen == kNoValue ? node.outputs[0] : chosen, true);
    for (const ValueId id : node.outputs) {
      if (node.outputs.size() > 1 && id != kNoValue && !refused_ && random_->OneIn(4))
        SetOutput(id, true);
    }
  }
  const Uses uses(graph);
  std::erase_if(graph.inputs, [&](const Port& input) {
    return uses.count(input.value) == 0 && data.erase(input.name) > 0;
  });
  DropUnusedConstants(graph, uses);
  const bool fixed = std::ranges::all_of(
      graph.inputs, [](const Port& input) { return input.declared->FixedDims().has_value(); });
  for (Port& output : graph.outputs) {
    const std::optional<TensorType>& type = graph.values[output.value].type;
    output.declared.reset();
    if (type) output.declared = fixed ? DeclaredType::Exactly(*type) : DeclaredType{type->dtype()};
  }
  return {graph, data};
}

GraphEditor GraphEditor::Inner() const {
  GraphEditor inner({{.name = "g", .opset = graph.opset}}, *catalog_, *random_);
  inner.depth_ = depth_ + 1;
  return inner;
}

std::vector<ValueId> GraphEditor::Activations() const {
  std::vector<ValueId> ids;
  for (const Port& input : graph.inputs) {
    if (const CaseTensor& source = data.at(input.name);
        !source.constant && !source.literal.present())
      ids.push_back(input.value);
  }
  for (const Node& node : graph.nodes)
    std::ranges::copy_if(node.outputs, std::back_inserter(ids),
                         [&](ValueId id) { return graph.values[id].type.has_value(); });
  return ids;
}

namespace {

// Returns which of the node's inputs its subgraphs pin. It walks each subgraph once for all inputs,
// since a walk for each input would take exponential time in nested subgraphs.
std::vector<bool> InputsPinnedBySubgraphs(const Node& node, const auto& pinned_in) {
  std::vector<bool> inputs(node.inputs.size());
  for (const auto& [attribute, subgraph] : SubgraphsOf(node)) {
    const std::vector<bool> pinned = pinned_in(*subgraph);
    const auto is_pinned = [&](const Port& port) { return pinned[port.value]; };
    const auto captures = subgraph->inputs.end() - node.captures;
    // Any input may feed the state of a loop.
    if (std::any_of(subgraph->inputs.begin(), captures, is_pinned))
      inputs.assign(inputs.size(), true);
    for (int i = 0; i < node.captures; ++i) {
      if (is_pinned(captures[i])) inputs[node.own_inputs() + i] = true;
    }
  }
  return inputs;
}

bool OperatorPinsInput(const GraphEditor& editor, const Graph& scope, const Node& node,
                       size_t input) {
  // A model may bring an optional input that its operator's generator never draws.
  if (editor.RoleOf(node.op, input) == Role::kShape) return true;
  // Only a division of integers can fail. Pinning every divisor would keep all edits away from the
  // nodes that compute one, as half of a normalization does.
  if (node.op == "Div" && node.input(input) != kNoValue) {
    const std::optional<TensorType>& type = scope.values[node.inputs[input]].type;
    if (type && IsFloat(type->dtype())) return false;
  }
  const Generator* const generator = FindGenerator(editor.generators(), node.op);
  return generator == nullptr || (input < std::min<size_t>(node.own_inputs(), 32) &&
                                  (generator->pinned_inputs >> input & 1) != 0);
}

// Returns values for the first input of a control-flow node that lead it along different paths.
std::vector<Tensor> ChoicesOf(const Node& node) {
  const auto flag = [](bool value) { return Tensor::From<bool>({}, {value}).value(); };
  const auto count = [](int64_t value) { return Tensor::From<int64_t>({}, {value}).value(); };
  if (node.op == "If") return {flag(false), flag(true)};
  if (node.op == "Loop") return {count(1), count(2)};
  return {};
}

}  // namespace

bool GraphEditor::IsPinnedInput(const Node& node, size_t input) const {
  if (OperatorPinsInput(*this, graph, node, input)) return true;
  const std::vector<bool> by_subgraphs =
      InputsPinnedBySubgraphs(node, [&](const Graph& inner) { return PinnedIn(inner); });
  return input < by_subgraphs.size() && by_subgraphs[input];
}

std::vector<bool> GraphEditor::PinnedIn(const Graph& scope) const {
  std::vector<bool> pinned(scope.values.size());
  for (size_t index = scope.nodes.size(); index-- > 0;) {
    const Node& node = scope.nodes[index];
    const bool feeds_pinned =
        std::ranges::any_of(node.outputs, [&](ValueId id) { return id != kNoValue && pinned[id]; });
    const OpDef& def = *catalog_->environment.registry.FindOp(node.op);
    const std::vector<bool> by_subgraphs =
        InputsPinnedBySubgraphs(node, [&](const Graph& inner) { return PinnedIn(inner); });
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != kNoValue &&
          (by_subgraphs[i] || OperatorPinsInput(*this, scope, node, i) ||
           (feeds_pinned && def.RoleOf(i) != Role::kTypeOnly)))
        pinned[node.inputs[i]] = true;
    }
  }
  return pinned;
}

bool GraphEditor::Accepts(const Generator& generator, const TensorType& subject) const {
  return generator.min_rank <= subject.rank() && subject.rank() <= generator.max_rank &&
         (generator.dtypes |
          (generator.is_source ? OnnxOutputDTypes : OnnxInputDTypes)(generator.op, graph.opset))
             .contains(subject.dtype());
}

Fill GraphEditor::DrawFill() const {
  using enum FillRule;
  return {random_->OneIn(3)
              ? random_->OneOf({kTies, kTies, kWide, kWide, kVast, kSpecial, kSpecial, kSpecial,
                                kInfinite, kPositive, kZeros, kIota, kConstant, kOffset})
              : kUniform,
          random_->Between(0, 999)};
}

ValueId GraphEditor::NewValue(char prefix) {
  return graph.AddValue(
      {.name = absl::StrCat(std::string(depth_, 'i'), std::string_view(&prefix, 1), next_name_++)});
}

ValueId GraphEditor::AddInput(const TensorType& type, bool constant, std::optional<FillRule> rule) {
  const ValueId id = NewValue(constant ? 'w' : 'x');
  graph.values[id].type = type;
  MakeInput(id);
  CaseTensor& source = data[graph.values[id].name];
  source.constant = constant;
  // Most weights are uniform. NaNs and infinities in a weight would make most of the result NaN,
  // which checks little.
  if (constant && !random_->OneIn(4)) source.fill.rule = FillRule::kUniform;
  if (rule) source.fill.rule = *rule;
  return id;
}

void GraphEditor::MakeInput(ValueId id) {
  graph.inputs.push_back({graph.values[id].name, id, DeclaredType::Exactly(TypeOf(id))});
  data[graph.values[id].name] = {TypeOf(id), DrawFill()};
}

void GraphEditor::SetOutput(ValueId id, bool is_output) {
  std::erase_if(graph.outputs, [&](const Port& output) { return output.value == id; });
  if (is_output) graph.outputs.push_back({graph.values[id].name, id});
}

ValueId GraphEditor::AddLiteral(const Tensor& literal) {
  const int way = graph.nodes.size() + 6 < kMaxGeneratedNodes ? random_->Index(16) : 0;
  if (way == 1 && graph.opset >= 13)
    return Append({.op = "Constant", .attributes = {{"value", literal}}});
  if (way == 2 || way == 3) {
    const ValueId input = AddInput(literal.type(), false);
    data[graph.values[input].name].literal = literal;
    const bool computed = way == 3 && literal.type().rank() > 0 && graph.opset >= 4;
    return computed
               ? Append({.op = "Concat", .inputs = {input}, .attributes = {{"axis", int64_t{0}}}})
               : input;
  }
  if (literal.dtype() == DType::kInt64 && literal.type().rank() == 1 && random_->OneIn(3)) {
    for (const ValueId id : Activations()) {
      if (std::ranges::equal(TypeOf(id).dims(), literal.data<int64_t>()))
        return Append({.op = "Shape", .inputs = {id}});
    }
  }
  const ValueId id = NewValue('c');
  graph.values[id].type = literal.type();
  graph.values[id].constant = literal;
  return id;
}

ValueId GraphEditor::Materialize(const DraftInput& input, ValueId subject) {
  switch (input.kind) {
    case DraftInput::Kind::kAbsent:
      return kNoValue;
    case DraftInput::Kind::kSubject:
      return subject;
    case DraftInput::Kind::kLiteral:
      return AddLiteral(input.literal);
    case DraftInput::Kind::kWeight:
      return AddInput(input.type, !random_->OneIn(12), input.rule);
    case DraftInput::Kind::kOperand:
      break;
  }
  std::vector<ValueId> same_type = Activations();
  std::erase_if(same_type, [&](ValueId id) {
    return TypeOf(id) != input.type || (id == subject && !random_->OneIn(4));
  });
  return same_type.empty() || random_->OneIn(4) ? AddInput(input.type, random_->OneIn(5))
                                                : random_->Pick(same_type);
}

ValueId GraphEditor::Append(std::string_view op, const NodeDraft& draft, ValueId subject) {
  if (refused_ || graph.nodes.size() >= kMaxGeneratedNodes) return kNoValue;
  if (std::ranges::any_of(draft.inputs, [&](const DraftInput& input) { return !Fits(input.type); }))
    return kNoValue;
  const size_t nodes_before = graph.nodes.size();
  Node node{.op = std::string(op), .attributes = draft.attributes};
  for (const DraftInput& input : draft.inputs) {
    node.inputs.push_back(Materialize(input, subject));
    if (input.kind == DraftInput::Kind::kWeight && !IsPinnedInput(node, node.inputs.size() - 1))
      SometimesMakeNearlyUniform(*this, node.inputs.back());
  }
  const bool is_whole =
      draft.bodies.attributes.empty() || (!refused_ && AddBodies(*this, draft.bodies, node));
  const ValueId result = is_whole ? Append(std::move(node), draft.outputs) : kNoValue;
  if (result == kNoValue && !refused_) graph.nodes.resize(nodes_before);
  return result;
}

ValueId GraphEditor::Append(std::string_view op, ValueId subject) {
  const Generator& generator = *FindGenerator(generators(), op);
  if (subject == kNoValue || !Accepts(generator, TypeOf(subject))) return kNoValue;
  NodeDraft draft = Draft(subject);
  return generator.draw(draft) ? Append(op, draft, subject) : kNoValue;
}

ValueId GraphEditor::Append(Node node, int outputs) {
  if (refused_ || graph.nodes.size() >= kMaxGeneratedNodes) return kNoValue;
  node.outputs.clear();
  for (int i = 0; i < outputs; ++i) node.outputs.push_back(NewValue('t'));
  graph.nodes.push_back(node);
  refused_ = !CheckWithoutTypes({.opset = graph.opset, .values = graph.values, .nodes = {node}},
                                catalog_->environment.registry)
                  .ok() ||
             !Infer(node);
  if (refused_) return kNoValue;
  if (std::ranges::any_of(node.outputs, [&](ValueId id) { return !Fits(TypeOf(id)); })) {
    graph.nodes.pop_back();
    return kNoValue;
  }
  for (size_t i = 1; i < node.outputs.size(); ++i) SetOutput(node.outputs[i], !random_->OneIn(4));
  if (outputs > 1) SetOutput(node.outputs[0], !random_->OneIn(4));
  return node.outputs[0];
}

Tensor GraphEditor::KnownValue(ValueId id) const {
  const Value& value = graph.values[id];
  if (value.constant.present()) return value.constant;
  if (const auto input = data.find(value.name); input != data.end()) return input->second.literal;
  const auto producer =
      std::ranges::find_if(graph.nodes, [&](const Node& node) { return Produces(node, id); });
  if (producer == graph.nodes.end()) return {};
  if ((producer->op == "Concat" || producer->op == "Identity") && producer->inputs.size() == 1)
    return KnownValue(producer->inputs[0]);
  if (producer->op != "Constant" && producer->op != "Shape" && producer->op != "Size") return {};
  return std::any_cast<ConstantParams>(
             ResolvedParams(graph, *producer, catalog_->environment.registry))
      .pattern;
}

bool GraphEditor::Infer(const Node& node) {
  const Registry& registry = catalog_->environment.registry;
  if (registry.FindOp(node.op)->control != nullptr) return InferControlFlow(node);
  if (IsFunction(node)) return InferFunction(node);
  NodeContext context = ContextOf(graph, node);
  std::vector<Tensor> shapes(node.inputs.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (!context.has_input(i) || registry.FindOp(node.op)->RoleOf(i) != Role::kShape) continue;
    shapes[i] = KnownValue(node.inputs[i]);
    if (!shapes[i].present()) return false;
    context.inputs[i].constant = &shapes[i];
  }
  const absl::StatusOr<Resolved> resolved = Resolve(graph, context, registry);
  for (size_t i = 0; resolved.ok() && i < node.outputs.size(); ++i)
    graph.values[node.outputs[i]].type = resolved->outputs[i];
  return resolved.ok();
}

bool GraphEditor::InferFunction(const Node& node) {
  Graph alone{.name = "g", .opset = graph.opset, .nodes = {node}};
  for (const Value& value : graph.values) alone.AddValue({value.name});
  // The elements of a pinned input may decide a shape, as the length of a window does.
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] != kNoValue && IsPinnedInput(node, i))
      alone.values[node.inputs[i]].constant = KnownValue(node.inputs[i]);
  }
  for (const ValueId id : std::set(node.inputs.begin(), node.inputs.end())) {
    if (id != kNoValue && !alone.values[id].constant.present())
      alone.inputs.push_back({graph.values[id].name, id, DeclaredType::Exactly(TypeOf(id))});
  }
  if (OnnxOutputDTypes(node.op, graph.opset).empty() || node.op == "Compress" ||
      node.op == "NonMaxSuppression" || node.op == "Unique")
    return InferFromBody(*this, std::move(alone), catalog_->environment,
                         [&](ValueId id) { return SomeValueOf(id); });
  InferredTypes types = InferWithOnnx(alone).value_or(InferredTypes());
  for (const ValueId id : node.outputs) {
    const DeclaredType& inferred = types[graph.values[id].name];
    if (inferred.FixedDims())
      graph.values[id].type = SmallType(inferred.dtype, *inferred.FixedDims());
  }
  // The shape of NonZero's output depends on the number of nonzero elements.
  if (const Tensor known = node.op == "NonZero" ? SomeValueOf(node.inputs[0]) : Tensor();
      known.present()) {
    const int64_t count = known.elements() - std::ranges::count(ToDoubles(known), 0);
    graph.values[node.outputs[0]].type = SmallType(DType::kInt64, {known.type().rank(), count});
  }
  return std::ranges::all_of(node.outputs,
                             [&](ValueId id) { return graph.values[id].type.has_value(); });
}

Tensor GraphEditor::SomeValueOf(ValueId id) const {
  if (Tensor known = KnownValue(id); known.present()) return known;
  const auto source = data.find(graph.NameOf(id));
  return MakeFilled(TypeOf(id),
                    source != data.end() ? source->second.fill : Fill{FillRule::kNonzero})
      .value();
}

// Runs the operator's control logic, with type inference in place of each subgraph run. Only pinned
// inputs decide the shapes, so other inputs and the subgraphs' results may hold any values.
bool GraphEditor::InferControlFlow(const Node& node) {
  std::vector<Tensor> inputs(node.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.inputs[i] != kNoValue) inputs[i] = SomeValueOf(node.inputs[i]);
  }
  int runs = 0;
  const auto infer = [&](std::string_view attribute,
                         std::vector<Tensor> given) -> absl::StatusOr<std::vector<Tensor>> {
    GraphEditor body({*NodeContext{node}.Get<Subgraph>(attribute)}, *catalog_, *random_);
    for (size_t i = 0; i < given.size(); ++i) {
      const Port& port = body.graph.inputs[i];
      body.graph.values[port.value].type = given[i].type();
      body.data[body.graph.values[port.value].name].literal = std::move(given[i]);
    }
    const auto infers = [&](const Node& inner) {
      return std::ranges::count(inner.outputs, kNoValue) == 0 && body.Infer(inner);
    };
    if (++runs > kMaxIterations || !SortNodes(body.graph).ok() ||
        !std::ranges::all_of(body.graph.nodes, infers))
      return Invalid("the subgraph cannot be edited");
    std::vector<Tensor> results;
    results.reserve(body.graph.outputs.size());
    for (const Port& output : body.graph.outputs) results.push_back(body.SomeValueOf(output.value));
    return results;
  };
  const absl::StatusOr<std::vector<Tensor>> outputs =
      RunControlFlow(graph, node, inputs, catalog_->environment, infer);
  // A value has one type here, so a condition or a count that is not known must not decide it.
  const bool is_unknown = node.input(0) != kNoValue && !KnownValue(node.input(0)).present();
  for (const Tensor& choice :
       outputs.ok() && is_unknown ? ChoicesOf(node) : std::vector<Tensor>()) {
    inputs[0] = choice;
    runs = 0;
    const absl::StatusOr<std::vector<Tensor>> others =
        RunControlFlow(graph, node, inputs, catalog_->environment, infer);
    if (!others.ok() || !std::ranges::equal(*outputs, *others, {}, &Tensor::type, &Tensor::type))
      return false;
  }
  for (size_t i = 0; outputs.ok() && i < node.outputs.size(); ++i)
    graph.values[node.outputs[i]].type = (*outputs)[i].type();
  return outputs.ok();
}

bool TryEdit(GraphEditor& editor, absl::FunctionRef<bool(GraphEditor&)> edit) {
  GraphEditor trial = editor;
  if ((!edit(trial) && !trial.refused()) || !SortNodes(trial.graph).ok()) return false;
  // An edit may close a cycle. SortNodes is under test, so a second check confirms that there is
  // none.
  if (!VerifyStructure(trial.graph).ok()) return false;
  editor = std::move(trial);
  return true;
}

}  // namespace temper

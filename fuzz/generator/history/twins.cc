#include "fuzz/generator/history/twins.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "fuzz/generator/graph/growth.h"
#include "fuzz/generator/graph/settings.h"
#include "runtime/graph/structure.h"
#include "runtime/graph/subgraph.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

constexpr int kTwinAttempts = 12;
// A case writes out the elements of a constant's twin, so larger constants get none.
constexpr int64_t kMaxTwinElements = 1200;

// Returns a copy that differs in its first, its last or a random element.
Tensor WithOneElementChanged(const Tensor& tensor, Random& random) {
  Tensor copy = tensor.Clone().value();
  if (tensor.elements() == 0) return copy;
  const int64_t last = tensor.elements() - 1;
  const int64_t index = random.OneOf<int64_t>({0, last, random.Between(0, last)});
  const double old = ToDoubles(tensor)[index];
  // The sign stays, and nothing becomes 0, since a variance or a divisor may depend on that.
  const double value = old == 1    ? (tensor.dtype() == DType::kBool ? 0 : 2)
                       : old == -1 ? -2
                       : old < 0   ? -1
                                   : 1;
  Narrow<double>({&value, 1}, tensor.dtype(),
                 copy.mutable_bytes().data() + index * SizeOf(tensor.dtype()));
  return copy;
}

// Returns another shape with the same number of elements.
Dims WithSameElementCount(Dims dims, Random& random) {
  if (dims.size() >= 2 && !random.OneIn(3)) {
    std::swap(random.Pick(dims), random.Pick(dims));
  } else {
    dims.insert(dims.begin() + random.Index(dims.size() + 1), 1);
  }
  return dims;
}

void NudgeNumber(int64_t& number, Random& random) {
  constexpr int64_t kHuge = int64_t{1} << 32;
  if (number == 0 || number == 1) {
    number = number == 1 && random.OneIn(3) ? 2 : 1 - number;
  } else {
    number += number > kHuge || (number > -kHuge && random.OneIn(2)) ? -1 : 1;
  }
}

// A step of one bit exposes a key that prints the number with few digits.
void NudgeNumber(float& number, Random& random) {
  number = number == 0 ? -number : random.OneIn(2) ? std::nextafter(number, 0.0F) : number / 2;
}

template <typename Number>
void NudgeList(std::vector<Number>& list, Random& random) {
  if (list.empty()) return;
  if (list.size() > 1 && random.OneIn(3)) {
    std::swap(random.Pick(list), random.Pick(list));
  } else {
    NudgeNumber(*random.OneOf({&list.front(), &list.back(), &random.Pick(list)}), random);
  }
}

bool NudgeAttribute(Attributes& attributes, Random& random);

// Changes an attribute, an operator, the order of two operands or a constant inside the subgraph.
Subgraph NudgeSubgraph(Graph body, Random& random) {
  Node* const node = body.nodes.empty() ? nullptr : &random.Pick(body.nodes);
  // The subgraph declares the element types of its outputs, so those must stay.
  const auto sets_type = [](const auto& entry) {
    return entry.first == "to" || entry.first.ends_with("type") ||
           KindOf(entry.second) == AttributeKind::kTensor;
  };
  if (node != nullptr && std::ranges::any_of(node->attributes, sets_type)) return nullptr;
  if (node != nullptr && node->op == "Sub") {
    random.OneIn(2) ? void(node->op = "Add") : void(std::ranges::reverse(node->inputs));
  } else if (node == nullptr || !NudgeAttribute(node->attributes, random)) {
    Tensor& constant = random.Pick(body.values).constant;
    if (!constant.present() || !IsFloat(constant.dtype())) return nullptr;
    constant = WithOneElementChanged(constant, random);
  }
  return std::make_shared<const Graph>(std::move(body));
}

bool NudgeAttribute(Attributes& attributes, Random& random) {
  if (attributes.empty()) return false;
  auto& [name, attribute] = *std::next(attributes.begin(), random.Index(attributes.size()));
  const Attribute before = attribute;
  if (auto* const integer = std::get_if<int64_t>(&attribute)) {
    NudgeNumber(*integer, random);
    // ONNX's inference divides by a number of heads.
    if (*integer == 0 && name.ends_with("heads")) attribute = before;
  } else if (auto* const real = std::get_if<float>(&attribute)) {
    NudgeNumber(*real, random);
  } else if (auto* const integers = std::get_if<Dims>(&attribute)) {
    NudgeList(*integers, random);
  } else if (auto* const reals = std::get_if<std::vector<float>>(&attribute)) {
    NudgeList(*reals, random);
  } else if (auto* const texts = std::get_if<Strings>(&attribute)) {
    std::ranges::reverse(*texts);
  } else if (auto* const tensor = std::get_if<Tensor>(&attribute)) {
    // The same bytes may also stand for another element type.
    const DType dtype = tensor->dtype() == DType::kFloat32 ? DType::kInt32 : DType::kInt64;
    if (SizeOf(dtype) == SizeOf(tensor->dtype()) && random.OneIn(3)) {
      *tensor = Tensor::FromBytes(tensor->type().With(dtype), tensor->bytes()).value();
      return attribute != before;
    }
    *tensor = random.OneIn(3)
                  ? tensor->View(WithSameElementCount(tensor->dims(), random)).value_or(*tensor)
                  : WithOneElementChanged(*tensor, random);
  } else if (auto* const subgraph = std::get_if<Subgraph>(&attribute)) {
    if (Subgraph nudged = NudgeSubgraph(**subgraph, random)) *subgraph = std::move(nudged);
  }
  return attribute != before;
}

// Changes a copy of one node in one respect. Each change returns false if it does not apply.
class TwinMaker {
 public:
  TwinMaker(GraphEditor& editor, const Registry& registry, size_t index)
      : editor_(editor),
        registry_(registry),
        random_(editor.random()),
        index_(index),
        twin_(editor.graph.nodes[index]),
        def_(*registry.FindOp(twin_.op)),
        generator_(*FindGenerator(editor.generators(), twin_.op)) {}

  // The twin still names the outputs of the node, but may have more or fewer.
  std::optional<Node> Make(TwinRespect respect = TwinRespect::kAny) {
    using Self = TwinMaker;
    using enum TwinRespect;
    for (int attempt = 0; attempt < kTwinAttempts; ++attempt) {
      const TwinRespect drawn = respect != kAny
                                    ? respect
                                    : random_.OneOf({kAttributes, kAttributes, kAttributes, kInputs,
                                                     kOutputs, kAny, kAny, kAny});
      auto change = &Self::ChangeOutputs;
      if (drawn == kInputs) change = random_.OneOf({&Self::SwapInputs, &Self::OmitInput});
      if (drawn == kAttributes || drawn == kWeightUse) {
        change = random_.OneOf({&Self::Nudge, &Self::Nudge, &Self::Nudge, &Self::BorrowAttribute,
                                &Self::BorrowAttribute, &Self::SignZero, &Self::MoveAttribute,
                                &Self::ToggleAttribute});
      }
      if (drawn == kAny) {
        change = random_.OneOf({&Self::ChangeConstant, &Self::ChangeConstant, &Self::ChangeOperand,
                                &Self::ChangeDType, &Self::ChangeOperator});
      }
      if ((this->*change)()) return twin_;
    }
    return std::nullopt;
  }

 private:
  bool Nudge() { return NudgeAttribute(twin_.attributes, random_); }

  // Takes one attribute's value or absence from another node that the generator draws.
  bool BorrowAttribute() {
    const ValueId subject = generator_.is_source ? twin_.outputs[0] : twin_.input(0);
    if (subject == kNoValue || def_.control != nullptr || generator_.draw == nullptr ||
        !editor_.Accepts(generator_, editor_.TypeOf(subject)))
      return false;
    NodeDraft draft = editor_.Draft(subject);
    if (!generator_.draw(draft)) return false;
    std::vector<std::string> differing;
    for (const auto& [name, attribute] : twin_.attributes) {
      if (!draft.attributes.contains(name)) differing.push_back(name);
    }
    for (const auto& [name, attribute] : draft.attributes) {
      if (!twin_.attributes.contains(name) || twin_.attributes.at(name) != attribute)
        differing.push_back(name);
    }
    if (differing.empty()) return false;
    const std::string& name = random_.Pick(differing);
    twin_.attributes.erase(name);
    twin_.attributes.insert(draft.attributes.extract(name));
    return true;
  }

  // Gives an attribute's value to another of its kind, and takes that one's value or absence.
  bool MoveAttribute() {
    if (def_.attributes.empty() || def_.expand != nullptr) return false;
    const AttributeSpec& a = random_.Pick(def_.attributes);
    const AttributeSpec& b = random_.Pick(def_.attributes);
    const Attributes before = twin_.attributes;
    // An error bound assumes that epsilon is positive.
    if (a.kind != b.kind || a.name == "epsilon" || b.name == "epsilon") return false;
    for (const auto& [from, to] : {std::pair(a.name, b.name), std::pair(b.name, a.name)}) {
      twin_.attributes.erase(std::string(to));
      if (const auto value = before.find(from); value != before.end())
        twin_.attributes.emplace(to, value->second);
    }
    return twin_.attributes != before;
  }

  // Removes an attribute, or sets an integer that was left out to 0 or 1.
  bool ToggleAttribute() {
    if (def_.attributes.empty() || def_.is_composite()) return false;
    const AttributeSpec& spec = random_.Pick(def_.attributes);
    if (twin_.attributes.erase(std::string(spec.name)) > 0) return true;
    return spec.kind == AttributeKind::kInt &&
           twin_.attributes.emplace(spec.name, random_.Between(0, 1)).second;
  }

  // Gives the node 0.0 and its twin -0.0, which compare equal. An operator that sums many terms is
  // left alone, since its error bound assumes the usual range of its attributes.
  bool SignZero() {
    if (twin_.attributes.empty() || def_.is_composite() || generator_.min_rank > 1) return false;
    auto& [name, attribute] =
        *std::next(twin_.attributes.begin(), random_.Index(twin_.attributes.size()));
    Attribute& original = editor_.graph.nodes[index_].attributes.at(name);
    if (std::holds_alternative<float>(attribute) && name != "epsilon") {
      original = 0.0F;
      attribute = -0.0F;
      return true;
    }
    const auto* const tensor = std::get_if<Tensor>(&attribute);
    if (tensor == nullptr || !IsFloat(tensor->dtype()) || editor_.PinnedValues()[twin_.outputs[0]])
      return false;
    const TensorType type = tensor->type();
    original = FromDoubles(type, std::vector(type.elements(), 0.0)).value();
    attribute = FromDoubles(type, std::vector(type.elements(), -0.0)).value();
    return true;
  }

  // Whether other values than the generator's could make the input invalid unseen, as a negative
  // variance is, or keep a loop from ending.
  bool IsDelicate(size_t input) const {
    return input < twin_.inputs.size() && twin_.inputs[input] != kNoValue &&
           editor_.IsPinnedInput(twin_, input) &&
           (def_.control != nullptr || IsFloat(editor_.TypeOf(twin_.inputs[input]).dtype()));
  }

  void TrimInputs() {
    while (!twin_.inputs.empty() && twin_.inputs.back() == kNoValue) twin_.inputs.pop_back();
  }

  // An input may also move to an optional place that was left out.
  bool SwapInputs() {
    const size_t places = std::max(twin_.inputs.size(), def_.inputs.size());
    const size_t first = def_.control != nullptr ? twin_.own_inputs() : 0;
    if (places < first + 2) return false;
    const size_t a = first + random_.Index(places - first - 1);
    const size_t b = a + 1 + random_.Index(places - a - 1);
    std::vector<ValueId> inputs = twin_.inputs;
    inputs.resize(places, kNoValue);
    if (inputs[a] == inputs[b] || IsDelicate(a) || IsDelicate(b) || def_.expand != nullptr)
      return false;
    if (def_.control != nullptr && (inputs[b] == kNoValue || inputs[a] == kNoValue ||
                                    editor_.TypeOf(inputs[a]) != editor_.TypeOf(inputs[b])))
      return false;
    std::swap(inputs[a], inputs[b]);
    twin_.inputs = std::move(inputs);
    TrimInputs();
    return true;
  }

  bool OmitInput() {
    if (twin_.inputs.size() < 2 || def_.control != nullptr) return false;
    const size_t input = 1 + random_.Index(twin_.inputs.size() - 1);
    if (twin_.inputs[input] == kNoValue ||
        (input < def_.inputs.size() && def_.inputs[input].presence == Presence::kRequired))
      return false;
    twin_.inputs[input] = kNoValue;
    TrimInputs();
    return true;
  }

  // With as many outputs, the twin may still differ in which of them are read.
  bool ChangeOutputs() {
    if (def_.is_composite() || (twin_.outputs.size() > 1 && random_.OneIn(2)))
      return twin_.outputs.size() > 1;
    if (def_.max_outputs == 1) return false;
    const int64_t count = std::ssize(twin_.outputs) + random_.Between(-1, 1);
    twin_.outputs.resize(std::clamp<int64_t>(count, 1, def_.max_outputs), kNoValue);
    return true;
  }

  // Returns null if the node has no input in the place that is picked.
  ValueId* PickInput() {
    if (twin_.inputs.empty()) return nullptr;
    const size_t input = random_.Index(twin_.inputs.size());
    const bool steers_loop = def_.control != nullptr && IsDelicate(input);
    return twin_.inputs[input] == kNoValue || steers_loop ? nullptr : &twin_.inputs[input];
  }

  // Changes one element of a constant or a literal, or else only its shape.
  bool ChangeConstant() {
    ValueId* const input = PickInput();
    if (input == nullptr || editor_.TypeOf(*input).elements() > kMaxTwinElements) return false;
    const Value& value = editor_.graph.values[*input];
    CaseTensor source{.type = *value.type, .literal = value.constant, .constant = true};
    if (const auto data = editor_.data.find(value.name); data != editor_.data.end())
      source = data->second;
    if (source.is_filled() && source.constant && !value.constant.present() &&
        editor_.data.contains(value.name))
      source.literal = MakeFilled(source.type, source.fill).value();
    if (!source.literal.present()) return false;
    const Tensor changed =
        random_.OneIn(4) ? source.literal.View(WithSameElementCount(source.type.dims(), random_))
                               .value_or(source.literal)
                         : WithOneElementChanged(source.literal, random_);
    if (changed == source.literal) return false;
    *input = AddLike(*input, changed.type());
    editor_.data.at(editor_.graph.values[*input].name) = {
        .type = changed.type(), .literal = changed, .constant = source.constant};
    return true;
  }

  // Adds an input that is filled as `like` is, and is a weight if that is one.
  ValueId AddLike(ValueId like, const TensorType& type) {
    const auto data = editor_.data.find(editor_.graph.values[like].name);
    if (data == editor_.data.end()) return editor_.AddInput(type, false);
    const CaseTensor source{
        .type = type, .fill = data->second.fill, .constant = data->second.constant};
    const ValueId id = editor_.AddInput(type, source.constant);
    editor_.data.at(editor_.graph.values[id].name) = source;
    return id;
  }

  // Replaces an operand by one with another dimension, another shape of the same size, or only
  // other values.
  bool ChangeOperand() {
    ValueId* const input = PickInput();
    if (input == nullptr || editor_.IsPinnedInput(twin_, input - twin_.inputs.data())) return false;
    const TensorType type = editor_.TypeOf(*input);
    Dims dims = type.dims();
    if (dims.empty() || random_.OneIn(4)) {
      *input = editor_.AddInput(type, random_.OneIn(2));
      return true;
    }
    random_.OneIn(2) ? void(++random_.Pick(dims))
                     : void(dims = WithSameElementCount(dims, random_));
    const absl::StatusOr<TensorType> other = TensorType::Make(type.dtype(), dims);
    if (!other.ok() || other->elements() > kMaxGeneratedElements) return false;
    *input = AddLike(*input, *other);
    return true;
  }

  // Prefers a type of the same size, which a key made of byte counts would confuse.
  bool ChangeDType() {
    if (twin_.input(0) == kNoValue || def_.control != nullptr || generator_.is_source) return false;
    const TensorType subject = editor_.TypeOf(twin_.inputs[0]);
    DType dtype = random_.Pick(kAllDTypes);
    for (int attempt = 0; attempt < 4 && SizeOf(dtype) != SizeOf(subject.dtype()); ++attempt)
      dtype = random_.Pick(kAllDTypes);
    if (dtype == subject.dtype() || !editor_.Accepts(generator_, subject.With(dtype))) return false;
    std::vector<ValueId> inputs = twin_.inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] == kNoValue || editor_.TypeOf(inputs[i]).dtype() != subject.dtype()) continue;
      if (editor_.IsPinnedInput(twin_, i)) return false;
      inputs[i] = AddLike(inputs[i], editor_.TypeOf(inputs[i]).With(dtype));
    }
    twin_.inputs = std::move(inputs);
    return true;
  }

  bool ChangeOperator() {
    if (twin_.input(0) == kNoValue || def_.is_composite()) return false;
    std::vector<std::string_view> alike;
    for (const Generator& other : editor_.generators()) {
      if (other.op == twin_.op || other.frequency == 0 || other.is_source ||
          other.pinned_inputs != generator_.pinned_inputs || other.min_rank != generator_.min_rank)
        continue;
      const OpDef* const def = registry_.FindOp(other.op);
      if (def != nullptr && !def->is_composite() && def->inputs.size() == def_.inputs.size() &&
          def->attributes.size() == def_.attributes.size())
        alike.push_back(other.op);
    }
    if (alike.empty()) return false;
    const std::string_view op = random_.Pick(alike);
    if (!editor_.Accepts(*FindGenerator(editor_.generators(), op), editor_.TypeOf(twin_.inputs[0])))
      return false;
    twin_.op = op;
    return true;
  }

  GraphEditor& editor_;
  const Registry& registry_;
  Random& random_;
  const size_t index_;
  Node twin_;
  const OpDef& def_;
  const Generator& generator_;
};

// Appends the node, and notes which of its outputs stands for which output of `original`.
bool AppendCopy(GraphEditor& editor, const Node& node, const Node& original,
                std::map<ValueId, ValueId>& copies) {
  if (editor.Append(node, static_cast<int>(node.outputs.size())) == kNoValue) return false;
  const std::vector<ValueId>& outputs = editor.graph.nodes.back().outputs;
  for (size_t i = 0; i < std::min(outputs.size(), original.outputs.size()); ++i)
    copies[original.outputs[i]] = outputs[i];
  return true;
}

bool AppendTwin(GraphEditor& editor, const Registry& registry, TwinRespect respect) {
  constexpr int kMaxFollowers = 3;
  const std::vector<Node> nodes = editor.graph.nodes;
  const size_t index =
      respect == TwinRespect::kAny ? editor.random().Index(nodes.size()) : nodes.size() - 1;
  const std::optional<Node> twin = TwinMaker(editor, registry, index).Make(respect);
  std::map<ValueId, ValueId> copies;
  if (!twin || !AppendCopy(editor, *twin, nodes[index], copies)) return false;
  // With the nodes behind it, the twin is fused as the node is.
  int followers = editor.random().OneIn(2) ? kMaxFollowers : 0;
  for (const Node& original : std::span(nodes).subspan(index + 1)) {
    Node node = original;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const auto copy = copies.find(node.inputs[i]);
      if (copy != copies.end() && !editor.IsPinnedInput(node, i) &&
          editor.TypeOf(copy->first) == editor.TypeOf(copy->second))
        node.inputs[i] = copy->second;
    }
    if (node.inputs != original.inputs && followers-- > 0 &&
        !AppendCopy(editor, node, original, copies))
      return false;
  }
  return true;
}

bool ReplaceByTwin(GraphEditor& editor, const Registry& registry, TwinRespect respect) {
  Random& random = editor.random();
  if (respect == TwinRespect::kAny && random.OneIn(5)) {
    const auto opset = static_cast<int>(random.Between(kMinOpset, kMaxOpset));
    return std::exchange(editor.graph.opset, opset) != opset && editor.Analyze();
  }
  const size_t index = random.Index(editor.graph.nodes.size());
  const std::vector<ValueId> outputs = editor.graph.nodes[index].outputs;
  const std::vector<bool> pinned = editor.PinnedValues();
  if (std::ranges::any_of(outputs, [&](ValueId id) { return pinned[id]; })) return false;
  std::optional<Node> twin = TwinMaker(editor, registry, index).Make(respect);
  if (!twin || twin->outputs != outputs) return false;
  const std::vector<Value> before = editor.graph.values;
  editor.graph.nodes[index] = *std::move(twin);
  // A subgraph declares element types, which those of the values that it gets must go on to fit.
  const auto has_subgraph = [](const Node& node) { return !SubgraphsOf(node).empty(); };
  const auto keeps_dtype = [&](ValueId id) {
    return editor.TypeOf(id).dtype() == before[id].type->dtype();
  };
  return editor.Analyze() && (std::ranges::all_of(outputs, keeps_dtype) ||
                              std::ranges::none_of(editor.graph.nodes, has_subgraph));
}

// Unlike TryEdit, this discards a node that the resolver refuses.
bool TryTwinEdit(GraphEditor& editor, absl::FunctionRef<bool(GraphEditor&)> edit) {
  if (editor.graph.nodes.empty() || editor.refused()) return false;
  for (int attempt = 0; attempt < kTwinAttempts; ++attempt) {
    GraphEditor trial = editor;
    if (!edit(trial) || trial.refused()) continue;
    editor = std::move(trial);
    return true;
  }
  return false;
}

}  // namespace

GraphEditor DrawNodeWith(TwinRespect respect, const OperatorCatalog& catalog, Random& random) {
  constexpr int kAttempts = 300;
  using enum AttributeKind;
  const AttributeKind kind =
      random.OneOf({kInt, kInt, kFloat, kFloat, kString, kInts, kInts, kFloats, kTensor, kStrings});
  // A function lists no attributes or inputs of its own, so only its draft can tell.
  const auto may_have = [&](const OpDef& def) {
    if (respect == TwinRespect::kWeightUse) return def.inputs.size() > 1 && !def.attributes.empty();
    if (def.expand != nullptr) return respect != TwinRespect::kAttributes;
    if (respect == TwinRespect::kInputs)
      return std::ranges::count(def.inputs, Presence::kOptional, &InputSpec::presence) > 0;
    return respect == TwinRespect::kOutputs
               ? def.max_outputs > 1
               : std::ranges::count(def.attributes, kind, &AttributeSpec::kind) > 0;
  };
  const auto has = [&](const NodeDraft& draft) {
    if (respect == TwinRespect::kInputs) return draft.inputs.size() > 1;
    if (respect == TwinRespect::kWeightUse) {
      return std::ranges::any_of(draft.inputs, [](const DraftInput& input) {
        return input.kind == DraftInput::Kind::kWeight && input.type.rank() > 1;
      });
    }
    const auto is_of_kind = [&](const auto& entry) { return KindOf(entry.second) == kind; };
    return respect == TwinRespect::kOutputs ? draft.outputs > 1
                                            : std::ranges::any_of(draft.attributes, is_of_kind);
  };
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const Generator& generator = DrawAnyGenerator(catalog, random);
    const OpDef* const def = catalog.environment.registry.FindOp(generator.op);
    if (def == nullptr || def->control != nullptr || !may_have(*def)) continue;
    GraphEditor editor({{.name = "g", .opset = DrawOpset(random, generator.op)}}, catalog, random);
    const ValueId subject = DrawSubject(editor, generator);
    for (int drafts = 0; drafts < 6 && subject != kNoValue; ++drafts) {
      NodeDraft draft = editor.Draft(subject);
      if (generator.draw(draft) && has(draft) &&
          (editor.Append(generator.op, draft, subject) != kNoValue || editor.refused()))
        return editor;
    }
  }
  return {{}, catalog, random};
}

bool AddTwin(GraphEditor& editor, const Registry& registry, TwinRespect respect) {
  return TryTwinEdit(editor,
                     [&](GraphEditor& trial) { return AppendTwin(trial, registry, respect); });
}

bool ChangeIntoTwin(GraphEditor& editor, const Registry& registry, TwinRespect respect) {
  return TryTwinEdit(editor,
                     [&](GraphEditor& trial) { return ReplaceByTwin(trial, registry, respect); });
}

void OmitUnreadOutputs(Graph& graph, Random& random) {
  const Uses uses(graph);
  for (Node& node : graph.nodes) {
    for (ValueId& id : std::span(node.outputs).subspan(1)) {
      if (uses.count(id) == 0 && random.OneIn(2)) id = kNoValue;
    }
  }
}

}  // namespace temper

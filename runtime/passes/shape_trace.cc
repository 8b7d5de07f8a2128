#include "runtime/passes/shape_trace.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace temper {
namespace {

// Returns whether the sizes of an input can change what the node computes.
bool UsesSizesOf(const Node& node, size_t input) {
  return node.inputs[input] != kNoValue && (input != 1 || node.op != "CastLike");
}

// The types that these two operators give depend only on a rank, which never varies.
bool GivesSizes(const Node& node) { return node.op == "Shape" || node.op == "Size"; }

std::string TraceKeyOf(const Fact& fact) {
  std::string key(1, fact.elements.present() ? 'e' : 't');
  AppendKey(fact.type, key);
  key += AsText(fact.elements.bytes());
  return key;
}

}  // namespace

ShapeTrace::ShapeTrace(int opset, const Environment& environment)
    : registry_(environment.registry), small_elements_(environment.tuning.first_fold_elements) {
  program_.names_ = {.opset = opset, .values = {{.name = "a shape"}}};
}

ShapeTrace::Entry ShapeTrace::EntryOf(ValueId id) const {
  return id != kNoValue && id < std::ssize(entries_) ? entries_[id] : Entry();
}

ShapeTrace::Entry& ShapeTrace::EditEntry(ValueId id) {
  if (id >= std::ssize(entries_)) entries_.resize(id + 1);
  return entries_[id];
}

void ShapeTrace::Store(ValueId id, Fact fact) {
  int& slot = EditEntry(id).slot;
  if (slot == ShapeProgram::kNoSlot) {
    slot = static_cast<int>(program_.traced_.size());
    program_.traced_.emplace_back();
    program_.is_pinned_.push_back(false);
  }
  program_.traced_[slot] = std::make_shared<const Fact>(std::move(fact));
}

int ShapeTrace::FixedSlot(Fact fact) {
  const auto next = static_cast<int>(program_.traced_.size());
  if (IsSmall(fact)) {
    if (const auto [known, is_new] = fixed_slots_.try_emplace(TraceKeyOf(fact), next); !is_new)
      return known->second;
  }
  program_.traced_.push_back(std::make_shared<const Fact>(std::move(fact)));
  program_.is_pinned_.push_back(false);
  return next;
}

void ShapeTrace::AddInput(const Graph& graph, ValueId id, bool type_varies) {
  const Value& value = graph.values[id];
  EditEntry(id) = {true, type_varies, value.constant.present()};
  if (type_varies || value.constant.present()) Store(id, {*value.type, value.constant});
  program_.inputs_.push_back(SlotOf(id));
}

bool ShapeTrace::Varies(const Node& node) const {
  const OpDef& def = *registry_.FindOp(node.op);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!UsesSizesOf(node, i)) continue;
    const Entry entry = EntryOf(node.inputs[i]);
    if (entry.type_varies || (entry.elements_vary && def.RoleOf(i) != Role::kTypeOnly)) return true;
  }
  return false;
}

void ShapeTrace::NoteTypes(const Graph& graph, const Node& node, bool is_known) {
  const OpDef& def = *registry_.FindOp(node.op);
  bool type_varies = false;
  for (size_t i = 0; i < node.inputs.size() && !GivesSizes(node); ++i) {
    const ValueId id = UsesSizesOf(node, i) ? node.inputs[i] : kNoValue;
    type_varies =
        type_varies || TypeVaries(id) || (def.RoleOf(i) == Role::kShape && ElementsVary(id));
  }
  const bool elements_vary = is_known && Varies(node);
  for (const ValueId id : node.outputs) {
    if (id == kNoValue) continue;
    Entry& entry = EditEntry(id);
    entry.is_noted = true;
    entry.type_varies = type_varies;
    entry.elements_vary = elements_vary;
    if (type_varies) Store(id, {*graph.values[id].type});
  }
  if (type_varies) AddStep(graph, node, ShapeProgram::Action::kResolve);
}

void ShapeTrace::NoteFolding(const Graph& graph, const Node& node) {
  if (!Varies(node)) return;
  for (const ValueId id : node.outputs) {
    if (id != kNoValue) Store(id, {*graph.values[id].type, graph.values[id].constant});
  }
  AddStep(graph, node, ShapeProgram::Action::kEvaluate);
}

void ShapeTrace::NoteFunction(const Graph& graph, const Node& node) {
  if (Varies(node)) AddStep(graph, node, ShapeProgram::Action::kCheckFunction);
}

void ShapeTrace::NoteNewValues(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (!EntryOf(node.outputs[0]).is_noted) NoteTypes(graph, node, /*is_known=*/false);
  }
}

void ShapeTrace::AddStep(const Graph& graph, const Node& node, ShapeProgram::Action action) {
  using enum ShapeProgram::Action;
  const OpDef& def = *registry_.FindOp(node.op);
  ShapeProgram::Step step;
  std::string key = absl::StrCat(static_cast<int>(action), node.op, "(");
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const ValueId id = node.inputs[i];
    key += id == kNoValue ? '-' : '+';
    int& slot = step.inputs.emplace_back(SlotOf(id));
    if (id == kNoValue || slot != ShapeProgram::kNoSlot) continue;
    const bool is_read =
        def.RoleOf(i) == Role::kShape || (action == kEvaluate && def.RoleOf(i) != Role::kTypeOnly);
    slot = FixedSlot({*graph.values[id].type, is_read ? graph.values[id].constant : Tensor()});
  }
  key += ')';
  for (const ValueId id : node.outputs) {
    key += id == kNoValue ? '-' : '+';
    if (action != kCheckFunction) step.outputs.push_back(SlotOf(id));
  }
  const auto [operation, is_new] = operations_.try_emplace(
      key + Fingerprint(node.attributes), static_cast<int>(program_.operations_.size()));
  step.operation = operation->second;
  if (is_new) {
    Node& common = program_.operations_.emplace_back(node, action).node;
    common.name = graph.NameOf(node);
    for (std::vector<ValueId>* operands : {&common.inputs, &common.outputs}) {
      for (ValueId& id : *operands) id = std::min(id, 0);
    }
  }
  // A node gets its types again in each round of folding, and may then be folded.
  int unplaced = -1;
  int& index = action == kCheckFunction ? unplaced : EditEntry(node.outputs[0]).step;
  if (index < 0) {
    index = static_cast<int>(program_.steps_.size());
    program_.steps_.emplace_back();
  }
  program_.steps_[index] = std::move(step);
}

void ShapeTrace::PinElements(ValueId id) {
  if (const int slot = SlotOf(id); slot != ShapeProgram::kNoSlot) program_.is_pinned_[slot] = true;
}

ShapeProgram::Size ShapeTrace::SizeOf(const Graph& graph, Axis axis) const {
  if (TypeVaries(axis.value)) return {SlotOf(axis.value), axis.axis};
  return {ShapeProgram::kNoSlot, graph.values[axis.value].type->dim(axis.axis)};
}

void ShapeTrace::NoteComparison(const Graph& graph, Axis left, Axis right) {
  const int64_t size = graph.values[right.value].type->dim(right.axis);
  if (!TypeVaries(right.value)) return NoteComparison(graph, left, size);
  tests_.insert({SizeOf(graph, left), SizeOf(graph, right),
                 graph.values[left.value].type->dim(left.axis) == size});
}

void ShapeTrace::NoteComparison(const Graph& graph, Axis left, int64_t size) {
  if (!TypeVaries(left.value)) return;
  tests_.insert({SizeOf(graph, left),
                 {ShapeProgram::kNoSlot, size},
                 graph.values[left.value].type->dim(left.axis) == size});
}

// A node that was folded late may read what a later step computes. Other steps keep their order, so
// the steps of an If's branch follow the one that pins its condition.
void ShapeTrace::SortSteps() {
  std::vector<ShapeProgram::Step> steps = std::exchange(program_.steps_, {});
  std::vector<int> writers(program_.traced_.size(), -1);  // By slot.
  for (int index = 0; index < std::ssize(steps); ++index) {
    for (const int slot : steps[index].outputs) {
      if (slot != ShapeProgram::kNoSlot) writers[slot] = index;
    }
  }
  std::vector<bool> is_sorted(steps.size());
  std::vector<int> stack(steps.size());
  std::iota(stack.rbegin(), stack.rend(), 0);
  while (!stack.empty()) {
    const int index = stack.back();
    const size_t waiting = stack.size();
    for (const int slot : steps[index].inputs) {
      const int writer = slot == ShapeProgram::kNoSlot ? -1 : writers[slot];
      if (writer >= 0 && !is_sorted[writer]) stack.push_back(writer);
    }
    if (stack.size() > waiting) continue;
    stack.pop_back();
    if (!is_sorted[index]) program_.steps_.push_back(steps[index]);
    is_sorted[index] = true;
  }
}

ShapeProgram ShapeTrace::Finish() && {
  SortSteps();
  program_.tests_.assign(tests_.begin(), tests_.end());
  absl::flat_hash_map<std::string, std::shared_ptr<const Fact>> shared;
  for (std::shared_ptr<const Fact>& fact : program_.traced_) {
    if (IsSmall(*fact)) fact = shared.try_emplace(TraceKeyOf(*fact), fact).first->second;
  }
  return std::move(program_);
}

bool ShapeTrace::IsSmall(const Fact& fact) const {
  return !fact.elements.present() || fact.type.elements() <= small_elements_;
}

}  // namespace temper

#include "fuzz/generator/graph/forks.h"

#include "fuzz/generator/graph/growth.h"

namespace temper {
namespace {

// Appends a node that takes `value` as input number `input`, and reads only that input's type.
void AddTypeReader(GraphEditor& editor, const Generator& generator, size_t input, ValueId value) {
  if (!editor.Accepts(generator, editor.TypeOf(value))) return;
  NodeDraft draft = editor.Draft(value);
  if (!generator.draw(draft) || input >= draft.inputs.size()) return;
  for (DraftInput& other : draft.inputs) {
    if (other.kind == DraftInput::Kind::kSubject) other.kind = DraftInput::Kind::kOperand;
  }
  draft.inputs[input] = {DraftInput::Kind::kSubject, editor.TypeOf(value)};
  editor.Append(generator.op, draft, value);
}

// Mostly picks an operator that reads the type of its second input. An operator that reads nothing
// but a type is folded to a constant, and never reaches the plan.
void AddAnyTypeReader(GraphEditor& editor, ValueId value) {
  const size_t input = editor.random().OneIn(4) ? 0 : 1;
  std::vector<const Generator*> readers;
  for (const Generator& generator : editor.generators()) {
    if (editor.RoleOf(generator.op, input) == Role::kTypeOnly) readers.push_back(&generator);
  }
  if (!readers.empty()) AddTypeReader(editor, *editor.random().Pick(readers), input, value);
}

// AddUnary and AddBinary use operators whose result has the type of their operands.
ValueId AddUnary(GraphEditor& editor, ValueId value) {
  return editor.Append(editor.random().OneOf({"Relu", "Neg", "Abs", "Tanh"}), value);
}

ValueId AddBinary(GraphEditor& editor, ValueId a, ValueId b) {
  const char* const op = editor.random().OneOf({"Add", "Sub", "Mul"});
  if (b == kNoValue || !editor.Accepts(*FindGenerator(editor.generators(), op), editor.TypeOf(a)))
    return kNoValue;
  Node node{.op = op, .inputs = {a, b}};
  editor.random().Shuffle(node.inputs);
  return editor.Append(std::move(node));
}

}  // namespace

bool AddFork(GraphEditor& editor) {
  Random& random = editor.random();
  const ValueId fork =
      AddUnary(editor, DrawSubject(editor, *FindGenerator(editor.generators(), "Neg")));
  if (fork == kNoValue) return false;
  // The branches are joined, because a graph output never reuses the memory of an operand.
  ValueId joined = kNoValue;
  for (int64_t branches = random.Between(2, 3); branches > 0; --branches) {
    if (random.OneIn(2)) AddAnyTypeReader(editor, fork);
    joined = joined == kNoValue
                 ? AddUnary(editor, fork)
                 : AddBinary(editor, joined, random.OneIn(3) ? AddUnary(editor, fork) : fork);
  }
  if (random.OneIn(4)) AddAnyTypeReader(editor, fork);
  return true;
}

}  // namespace temper

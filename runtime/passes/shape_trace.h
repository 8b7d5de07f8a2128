#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"

#include "runtime/passes/shape_program.h"

namespace temper {

// Writes the ShapeProgram of a graph while the passes run on it. A value varies if other inputs
// could give it another type or, if it follows from shapes, other elements. Whatever a pass decides
// from a value that varies, it must tell this class.
class ShapeTrace {
 public:
  // One axis of a value.
  struct Axis {
    ValueId value;
    int axis;
  };

  ShapeTrace(int opset, const Environment& environment);

  // Call this for each input in order, once it has its type. If it is constant, its elements vary.
  void AddInput(const Graph& graph, ValueId id, bool type_varies);

  bool TypeVaries(ValueId id) const { return EntryOf(id).type_varies; }
  bool ElementsVary(ValueId id) const { return EntryOf(id).elements_vary; }
  // Returns whether the types or the elements that the node would be folded from vary.
  bool Varies(const Node& node) const;
  // Returns where the value's fact is, or kNoSlot if the value does not vary.
  int SlotOf(ValueId id) const { return EntryOf(id).slot; }

  // Notes that the node's outputs have got their types. `is_known` says that it could be folded.
  void NoteTypes(const Graph& graph, const Node& node, bool is_known);
  // Notes that the node's outputs, whose types were noted, have become constants.
  void NoteFolding(const Graph& graph, const Node& node);
  // Notes that the body of a function takes the node's place, and suits other sizes too.
  void NoteFunction(const Graph& graph, const Node& node);
  // Notes the types of the values that a fusion has added.
  void NoteNewValues(const Graph& graph);

  // Notes that a decision rests on the value's whole type and on its elements.
  void PinElements(ValueId id);
  // These note that a decision rests on whether two sizes are equal.
  void NoteComparison(const Graph& graph, Axis left, Axis right);
  void NoteComparison(const Graph& graph, Axis left, int64_t size);

  ShapeProgram Finish() &&;

 private:
  struct Entry {
    bool is_noted = false;
    bool type_varies = false;
    bool elements_vary = false;
    int slot = ShapeProgram::kNoSlot;
    int step = -1;  // The step that has this value as its first output.
  };

  Entry EntryOf(ValueId id) const;
  Entry& EditEntry(ValueId id);
  // Returns whether the fact is cheap to compare with others.
  bool IsSmall(const Fact& fact) const;
  // Returns the slot that has this fact and never changes.
  int FixedSlot(Fact fact);
  void Store(ValueId id, Fact fact);
  void AddStep(const Graph& graph, const Node& node, ShapeProgram::Action action);
  void SortSteps();
  ShapeProgram::Size SizeOf(const Graph& graph, Axis axis) const;

  const Registry& registry_;
  const int64_t small_elements_;
  ShapeProgram program_;
  std::vector<Entry> entries_;  // By value.
  absl::flat_hash_map<std::string, int> operations_;
  absl::flat_hash_map<std::string, int> fixed_slots_;
  std::set<ShapeProgram::Test> tests_;
};

}  // namespace temper

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/op/dispatch.h"

namespace temper {

// What is known of a value before a run: its type, and its elements if they follow from shapes.
struct Fact {
  bool operator==(const Fact&) const = default;

  TensorType type;
  Tensor elements;
};
// One fact for each slot of a ShapeProgram. Equal facts mostly share one object.
using Facts = std::vector<std::shared_ptr<const Fact>>;

// The shape arithmetic of one graph, and the conditions under which the passes' work on that graph
// holds. The passes run once, on the shapes of one run. For other shapes, this program alone gives
// the types and small constants that differ, or says that the passes would have decided otherwise.
// Immutable and thread-safe.
//
// Take y = Reshape(x, Concat(Shape(x)[0], -1)), and an addition of y and z that was fused because
// the two have one shape. The steps are Shape, Gather and Concat, which are evaluated, and Reshape
// and Add, which only get types. The tests compare each dimension of y with that of z.
class ShapeProgram {
 public:
  static constexpr int kNoSlot = -1;

  // The facts of the run that the passes saw.
  const Facts& traced() const { return traced_; }
  size_t bytes() const;

  // Returns the facts for `inputs`, or nothing if the passes must run again. That includes inputs
  // which some node refuses, since the passes then give the error. It repeats only the steps whose
  // inputs differ from those in `earlier`, and keeps the facts of `earlier` that stay equal.
  absl::StatusOr<std::optional<Facts>> Run(std::span<const Tensor> inputs, const Facts& earlier,
                                           const Environment& environment) const;

 private:
  friend class ShapeTrace;
  class Runner;

  enum class Action : uint8_t { kResolve, kEvaluate, kCheckFunction };
  // What the steps of equal nodes have in common. Each operand of `node` is the value 0.
  struct Operation {
    Node node;
    Action action;
  };
  struct Step {
    int operation;
    std::vector<int> inputs;  // Slots.
    std::vector<int> outputs;
  };
  // A dimension of the fact in `slot`. With kNoSlot, `axis` is the size itself.
  struct Size {
    auto operator<=>(const Size&) const = default;

    int slot;
    int64_t axis;
  };
  struct Test {
    auto operator<=>(const Test&) const = default;

    Size left, right;
    bool are_equal;
  };

  Graph names_;  // Has the opset and the value 0, for the calls that take a graph.
  std::vector<int> inputs_;
  std::vector<Operation> operations_;
  std::vector<Step> steps_;
  std::vector<Test> tests_;
  // By slot: whether all of the fact must stay as it was traced. Its kind, element type and rank
  // always must.
  std::vector<bool> is_pinned_;
  Facts traced_;
};

// Appends a text that is equal for two types exactly when they are equal.
void AppendKey(const TensorType& type, std::string& key);

}  // namespace temper

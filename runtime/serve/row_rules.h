#pragma once

#include <vector>

#include "runtime/graph/graph.h"

// Which operators work on each row of a stack of requests separately. See row_independence.h.
namespace temper {

// An input or output of a node, as it is for the stack.
struct RowOperand {
  static constexpr int kShared = -1;  // The value is the same for any requests, or is left out.
  static constexpr int kVaries = -2;  // It changes with the stack in another way, as a shape does.

  bool has_rows() const { return axis >= 0; }

  const TensorType* type = nullptr;
  const Tensor* constant = nullptr;
  // The axis that holds the rows, each of which may take several consecutive positions.
  int axis = kShared;
};

struct RowNode {
  const Node& node;
  int opset;
  // Only an input that decides a shape may vary, and at least one input is not shared.
  std::vector<RowOperand> inputs;
  std::vector<RowOperand> outputs;  // Those that are not left out. All have rows.
};

// Returns whether each row of the outputs follows from the same row of the inputs alone, whatever
// its position. It is false for any operator that is not known to do so.
bool WorksRowByRow(const RowNode& node);

}  // namespace temper

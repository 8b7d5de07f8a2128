#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/op/op_def.h"

// Turns one node and its operands into a model for the evaluator. ONNX Runtime has kernels for only
// some opsets and element types, so a node can be asked in several equivalent forms. Each function
// takes a context that has the elements of every operand.
namespace temper {

struct QuestionForm {
  int opset = 0;
  std::optional<DType> floats;    // The type that float operands get, if they are converted.
  std::optional<DType> integers;  // The same for integer operands.
};

// Returns the forms in which the node can be asked, best first. A node that rounds is best asked in
// fp64, where the evaluator's own errors vanish.
std::vector<QuestionForm> FormsOf(const NodeContext& context, bool rounds);

// Returns the node's operands, with those of fp64 rounded if the form has only fp32 for them.
std::vector<Tensor> OperandsAsAsked(const NodeContext& context, const QuestionForm& form);

// Returns a serialized model that holds the operands, and has an output for each of the node's that
// is not left out. `graph` supplies only names. Fails if an integer does not fit the form's type,
// or if ONNX's checker or inference rejects the model, so the evaluator never gets an invalid one.
absl::StatusOr<std::string> WriteQuestion(const Graph& graph, const NodeContext& context,
                                          const QuestionForm& form);

// Returns whether WriteQuestion changes the node to avoid a flaw of ONNX Runtime's. It cannot do so
// inside a subgraph.
bool NeedsRewriting(const NodeContext& context);

// Returns the tensor with another element type. Floats are rounded, and integers wrap.
Tensor WithElementType(const Tensor& tensor, DType dtype);

}  // namespace temper

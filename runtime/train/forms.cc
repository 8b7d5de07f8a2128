#include "runtime/train/forms.h"

#include <algorithm>

#include "runtime/autodiff/training_form.h"
#include "runtime/base/status.h"
#include "runtime/graph/structure.h"

namespace temper {
namespace {

// Returns the input of the Softmax that gives `output`, perhaps through nodes that only reshape it.
// If there is no such Softmax, it returns `output`.
ValueId LogitsOf(const Graph& model, ValueId output) {
  const Uses uses(model);
  for (ValueId id = output; id != kNoValue && uses.producer(id) != Uses::kNoNode;) {
    const Node& node = model.nodes[uses.producer(id)];
    id = node.input(0);
    if (node.op == "Softmax" && id != kNoValue) return id;
    if (node.op != "Identity" && node.op != "Reshape" && node.op != "Flatten" &&
        node.op != "Squeeze")
      break;
  }
  return output;
}

}  // namespace

absl::StatusOr<Graph> WithCrossEntropy(Graph model, const std::string& labels) {
  ABSL_RETURN_IF_ERROR(SortNodes(model));
  if (model.outputs.empty()) return Invalid("the model has no output");
  if (std::ranges::count(model.inputs, labels, &Port::name) > 0)
    return Invalid("the model has an input '", labels, "' already");
  const ValueId logits = LogitsOf(model, model.outputs[0].value);
  const ValueId classes = model.AddValue({labels});
  model.inputs.push_back({labels, classes, DeclaredType{DType::kInt64}});
  const ValueId loss = model.AddValue({"loss"});
  model.outputs = {{"loss", loss}};
  model.nodes.push_back({std::string(kCrossEntropyOp), {logits, classes}, {loss}});
  return model;
}

}  // namespace temper

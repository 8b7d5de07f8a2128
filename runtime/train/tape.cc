#include "runtime/train/tape.h"

#include "absl/status/status_macros.h"

#include "runtime/autodiff/gradient.h"
#include "runtime/base/status.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

// A gradient rule needs the elements of the inputs that decide a shape. Eager mode does not know
// which inputs of a gradient node those are, so this writes them into the node's attributes.
absl::Status StateShapes(Node& gradient, std::span<const EagerTensor> operands,
                         const Eager& eager) {
  const Node& node = NodeContext{gradient}.Get<Subgraph>("of")->nodes[0];
  std::vector<Tensor> shapes(node.inputs.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (!operands[i].present() || eager.registry().FindOp(node.op)->RoleOf(i) != Role::kShape)
      continue;
    ABSL_ASSIGN_OR_RETURN(shapes[i], operands[i].Read());
  }
  gradient.attributes =
      GradientAttributes(node, eager.opset(), NodeContext{gradient}.Get<Dims>("wrt"), shapes);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ValueId> Tape::Record(const EagerTensor& tensor) {
  ABSL_ASSIGN_OR_RETURN(EagerTensor snapshot, tensor.Snapshot());
  const auto id = static_cast<ValueId>(values_.size());
  values_.push_back(std::move(snapshot));
  return versions_.try_emplace(tensor.identity(), tensor, id).first->second.latest = id;
}

absl::StatusOr<Issued> Tape::Issue(EagerCall call) {
  if (eager_ == nullptr) return Invalid("a tape needs an Eager");
  Node node{.op = call.op, .attributes = call.attributes};
  for (const EagerTensor& input : call.inputs) {
    ValueId& id = node.inputs.emplace_back(kNoValue);
    if (!input.present()) continue;
    const auto known = versions_.find(input.identity());
    ABSL_ASSIGN_OR_RETURN(id, known != versions_.end() ? known->second.latest : Record(input));
  }
  ABSL_ASSIGN_OR_RETURN(Issued issued, eager_->Issue(std::move(call)));
  for (const EagerTensor& output : issued.outputs) {
    ABSL_ASSIGN_OR_RETURN(node.outputs.emplace_back(), Record(output));
  }
  nodes_.push_back(std::move(node));
  return issued;
}

absl::StatusOr<EagerTensor> Tape::Apply(std::string op, std::vector<EagerTensor> inputs,
                                        Attributes attributes) {
  ABSL_ASSIGN_OR_RETURN(Issued issued,
                        Issue({std::move(op), std::move(inputs), std::move(attributes)}));
  return std::move(issued.outputs[0]);
}

absl::StatusOr<std::vector<EagerTensor>> Tape::Gradients(const EagerTensor& of,
                                                         std::span<const EagerTensor> wrt,
                                                         const EagerTensor& weights) const {
  // A tape with a null `eager_` knows no tensor, and so ends at this check.
  const auto is_known = [&](const EagerTensor& tensor) {
    return versions_.contains(tensor.identity());
  };
  if (!is_known(of) || !std::ranges::all_of(wrt, is_known))
    return Invalid("a tensor is no operand or result of an operator on this tape");
  if (weights.present() && weights.type() != of.type())
    return Invalid("the weights are ", weights.type().ToString(), "; expected ",
                   of.type().ToString());
  std::vector<EagerTensor> values = values_;
  values.push_back(weights);
  Graph graph{
      .opset = eager_->opset(), .values = std::vector<Value>(values.size()), .nodes = nodes_};
  const ValueId result = versions_.at(of.identity()).latest;
  const Seed seed{result, weights.present() ? static_cast<ValueId>(values_.size())
                                            : AppendFilled(graph, result, 1)};
  std::vector<ValueId> sources;
  sources.reserve(wrt.size());
  for (const EagerTensor& tensor : wrt) sources.push_back(versions_.at(tensor.identity()).first);
  const std::vector<ValueId> ids = AppendGradients(graph, {&seed, 1}, sources, eager_->registry());

  values.resize(graph.values.size());
  for (Node& node : std::span(graph.nodes).subspan(nodes_.size())) {
    std::vector<EagerTensor> operands;
    operands.reserve(node.inputs.size());
    for (const ValueId id : node.inputs)
      operands.push_back(id == kNoValue ? EagerTensor() : values[id]);
    if (node.op == kGradientOp) ABSL_RETURN_IF_ERROR(StateShapes(node, operands, *eager_));
    ABSL_ASSIGN_OR_RETURN(const Issued issued,
                          eager_->Issue({node.op, std::move(operands), node.attributes,
                                         std::vector<EagerTensor>(node.outputs.size())}));
    for (size_t i = 0; i < node.outputs.size(); ++i) values[node.outputs[i]] = issued.outputs[i];
  }
  // A gradient may be the caller's `weights` themselves, so each is returned as a snapshot.
  std::vector<EagerTensor> gradients(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(gradients[i], values[ids[i]].Snapshot());
  }
  return gradients;
}

}  // namespace temper

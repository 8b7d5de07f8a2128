#include "runtime/plan/frame.h"

#include <utility>

namespace temper {

Frame::Frame(std::shared_ptr<const Plan> plan, std::vector<Tensor> inputs)
    : plan_(std::move(plan)), slots_(plan_->slots) {
  const Graph& graph = plan_->graph;
  for (size_t i = 0; i < inputs.size(); ++i) Deliver(graph.inputs[i].value, std::move(inputs[i]));
  for (const ValueId id : plan_->constants) Deliver(id, graph.values[id].constant);
}

void Frame::Deliver(ValueId id, Tensor tensor) {
  const std::span<const int> readers = plan_->readers[id];
  if (readers.empty()) return;
  for (const int slot : readers.subspan(1)) slots_[slot] = tensor;
  slots_[readers[0]] = std::move(tensor);
}

absl::Status Frame::RunStep(int index, const Environment& environment) {
  const Node& node = plan_->graph.nodes[index];
  const Plan::Step& step = plan_->steps[index];
  const std::span<Tensor> inputs(&slots_[step.first_slot], node.inputs.size());
  const std::span<Tensor> outputs(inputs.end(), node.outputs.size());
  ABSL_RETURN_IF_ERROR(Launch(plan_->graph, node, step.prepared, inputs, outputs, environment));
  for (Tensor& input : inputs) input = Tensor();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (node.outputs[i] != kNoValue) Deliver(node.outputs[i], std::move(outputs[i]));
  }
  return absl::OkStatus();
}

std::vector<Tensor> Frame::TakeOutputs() {
  return {std::make_move_iterator(slots_.end() - std::ssize(plan_->graph.outputs)),
          std::make_move_iterator(slots_.end())};
}

}  // namespace temper

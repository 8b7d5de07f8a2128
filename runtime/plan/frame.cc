#include "runtime/plan/frame.h"

#include <utility>

#include "runtime/gpu/gpu.h"

namespace temper {

Frame::Frame(std::shared_ptr<const Plan> plan, Arena arena)
    : plan_(std::move(plan)), arena_(std::move(arena)), slots_(plan_->slots) {}

absl::StatusOr<Frame> Frame::Make(std::shared_ptr<const Plan> plan, std::vector<Tensor> inputs,
                                  Allocator& allocator) {
  ABSL_ASSIGN_OR_RETURN(Arena arena, InContext(Arena::Allocate(plan->memory.arena_bytes, allocator),
                                               "the run's intermediate values"));
  Frame frame(std::move(plan), std::move(arena));
  const Graph& graph = frame.plan().graph;
  for (size_t i = 0; i < inputs.size(); ++i)
    frame.Deliver(graph.inputs[i].value, std::move(inputs[i]));
  for (const ValueId id : frame.plan().constants) frame.Deliver(id, graph.values[id].constant);
  return frame;
}

void Frame::Offer(size_t output, const Destination& destination) {
  const int slot = plan_->output_writers[output];
  if (slot < 0 || !destination.tensor.present()) return;
  if (destination.follows_input) {
    rooms_.resize(slots_.size());
    rooms_[slot] = destination.tensor.buffer();
  } else if (const Value& value = plan_->graph.values[plan_->graph.outputs[output].value];
             value.type == destination.tensor.type() &&
             value.on_gpu == destination.tensor.on_gpu()) {
    slots_[slot] = destination.tensor;
  }
}

void Frame::Deliver(ValueId id, Tensor tensor) {
  const std::span<const int> readers = plan_->readers[id];
  if (readers.empty()) return;
  for (const int slot : readers.subspan(1)) slots_[slot] = tensor;
  slots_[readers[0]] = std::move(tensor);
}

absl::Status Frame::RunNode(int index, int64_t run_number, const Environment& environment) {
  const Node& node = plan_->graph.nodes[index];
  const Plan::PlannedNode& planned = plan_->planned_nodes[index];
  const KernelTraits& traits = planned.prepared.kernel->traits;
  const std::span<Tensor> inputs(&slots_[planned.first_slot], node.inputs.size());
  const std::span<Tensor> outputs(inputs.end(), node.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (node.outputs[i] == kNoValue) continue;
    const TensorType& type = planned.prepared.outputs[i];
    const MemoryLocation& location = plan_->memory.values[node.outputs[i]];
    if (location.kind == MemoryLocation::Kind::kArena)
      outputs[i] = Tensor(type, arena_.Lend(location.offset, type.bytes()));
    if (location.kind == MemoryLocation::Kind::kInput)
      outputs[i] = Tensor(type, inputs[traits.shared_input].buffer());
  }
  if (traits.appends && !rooms_.empty()) {
    const Buffer& room = rooms_[planned.first_slot + inputs.size()];
    const TensorType& type = planned.prepared.outputs[0];
    if (room.data == inputs[0].buffer().data && type.bytes() <= room.size)
      outputs[0] = Tensor(type, room.Part(0, type.bytes()));
  }
  Buffer scratch;
  if (const MemoryLocation& location = plan_->memory.scratch[index];
      location.kind == MemoryLocation::Kind::kArena)
    scratch = arena_.Lend(location.offset, traits.scratch_bytes);
  const int streams = environment.gpu != nullptr ? environment.gpu->options().streams : 1;
  const auto stream = static_cast<int>((run_number + planned.branch) % streams);
  if (planned.prepared.def->route == Route::kHostToGpu && inputs[0].on_gpu()) {
    outputs[0] = inputs[0];
  } else {
    ABSL_RETURN_IF_ERROR(Launch(plan_->graph, node, planned.prepared,
                                {inputs, outputs, scratch, stream}, environment));
  }
  for (Tensor& input : inputs) input = Tensor();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (node.outputs[i] != kNoValue) Deliver(node.outputs[i], std::move(outputs[i]));
  }
  return absl::OkStatus();
}

std::vector<Tensor> Frame::TakeOutputs() {
  arena_ = {};
  rooms_.clear();
  return {std::make_move_iterator(slots_.end() - std::ssize(plan_->graph.outputs)),
          std::make_move_iterator(slots_.end())};
}

}  // namespace temper

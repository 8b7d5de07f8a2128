#include "runtime/train/trainer_weights.h"

#include <utility>

#include "runtime/engine/engine.h"
#include "runtime/gpu/transfers.h"
#include "runtime/train/gpu_update.h"

namespace temper {
namespace {

std::string WeightLabel(const StepGraph::Weight& role) {
  return absl::StrCat("weight '", role.name, "'");
}

// Picks a weight's gradient from the step graph's outputs, and checks it against the weight's
// `type`.
absl::StatusOr<Gradient> GradientAmong(std::span<const Tensor> outputs,
                                       const StepGraph::Weight& role, const TensorType& type) {
  Gradient gradient{outputs[role.gradient]};
  if (role.rows != StepGraph::kNoOutput) {
    Dims dims = type.dims();
    dims[0] = outputs[role.rows].elements();
    ABSL_ASSIGN_OR_RETURN(const Tensor rows, outputs[role.rows].ToHost());
    ABSL_ASSIGN_OR_RETURN(gradient.rows, rows.View({dims[0]}));
    ABSL_ASSIGN_OR_RETURN(gradient.values, gradient.values.View(std::move(dims)));
  }
  ABSL_RETURN_IF_ERROR(Optimizer::Check(type, gradient));
  return gradient;
}

absl::Status CheckUpdateCovers(const Update& update, const StepGraph::Weight& role,
                               const TensorType& type) {
  if (role.assigned != StepGraph::kNoOutput) {
    const auto value = update.assigned.find(role.name);
    if (value == update.assigned.end() || !value->second.present())
      return Invalid("the update does not assign it");
  }
  if (role.gradient == StepGraph::kNoOutput) return absl::OkStatus();
  const auto found = update.gradients.find(role.name);
  if (found == update.gradients.end()) return Invalid("the update has no gradient for it");
  const Gradient& gradient = found->second;
  ABSL_RETURN_IF_ERROR(Optimizer::Check(type, gradient));
  if (gradient.rows.present() != (role.rows != StepGraph::kNoOutput))
    return Invalid("its gradient must be ", gradient.rows.present() ? "dense" : "sparse");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TrainerWeights> TrainerWeights::Create(std::vector<StepGraph::Weight> roles,
                                                      const Optimizer& optimizer,
                                                      Allocator* allocator, Gpu* gpu) {
  TrainerWeights made;
  made.slot_names_ = optimizer.SlotNames();
  made.gpu_ = gpu;
  size_t tensors = 0;
  for (StepGraph::Weight& role : roles) {
    const Tensor initial = std::exchange(role.initial, {});
    Parameter& parameter = made.weights_.emplace_back(role).parameter;
    if (role.gradient == StepGraph::kNoOutput) {
      ABSL_ASSIGN_OR_RETURN(parameter.value, initial.Clone(allocator));
    } else {
      ABSL_ASSIGN_OR_RETURN(
          parameter, InContext(optimizer.NewParameter(initial, allocator), WeightLabel(role)));
    }
    if (gpu != nullptr) ABSL_RETURN_IF_ERROR(PlaceOnGpu(parameter, *gpu));
    tensors += 1 + parameter.slots.size();
  }
  if (made.ValuesAndSlots().size() != tensors)
    return Invalid("two weights have one name, or a weight has the name of an optimizer's slot");
  return made;
}

std::vector<std::string> TrainerWeights::TrainedNames() const {
  std::vector<std::string> names;
  for (const auto& [role, parameter] : weights_) {
    if (role.gradient != StepGraph::kNoOutput) names.push_back(role.name);
  }
  return names;
}

TensorMap TrainerWeights::Values() const {
  TensorMap values;
  for (const auto& [role, parameter] : weights_) values[role.name] = parameter.value;
  return values;
}

TensorMap TrainerWeights::ValuesAndSlots() const {
  TensorMap tensors = Values();
  for (const auto& [role, parameter] : weights_) {
    for (size_t i = 0; i < parameter.slots.size(); ++i)
      tensors[Checkpoint::SlotName(slot_names_[i], role.name)] = parameter.slots[i];
  }
  return tensors;
}

void TrainerWeights::AppendValues(std::vector<Tensor>& inputs) const {
  for (const Weight& weight : weights_) inputs.push_back(weight.parameter.value);
}

absl::StatusOr<Update> TrainerWeights::ChangesIn(std::span<const Tensor> outputs) const {
  Update update;
  for (const auto& [role, parameter] : weights_) {
    if (role.assigned != StepGraph::kNoOutput) update.assigned[role.name] = outputs[role.assigned];
    if (role.gradient == StepGraph::kNoOutput) continue;
    ABSL_ASSIGN_OR_RETURN(
        update.gradients[role.name],
        InContext(GradientAmong(outputs, role, parameter.value.type()), WeightLabel(role)));
  }
  return update;
}

absl::Status TrainerWeights::CheckFits(const Update& update) const {
  size_t changes = 0;
  for (const auto& [role, parameter] : weights_) {
    ABSL_RETURN_IF_ERROR(
        InContext(CheckUpdateCovers(update, role, parameter.value.type()), WeightLabel(role)));
    if (role.assigned != StepGraph::kNoOutput) ++changes;
    if (role.gradient != StepGraph::kNoOutput) ++changes;
  }
  if (changes == update.gradients.size() + update.assigned.size()) return absl::OkStatus();
  return Invalid("the update changes a weight that this trainer does not change");
}

absl::Status TrainerWeights::Apply(const Update& update, const Optimizer& optimizer, int64_t step,
                                   Engine& engine) {
  // Whatever may fail comes before the first change.
  std::vector<Gradient> gradients(weights_.size());
  std::vector<Tensor> assigned(weights_.size());
  for (size_t i = 0; i < weights_.size(); ++i) {
    const auto& [role, parameter] = weights_[i];
    if (role.assigned != StepGraph::kNoOutput) {
      const Tensor& value = update.assigned.at(role.name);
      if (value.type() != parameter.value.type())
        return Invalid(WeightLabel(role), " is ", parameter.value.type().ToString(),
                       ", but is assigned ", value.type().ToString());
      ABSL_ASSIGN_OR_RETURN(assigned[i], PlacedLike(parameter.value, value));
    }
    if (role.gradient == StepGraph::kNoOutput) continue;
    gradients[i] = update.gradients.at(role.name);
    ABSL_RETURN_IF_ERROR(PlaceGradient(parameter, gradients[i]));
  }
  // An update that has begun always ends, so it counts even if its job is cancelled meanwhile. Only
  // a GPU can refuse a part of it.
  bool applied = false;
  const absl::Status status = engine.Run([&](TaskContext&) -> absl::Status {
    is_half_changed_ = true;
    for (size_t i = 0; i < weights_.size(); ++i) {
      auto& [role, parameter] = weights_[i];
      if (assigned[i].present()) ABSL_RETURN_IF_ERROR(CopyElements(assigned[i], parameter.value));
      if (role.gradient == StepGraph::kNoOutput) continue;
      if (parameter.value.on_gpu()) {
        ABSL_RETURN_IF_ERROR(UpdateOnGpu(optimizer.options(), parameter, gradients[i], step));
      } else {
        optimizer.Update(parameter, gradients[i], step, &engine.pool());
      }
    }
    is_half_changed_ = false;
    applied = true;
    return absl::OkStatus();
  });
  return applied ? absl::OkStatus() : status;
}

absl::Status TrainerWeights::Overwrite(const TensorMap& given) {
  TensorMap state = ValuesAndSlots();
  std::erase_if(state, [&](const auto& entry) { return !given.contains(entry.first); });
  size_t gpu_bytes = 0;
  for (const auto& [name, tensor] : state) gpu_bytes += tensor.on_gpu() ? tensor.type().bytes() : 0;
  // A copy between devices may fail, so those come before the first change if the GPU has the room.
  const bool has_room = gpu_bytes == 0 || gpu_bytes <= gpu_->allocator()->limit_bytes() / 4;
  TensorMap placed;
  for (const auto& [name, tensor] : state) {
    ABSL_ASSIGN_OR_RETURN(placed[name], has_room || !tensor.on_gpu()
                                            ? PlacedLike(tensor, given.at(name))
                                            : given.at(name));
  }
  is_half_changed_ = true;
  for (const auto& [name, tensor] : state) ABSL_RETURN_IF_ERROR(CopyElements(placed[name], tensor));
  is_half_changed_ = false;
  return absl::OkStatus();
}

absl::Status TrainerWeights::RequireWhole() const {
  if (!is_half_changed_) return absl::OkStatus();
  // A GPU that has failed for good gives the better error.
  if (gpu_ != nullptr) ABSL_RETURN_IF_ERROR(gpu_->Synchronize());
  return absl::DataLossError("an update has failed in its middle; restore a checkpoint");
}

}  // namespace temper

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/session/runtime.h"
#include "runtime/train/step_graph.h"
#include "runtime/train/trainer.h"
#include "runtime/train/update_rules.h"

namespace temper {

// The weights that a trainer's steps change, with the optimizer's slots for them. Not thread-safe.
//
// A change that fails leaves them as they were, unless a GPU refuses it in its middle. From then on
// RequireWhole fails, until Overwrite succeeds.
class TrainerWeights {
 public:
  // Copies the initial values of `roles`, and lets go of those. The fp32 weights go to `gpu`, which
  // may be null, and must otherwise outlive the result.
  static absl::StatusOr<TrainerWeights> Create(std::vector<StepGraph::Weight> roles,
                                               const Optimizer& optimizer, Allocator* allocator,
                                               Gpu* gpu);

  // The names of those that the optimizer updates, in the model's order.
  std::vector<std::string> TrainedNames() const;

  // These share the elements, which may lie on the GPU. The names are those of a Checkpoint.
  TensorMap Values() const;
  TensorMap ValuesAndSlots() const;
  // Appends the values in the order in which the step graph takes them.
  void AppendValues(std::vector<Tensor>& inputs) const;

  // Returns the gradients and assignments among the step graph's outputs, wherever those lie.
  absl::StatusOr<Update> ChangesIn(std::span<const Tensor> outputs) const;
  // Fails with InvalidArgument unless `update` has the gradients and assignments that ChangesIn
  // would give it, and no others.
  absl::Status CheckFits(const Update& update) const;

  // Applies an update that comes from ChangesIn or has passed CheckFits, in a job of `engine`.
  // `optimizer` is that of Create, and `step` is as in Optimizer::Update.
  absl::Status Apply(const Update& update, const Optimizer& optimizer, int64_t step,
                     Engine& engine);
  // Copies each tensor of `given` into the weight or slot of its name, which must have its type.
  absl::Status Overwrite(const TensorMap& given);

  absl::Status RequireWhole() const;

 private:
  struct Weight {
    StepGraph::Weight role;
    Parameter parameter;
  };

  std::vector<Weight> weights_;
  std::vector<std::string_view> slot_names_;
  Gpu* gpu_ = nullptr;
  bool is_half_changed_ = false;
};

}  // namespace temper

#pragma once

#include <memory>

#include "repro/run/workload/step_context.h"
#include "runtime/train/trainer.h"

// Takes the steps of repro/case/steps/training.h. They record each batch and each save in the
// workload's TrainingLog, which is checked against serial training at the end.
namespace temper {

struct TrainerHandle final : Handle {
  std::shared_ptr<Trainer> trainer;
  TrainerRecord* record = nullptr;
};

HandleOr Take(const StepContext& context, const TrainerStep& step);
HandleOr Take(const StepContext& context, const TrainStep& step);
HandleOr Take(const StepContext& context, const SaveStep& step);

}  // namespace temper

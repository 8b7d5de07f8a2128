#pragma once

#include "cli/cluster_flags.h"
#include "runtime/train/training_run.h"

// Runs one process's part of `temper train` across processes, over gRPC, until the run ends or a
// stop signal comes.
namespace temper {

// Takes the run's training steps as its parameter server, as TrainingRun::TrainBy expects. It
// starts its own workers as copies of this process, and starts again those that die.
absl::Status ServeRun(const ClusterRole& role, TrainingRun& run, TrainingRun::GoOn go_on);

// Computes updates with the trainer and the examples of the run that `prepare` makes, and returns
// how many. It fails as `prepare` and RunWorker do.
absl::StatusOr<int64_t> WorkForRun(const ClusterRole& role,
                                   absl::FunctionRef<absl::StatusOr<TrainingRun>()> prepare);

}  // namespace temper

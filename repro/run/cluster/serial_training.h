#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "kernels/testing/random.h"
#include "repro/case/steps/scenarios.h"
#include "runtime/train/batcher.h"
#include "runtime/train/trainer.h"
#include "sanitizers/reports/finding.h"

namespace temper {

// The run of a ClusterScenarioStep on one thread and with no network. A cluster must go through the
// same states. It checks each part of a training step against a plainer way to compute it.
class SerialTraining {
 public:
  // Draws the model and the examples.
  SerialTraining(std::shared_ptr<Runtime> runtime, const ClusterScenarioStep& step,
                 Precision precision, Random& random);

  // Fills states(). An error is that of a call of the runtime.
  absl::StatusOr<std::optional<Finding>> Train();

  // `data` stands for the digest of a process's examples.
  absl::StatusOr<std::shared_ptr<Trainer>> NewTrainer(
      const std::string& data = "the examples") const;
  const ExampleSource& examples() const { return *examples_; }
  Batcher batches() const { return Batcher::FromSource(examples_, batch_options_).value(); }
  // The state after each number of training steps, from 0 on.
  const std::vector<Checkpoint>& states() const { return states_; }

 private:
  // Returns the mean of what the workers compute with `worker`.
  absl::StatusOr<Update> ComputeInShares(Trainer& worker, const Checkpoint& weights,
                                         const BatchSpan& span);
  // Compares the mean of the first training step with what one trainer in fp32 makes of its batch.
  absl::Status CheckAgainstWholeBatch(const Update& mean, const Batch& batch);
  void CheckLossScaling(const Update& mean, const Checkpoint& before, const Checkpoint& after);
  void Expect(bool holds, const char* signature, const std::string& details);

  const std::shared_ptr<Runtime> runtime_;
  const size_t workers_;
  TrainerOptions options_;
  BatchOptions batch_options_;
  Graph model_;
  bool rows_are_independent_ = true;  // False with BatchNormalization or Dropout.
  std::shared_ptr<const ExampleSource> examples_;
  std::vector<Checkpoint> states_;
  std::optional<Finding> finding_;
};

}  // namespace temper

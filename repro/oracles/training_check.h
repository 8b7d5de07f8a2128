#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "repro/oracles/plain_model.h"
#include "runtime/train/trainer.h"
#include "sanitizers/reports/finding.h"

// Checks a trainer's states against the plain model and the textbook optimizers. Each training step
// is checked from the state that the trainer had before it, so rounding errors do not pile up.
namespace temper {

// Returns the weights that have slots in `state`, in the model's order.
std::vector<std::string> TrainedIn(const Graph& model, const Checkpoint& state);

// Returns the state that a new trainer must have, given which weights its own `state` has.
Checkpoint InitialStateLike(const Graph& model, const TrainerOptions& options,
                            const Checkpoint& state);

// Describes a difference between two states, or returns "" if they have the same bits.
std::string FindStateDifference(const Checkpoint& expected, const Checkpoint& actual);

// Checks the weights, the slots and the loss after a training step that `plain` has computed from
// `before`.
std::optional<Finding> CheckTrainingStep(const Graph& model, const OptimizerOptions& options,
                                         const PlainOutcome& plain, const Checkpoint& before,
                                         const Checkpoint& after, double loss);

// Checks that a Dropout's mask follows from the seed, the training step and the node, that it
// changes with each of them, and that it drops the right share. Chance alone gives a finding less
// than once in 2^50 masks.
class MaskHistory {
 public:
  std::optional<Finding> Add(const TrainingProgress& progress, const PlainMask& mask);

 private:
  using Key = std::tuple<uint64_t, int64_t, std::string, int>;

  std::map<Key, PlainMask> masks_;
  double elements_ = 0;
  double excess_dropped_ = 0;
};

}  // namespace temper

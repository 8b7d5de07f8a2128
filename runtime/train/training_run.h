#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"

#include "runtime/train/batcher.h"
#include "runtime/train/example_set.h"
#include "runtime/train/trainer.h"

// Trains a model for a number of epochs, with checkpoints. `temper train` is built on this.
namespace temper {

// The failures of a run for which a front end can suggest a remedy. All are InvalidArgument.
namespace reasons {
// The model declares a fixed batch size, and does not run with the one that was asked for.
inline constexpr std::string_view kFixedBatchSize = "fixed_batch_size";
// A weight holds a NaN or an infinity before the first training step.
inline constexpr std::string_view kInitialWeightNotFinite = "initial_weight_not_finite";
// The loss of the first training step is not finite.
inline constexpr std::string_view kInitialLossNotFinite = "initial_loss_not_finite";
// The loss, a weight or the optimizer's state stopped being finite during training.
inline constexpr std::string_view kDiverged = "diverged";
// In mixed precision, the gradients overflow even at the smallest loss scale.
inline constexpr std::string_view kOverflowed = "overflowed";
}  // namespace reasons

struct TrainingRunOptions {
  // The run sets `also_trained` and `origin` itself.
  TrainerOptions trainer;
  // The output that is the loss. Empty means that the model is a classifier, whose first output
  // scores each class, and that the loss is the cross-entropy.
  std::string loss;
  // The file to resume from and to save to. Empty means none.
  std::string checkpoint;
  // Initializers whose names begin with one of these are not trained.
  std::vector<std::string> frozen_prefixes;
  // Initializers whose names begin with one of these are trained even if they look like constants.
  std::vector<std::string> unfrozen_prefixes;
  // A checkpoint whose weights replace the model's before a new run. Empty means none.
  std::string start_from;
  // How many epochs the run has in all, those of its checkpoint included.
  int64_t epochs = 1;
  // 0 means the model's own batch size if that is above 1, or else 64.
  int64_t batch_size = 0;
  // How long a run goes on within an epoch before it saves its checkpoint.
  absl::Duration save_interval = absl::Minutes(10);
  // The threads that prepare batches.
  int64_t readers = 1;
};

// What a run tells its caller after each training step.
struct RunProgress {
  int64_t epoch;  // From 1.
  int64_t step;   // From 1, over all epochs.
  double loss;    // As TrainingRun::loss.
  bool ends_epoch;
};

// One run. Call Prepare, OpenCheckpoint and Train in that order. Not thread-safe.
class TrainingRun {
 public:
  // Checks all that can be checked before training, and writes nothing. `data` has a tensor for
  // each input of the model, and labels if that is a classifier.
  static absl::StatusOr<TrainingRun> Prepare(std::shared_ptr<Runtime> runtime, Graph model,
                                             TrainingData data, TrainingRunOptions options);

  // Locks the checkpoint, if the options name one. It then resumes from that file, or writes the
  // initial state if the file does not exist. It fails as Trainer::Lock, Load and Save do.
  absl::Status OpenCheckpoint();

  // Trains until the last epoch ends or `should_stop` returns true. Both functions are called after
  // each training step. The checkpoint is saved after each epoch, at intervals, and at the end,
  // also after a training step has failed, but never with a weight that is not finite.
  absl::Status Train(absl::FunctionRef<void(const RunProgress&)> on_step,
                     absl::FunctionRef<bool()> should_stop);

  // Does the same, but `take_steps` takes the training steps of trainer(), and calls `go_on` after
  // each until that returns false. It may do so on another thread, which it must then wait for.
  using GoOn = absl::FunctionRef<bool(const StepResult&, const BatchSpan&)>;
  absl::Status TrainBy(absl::FunctionRef<absl::Status(GoOn go_on)> take_steps,
                       absl::FunctionRef<void(const RunProgress&)> on_step);

  // For a run whose work would otherwise be lost: saves to "`file`.safetensors", with a number in
  // the name if that is taken, and with the mode of `file` if that exists. The new file is the
  // run's checkpoint from then on.
  absl::Status SaveBeside(const std::string& file);

  // Returns the share of the test set that a classifier gets right, or any other model's mean loss
  // on it. It returns nothing if there is no test set, or if `should_stop` returns true before a
  // batch.
  absl::StatusOr<std::optional<double>> Evaluate(absl::FunctionRef<bool()> should_stop) const;

  const std::shared_ptr<Trainer>& trainer() const { return trainer_; }
  const ExampleSource& examples() const { return *data_.training.examples; }
  // Returns the run's batches, which are known once the checkpoint is open.
  absl::StatusOr<Batcher> Batches() const {
    return Batcher::FromSource(data_.training.examples, batches_);
  }

  absl::StatusOr<WeightChoice> Choice() const { return trainer_->Choice(); }
  // Returns the model with its trained weights, and with the batch size that it declared.
  absl::StatusOr<Graph> Export() const { return trainer_->Export(model_); }

  // Whether this run has taken training steps, and its loss and weights have stayed finite.
  bool HasWorkWorthSaving() const { return step_ > first_step_ && !has_diverged_; }
  // Whether the run has a checkpoint, and the last save to it has succeeded. It waits for that
  // save.
  bool IsSaved() const { return !checkpoint().empty() && saving_.Wait().ok(); }

  const std::string& checkpoint() const { return options_.checkpoint; }
  // The training steps that the checkpoint had when this run began.
  int64_t first_step() const { return first_step_; }
  // The training steps so far, those of the checkpoint included.
  int64_t step() const { return step_; }
  double epochs_done() const {
    return static_cast<double>(position_) / static_cast<double>(examples_);
  }
  // As of the latest save, or of the start.
  const LossScaling& loss_scaling() const { return loss_scaling_; }
  // The mean loss over the examples of the latest epoch that this run has seen, if it has seen any.
  std::optional<double> loss() const {
    return loss_examples_ == 0 ? std::nullopt
                               : std::optional(loss_sum_ / static_cast<double>(loss_examples_));
  }

 private:
  TrainingRun() = default;

  absl::Status PrepareModels(Graph model);
  void ChooseBatches();
  absl::StatusOr<std::shared_ptr<Session>> CompileForInference() const;
  // Runs a classifier on the first batch, and checks that it has a class for every label.
  absl::Status CheckModelFitsData() const;
  absl::Status CheckStateIsFinite();
  absl::Duration Now() const;
  absl::Status Resume();
  // Waits for the previous save, and starts another if there is a checkpoint.
  absl::Status StartSave();
  // Makes `path` the run's checkpoint, saves to it, and waits.
  absl::Status SaveAs(std::string path);
  absl::StatusOr<RunProgress> RecordStep(const StepResult& result, const BatchSpan& span);

  std::shared_ptr<Runtime> runtime_;
  Graph model_;  // As it is exported.
  // With frozen weights as nodes, an open batch size, and its own loss first.
  Graph trainable_model_;
  int64_t declared_batch_ = -1;  // The model's own batch size, or negative if that is open.
  TrainingData data_;
  TrainingRunOptions options_;
  BatchOptions batches_;
  std::shared_ptr<Trainer> trainer_;
  Completion saving_{absl::OkStatus()};  // The latest save.

  int64_t examples_ = 0;  // In the training set.
  int64_t position_ = 0;  // In the data, as data_queue.h defines it.
  int64_t first_step_ = 0;
  int64_t step_ = 0;
  bool has_diverged_ = false;
  LossScaling loss_scaling_;
  absl::Duration saved_at_;  // On the clock of the thread seam.

  // The epoch over which the loss is summed, the examples seen in it, and the sum of their losses.
  int64_t loss_epoch_ = 0;
  int64_t loss_examples_ = 0;
  double loss_sum_ = 0;
};

}  // namespace temper

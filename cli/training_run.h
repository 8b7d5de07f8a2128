#pragma once

#include "cli/progress.h"
#include "cli/training_data.h"
#include "runtime/session/session.h"
#include "runtime/train/trainer.h"

namespace temper {

struct RunSettings {
  TrainerOptions trainer;
  std::string checkpoint;             // May be empty.
  std::vector<std::string> frozen;    // Beginnings of names.
  std::vector<std::string> unfrozen;  // Likewise, of constants to train.
  std::string start_from;  // A checkpoint whose weights replace the model's. May be empty.
  int64_t epochs = 1;
  int64_t batch = 0;  // 0 means the model's own if that is above 1, or else 64.
  int64_t readers = 1;
};

// One run of `temper train`, from a checkpoint if there is one.
class TrainingRun {
 public:
  // Checks all that can be checked before training, and writes nothing. The model has one input.
  static absl::StatusOr<TrainingRun> Prepare(std::shared_ptr<Runtime> runtime, Graph model,
                                             DataFlags::Sets data, RunSettings settings);

  // Locks the checkpoint, and goes on from it or writes the first one.
  absl::Status OpenCheckpoint();

  // To the last epoch, or until a stop signal comes. It saves after each epoch, and at the end.
  absl::Status Train();

  // Saves to `path`, which is the run's checkpoint from then on.
  absl::Status SaveAs(std::string path);

  // Whether this run has taken steps, and its loss and weights have stayed finite.
  bool HasSoundSteps() const { return step_ > first_step_ && !has_diverged_; }
  // Whether it has a checkpoint, and the last save to it has succeeded.
  bool IsSaved() const { return !checkpoint().empty() && saving_.Wait().ok(); }

  const std::string& checkpoint() const { return settings_.checkpoint; }
  absl::StatusOr<WeightChoice> Choice() const { return trainer_->Choice(); }
  absl::StatusOr<Graph> Export() const { return trainer_->Export(model_); }
  // Nothing without a test set, or once a stop signal has come.
  absl::StatusOr<std::optional<double>> TestAccuracy() const;

  int64_t first_step() const { return first_step_; }
  int64_t step() const { return step_; }
  double epochs_done() const {
    return static_cast<double>(position_) / static_cast<double>(examples_);
  }
  // The mean over the last epoch's examples in this run.
  std::optional<double> loss() const {
    return loss_examples_ == 0 ? std::nullopt
                               : std::optional(loss_sum_ / static_cast<double>(loss_examples_));
  }

 private:
  TrainingRun() = default;

  absl::StatusOr<std::shared_ptr<Session>> Classifier() const;
  absl::Status CheckLabels() const;
  absl::Status CheckFinite();
  absl::Status Resume();
  absl::Status Save();
  absl::Status NoteStep(const StepResult& result, const Batcher::Span& span, Progress& progress);

  std::shared_ptr<Runtime> runtime_;
  Graph model_;       // To export.
  Graph open_model_;  // For any batch size.
  DataFlags::Sets data_;
  RunSettings settings_;
  BatchOptions batches_;
  std::shared_ptr<Trainer> trainer_;
  Completion saving_{absl::OkStatus()};
  int64_t examples_ = 0, position_ = 0, first_step_ = 0, step_ = 0;
  int64_t loss_epoch_ = 0, loss_examples_ = 0;
  double loss_sum_ = 0;
  bool has_diverged_ = false;
};

}  // namespace temper

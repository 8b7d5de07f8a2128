#include "runtime/train/training_run.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <system_error>
#include <utility>

#include "runtime/base/file.h"
#include "runtime/base/file_system.h"
#include "runtime/base/status.h"
#include "runtime/session/shared_environment.h"
#include "runtime/tensor/convert.h"
#include "runtime/train/evaluation.h"
#include "runtime/train/mixed_precision.h"
#include "runtime/train/model_weights.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kDefaultBatchSize = 64;

absl::StatusOr<Graph> WithWeightsOfCheckpoint(Graph model, const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const Checkpoint checkpoint, ReadCheckpoint(*SystemFiles(), path));
  return InContext(WithWeights(std::move(model), checkpoint.Weights()), path);
}

// Makes the output `loss` the model's only one.
absl::Status KeepOnlyLoss(Graph& model, const std::string& loss) {
  const auto found = std::ranges::find(model.outputs, loss, &Port::name);
  if (found == model.outputs.end()) return Invalid("the model has no output '", loss, "'");
  model.outputs = {Port(*found)};
  return absl::OkStatus();
}

// Whether a checkpoint has no training step and only the model's own weights, as after a run that
// failed in its first epoch.
bool HoldsNoWork(const Checkpoint& checkpoint, const Graph& model) {
  const TensorMap initial = InitializersOf(model);
  return checkpoint.progress.step == 0 &&
         std::ranges::all_of(checkpoint.Weights(), [&](const auto& weight) {
           return initial.contains(weight.first) && initial.at(weight.first) == weight.second;
         });
}

// Returns a name for a checkpoint beside `file` that no file or link has.
std::string UnusedCheckpointName(const std::string& file) {
  std::string name = file + ".safetensors";
  std::error_code error;
  for (int number = 2; fs::exists(fs::symlink_status(name, error)); ++number)
    name = absl::StrCat(file, ".", number, ".safetensors");
  return name;
}

}  // namespace

absl::StatusOr<TrainingRun> TrainingRun::Prepare(std::shared_ptr<Runtime> runtime, Graph model,
                                                 TrainingData data, TrainingRunOptions options) {
  TrainingRun run;
  run.runtime_ = std::move(runtime);
  run.data_ = std::move(data);
  run.options_ = std::move(options);
  run.examples_ = run.data_.training.examples->size();
  ABSL_RETURN_IF_ERROR(run.PrepareModels(std::move(model)));
  run.ChooseBatches();
  // The hyperparameters, the batch size and the test set are no part of the origin, since a user
  // may change them on purpose.
  TrainingOrigin& origin = run.options_.trainer.origin = run.data_.training.origin;
  ABSL_ASSIGN_OR_RETURN(origin["initial_weights"], DigestOf(InitializersOf(run.model_)));
  const bool is_classifier = run.options_.loss.empty();
  ABSL_ASSIGN_OR_RETURN(Graph with_loss, is_classifier
                                             ? WithCrossEntropy(run.trainable_model_, kLabelsInput)
                                             : run.trainable_model_);
  ABSL_ASSIGN_OR_RETURN(run.trainer_,
                        Trainer::Create(run.runtime_, std::move(with_loss), run.options_.trainer));
  if (is_classifier) ABSL_RETURN_IF_ERROR(run.CheckModelFitsData());
  if (const auto& test = run.data_.test.examples; !is_classifier && test != nullptr &&
                                                  run.batches_.batch_size == run.declared_batch_ &&
                                                  test->size() < run.declared_batch_)
    return Invalid("the test set has ", test->size(), " examples, fewer than the model's batch of ",
                   run.declared_batch_);
  ABSL_RETURN_IF_ERROR(run.CheckStateIsFinite());
  return run;
}

absl::Status TrainingRun::PrepareModels(Graph model) {
  ABSL_ASSIGN_OR_RETURN(model_, WithOwnWeights(std::move(model)));
  if (!options_.start_from.empty()) {
    ABSL_ASSIGN_OR_RETURN(model_, WithWeightsOfCheckpoint(std::move(model_), options_.start_from));
  }
  trainable_model_ = model_;
  if (!options_.loss.empty()) ABSL_RETURN_IF_ERROR(KeepOnlyLoss(trainable_model_, options_.loss));
  ABSL_ASSIGN_OR_RETURN(
      const std::set<std::string> frozen,
      InContext(NamesWithPrefixes(trainable_model_, options_.frozen_prefixes), "cannot freeze"));
  FreezeWeights(trainable_model_, frozen);
  ABSL_ASSIGN_OR_RETURN(options_.trainer.also_trained,
                        InContext(NamesWithPrefixes(trainable_model_, options_.unfrozen_prefixes),
                                  "cannot unfreeze"));
  for (Port& input : trainable_model_.inputs) {
    if (auto& dims = input.declared->dims; dims && !dims->empty())
      declared_batch_ = std::max(declared_batch_, std::exchange(dims->front(), {}).size);
  }
  return absl::OkStatus();
}

void TrainingRun::ChooseBatches() {
  int64_t size = options_.batch_size;
  if (size == 0) size = declared_batch_ > 1 ? declared_batch_ : kDefaultBatchSize;
  // A last batch of one example would have no variance for BatchNormalization.
  const bool leaves_one = examples_ > size && examples_ % size == 1;
  batches_ = {.batch_size = size,
              .epochs = options_.epochs,
              .shuffle = true,
              .seed = options_.trainer.seed,
              .whole_batches = size == declared_batch_ || leaves_one};
}

absl::Status TrainingRun::OpenCheckpoint() {
  if (options_.checkpoint.empty()) return absl::OkStatus();
  absl::Status locked = trainer_->Lock(options_.checkpoint);
  if (HasReason(locked, reasons::kCheckpointInUse)) return locked;
  // Saving now shows before any training whether the file can be written.
  if (!Exists(options_.checkpoint)) return SaveAs(options_.checkpoint);
  ABSL_RETURN_IF_ERROR(Resume());
  // A finished run saves nothing, so it can be exported from a folder that may only be read.
  ABSL_ASSIGN_OR_RETURN(const Batcher batcher, Batches());
  if (!batcher.From(position_)) return absl::OkStatus();
  return locked.ok() ? CheckReplaceable(*SystemFiles(), options_.checkpoint) : locked;
}

absl::Status TrainingRun::Resume() {
  ABSL_ASSIGN_OR_RETURN(Checkpoint checkpoint, ReadCheckpoint(*SystemFiles(), options_.checkpoint));
  const TrainingProgress progress = checkpoint.progress;
  // Such a checkpoint must not tie the user to the settings with which the earlier run failed.
  if (HoldsNoWork(checkpoint, model_)) {
    ABSL_ASSIGN_OR_RETURN(checkpoint, trainer_->State());
    checkpoint.progress = progress;
  }
  ABSL_RETURN_IF_ERROR(InContext(trainer_->Restore(checkpoint), options_.checkpoint));
  first_step_ = step_ = progress.step;
  position_ = progress.data_position;
  batches_.seed = progress.seed;
  loss_scaling_ = checkpoint.loss_scaling;
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Session>> TrainingRun::CompileForInference() const {
  ABSL_ASSIGN_OR_RETURN(Graph graph, trainer_->Export(trainable_model_));
  return Session::Compile(runtime_, std::move(graph), {.kernels = options_.trainer.kernels});
}

absl::Status TrainingRun::CheckModelFitsData() const {
  ABSL_ASSIGN_OR_RETURN(const Batcher batcher, Batches());
  ABSL_ASSIGN_OR_RETURN(const auto classifier, CompileForInference());
  ABSL_ASSIGN_OR_RETURN(TensorMap batch, batcher.Gather(batcher.From(0).value()));
  const absl::StatusOr<Tensor> scores = ScoresOf(*classifier, std::move(batch));
  if (!scores.ok()) {
    const std::string context = absl::StrCat("with a batch of ", batches_.batch_size);
    if (declared_batch_ <= 0 || declared_batch_ == batches_.batch_size ||
        !absl::IsInvalidArgument(scores.status()))
      return InContext(scores.status(), context);
    return WithReason(
        InContext(scores.status(), absl::StrCat(context, ", not the model's ", declared_batch_)),
        reasons::kFixedBatchSize);
  }
  const int64_t classes = scores->dims()[1];
  const int64_t largest = std::max(data_.training.largest_label, data_.test.largest_label);
  // A class that the data lacks would shift the numbers of the names after it.
  if (const std::vector<std::string>& names = data_.training.class_names;
      !names.empty() && std::ssize(names) != classes) {
    return Invalid("the labels name ", names.size(), " classes, from '", names.front(), "' to '",
                   names.back(), "', but the model has ",
                   std::ssize(names) > classes ? "only " : "", classes,
                   std::ssize(names) > classes ? "" : "; list all their names with --classes");
  }
  if (largest < classes) return absl::OkStatus();
  return Invalid("there is a label ", largest, ", but the model has only ", classes, " classes");
}

// A finite loss does not prove this: a Relu may hide a NaN, and the update comes after the loss.
absl::Status TrainingRun::CheckStateIsFinite() {
  ABSL_ASSIGN_OR_RETURN(const Checkpoint state, trainer_->State());
  loss_scaling_ = state.loss_scaling;
  if (state.loss_scaling.scale == kSmallestLossScale && step_ > first_step_) {
    has_diverged_ = true;
    return WithReason(Invalid("the gradients overflow at every loss scale after step ", step_,
                              ", which was not saved"),
                      reasons::kOverflowed);
  }
  for (const auto& [name, tensor] : state.tensors) {
    if (std::ranges::all_of(ToDoubles(tensor), [](double x) { return std::isfinite(x); })) continue;
    has_diverged_ = true;
    if (step_ == 0)
      return WithReason(Invalid("the weight '", name, "' is not finite"),
                        reasons::kInitialWeightNotFinite);
    return WithReason(
        Invalid("'", name, "' is not finite after step ", step_, ", which was not saved"),
        reasons::kDiverged);
  }
  return absl::OkStatus();
}

absl::Duration TrainingRun::Now() const { return runtime_->shared_environment()->threading->Now(); }

absl::Status TrainingRun::StartSave() {
  saved_at_ = Now();
  ABSL_RETURN_IF_ERROR(saving_.Wait());
  absl::Status finite = step_ > first_step_ ? CheckStateIsFinite() : absl::OkStatus();
  if (!options_.checkpoint.empty())
    saving_ = finite.ok() ? trainer_->Save(options_.checkpoint) : Completion(finite);
  return finite;
}

absl::Status TrainingRun::SaveAs(std::string path) {
  options_.checkpoint = std::move(path);
  saving_ = Completion(absl::OkStatus());
  ABSL_RETURN_IF_ERROR(StartSave());
  return saving_.Wait();
}

absl::Status TrainingRun::SaveBeside(const std::string& file) {
  const std::string path = UnusedCheckpointName(file);
  // A save keeps the mode of this empty file, so the weights are never less private than `file`.
  std::error_code error;
  if (fs::is_regular_file(file, error))
    ABSL_RETURN_IF_ERROR(InContext(SystemFiles()->CreateLike(path, file).status(), path));
  absl::Status saved = SaveAs(path);
  if (!saved.ok() && fs::is_empty(path, error)) SystemFiles()->Remove(path);
  return saved;
}

absl::StatusOr<RunProgress> TrainingRun::RecordStep(const StepResult& result,
                                                    const BatchSpan& span) {
  // In mixed precision such a step has changed no weight, and the next save checks the loss scale.
  const bool is_finite = std::isfinite(result.loss);
  if (!is_finite && options_.trainer.precision == Precision::kFp32) {
    has_diverged_ = true;
    const bool is_first = result.step == 1;
    return WithReason(
        Invalid("the loss is ", result.loss, " in step ", result.step,
                is_first ? ", before any weight has changed" : ", which was not saved"),
        is_first ? reasons::kInitialLossNotFinite : reasons::kDiverged);
  }
  step_ = result.step;
  position_ = span.end;
  const int64_t epoch = span.begin / examples_;
  if (std::exchange(loss_epoch_, epoch) != epoch) {
    loss_sum_ = 0;
    loss_examples_ = 0;
  }
  if (is_finite) {
    loss_sum_ += result.loss * static_cast<double>(span.end - span.begin);
    loss_examples_ += span.end - span.begin;
  }
  const int64_t left_in_epoch = (epoch + 1) * examples_ - span.end;
  const int64_t smallest_batch = batches_.whole_batches ? batches_.batch_size : 1;
  return RunProgress{epoch + 1, step_, loss().value_or(result.loss),
                     left_in_epoch < smallest_batch};
}

absl::Status TrainingRun::Train(absl::FunctionRef<void(const RunProgress&)> on_step,
                                absl::FunctionRef<bool()> should_stop) {
  const auto readers = static_cast<int>(options_.readers);
  ABSL_ASSIGN_OR_RETURN(const auto queue,
                        DataQueue::FromSource(*runtime_, data_.training.examples,
                                              {batches_, readers, 2 * readers, position_}));
  const auto take_steps = [&](GoOn go_on) {
    return trainer_->Train(*queue, [&](const StepResult& result, const Batch& batch) {
      return go_on(result, batch.span().value()) && !should_stop();
    });
  };
  return TrainBy(take_steps, on_step);
}

absl::Status TrainingRun::TrainBy(absl::FunctionRef<absl::Status(GoOn)> take_steps,
                                  absl::FunctionRef<void(const RunProgress&)> on_step) {
  const auto after_step = [&](const StepResult& result, const BatchSpan& span) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const RunProgress taken, RecordStep(result, span));
    on_step(taken);
    return taken.ends_epoch || Now() - saved_at_ >= options_.save_interval ? StartSave()
                                                                           : absl::OkStatus();
  };
  saved_at_ = Now();
  absl::Status status;
  const absl::Status stepped = take_steps([&](const StepResult& result, const BatchSpan& span) {
    status = after_step(result, span);
    return status.ok();
  });
  // A training step that fails changes nothing, so the ones before it are worth saving.
  if (status.ok() && step_ > first_step_) status = StartSave();
  status.Update(saving_.Wait());
  return stepped.ok() ? status : stepped;
}

absl::StatusOr<std::optional<double>> TrainingRun::Evaluate(
    absl::FunctionRef<bool()> should_stop) const {
  if (data_.test.examples == nullptr) return std::nullopt;
  ABSL_ASSIGN_OR_RETURN(const auto model, CompileForInference());
  const int64_t size = batches_.batch_size;
  if (options_.loss.empty()) return AccuracyOn(data_.test.examples, *model, size, should_stop);
  return LossOn(data_.test.examples, *model,
                {.batch_size = size, .epochs = 1, .whole_batches = size == declared_batch_},
                should_stop);
}

}  // namespace temper

#include "runtime/train/classifier_run.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/str_format.h"

#include "runtime/base/file.h"
#include "runtime/base/file_system.h"
#include "runtime/base/status.h"
#include "runtime/tensor/convert.h"
#include "runtime/train/batcher.h"
#include "runtime/train/model_weights.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kDefaultBatchSize = 64;

// Runs the model on a batch, and returns its scores as [examples, classes].
absl::StatusOr<Tensor> ScoresOf(const Session& classifier, TensorMap batch) {
  const int64_t examples = batch.extract(kLabelsInput).mapped().elements();
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, classifier.Run(batch));
  const TensorType& type = outputs[0].type();
  if (type.rank() < 2 || type.dim(0) != examples || type.empty())
    return Invalid("the first output is ", type.ToString(), "; expected scores for each of ",
                   examples, " examples");
  return outputs[0].View({examples, type.elements() / examples});
}

absl::StatusOr<Graph> WithWeightsOfCheckpoint(Graph model, const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const Checkpoint checkpoint, ReadCheckpoint(*SystemFiles(), path));
  return InContext(WithWeights(std::move(model), checkpoint.Weights()), path);
}

// The hyperparameters, the batch size and the test set are left out, since a user may change them
// on purpose. The data count by their contents, so their files may move or be zipped.
TrainingOrigin OriginOf(const Graph& model, const Dataset& data) {
  const Column& examples = data.at(model.inputs[0].name);
  return {{"data", DigestOf(examples.rows)},
          {"labels", DigestOf(data.at(kLabelsInput).rows)},
          {"scale", absl::StrFormat("%.7g", examples.scale)},
          {"initial_weights", DigestOf(InitializersOf(model))}};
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

absl::StatusOr<ClassifierRun> ClassifierRun::Prepare(std::shared_ptr<Runtime> runtime, Graph model,
                                                     ClassifierData data,
                                                     ClassifierOptions options) {
  ClassifierRun run;
  run.runtime_ = std::move(runtime);
  run.data_ = std::move(data);
  run.options_ = std::move(options);
  run.examples_ = run.data_.training.at(kLabelsInput).rows.elements();
  ABSL_RETURN_IF_ERROR(run.PrepareModels(std::move(model)));
  run.ChooseBatches();
  run.options_.trainer.origin = OriginOf(run.model_, run.data_.training);
  ABSL_ASSIGN_OR_RETURN(Graph with_loss, WithCrossEntropy(run.trainable_model_, kLabelsInput));
  ABSL_ASSIGN_OR_RETURN(run.trainer_,
                        Trainer::Create(run.runtime_, std::move(with_loss), run.options_.trainer));
  ABSL_RETURN_IF_ERROR(run.CheckModelFitsData());
  ABSL_RETURN_IF_ERROR(run.CheckStateIsFinite());
  return run;
}

absl::Status ClassifierRun::PrepareModels(Graph model) {
  ABSL_ASSIGN_OR_RETURN(model_, WithOwnWeights(std::move(model)));
  if (!options_.start_from.empty()) {
    ABSL_ASSIGN_OR_RETURN(model_, WithWeightsOfCheckpoint(std::move(model_), options_.start_from));
  }
  trainable_model_ = model_;
  ABSL_ASSIGN_OR_RETURN(
      const std::set<std::string> frozen,
      InContext(NamesWithPrefixes(trainable_model_, options_.frozen_prefixes), "cannot freeze"));
  FreezeWeights(trainable_model_, frozen);
  ABSL_ASSIGN_OR_RETURN(options_.trainer.also_trained,
                        InContext(NamesWithPrefixes(trainable_model_, options_.unfrozen_prefixes),
                                  "cannot unfreeze"));
  if (auto& dims = trainable_model_.inputs[0].declared->dims; dims && !dims->empty())
    declared_batch_ = std::exchange(dims->front(), {}).size;
  return absl::OkStatus();
}

void ClassifierRun::ChooseBatches() {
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

absl::Status ClassifierRun::OpenCheckpoint() {
  if (options_.checkpoint.empty()) return absl::OkStatus();
  absl::Status locked = trainer_->Lock(options_.checkpoint);
  if (HasReason(locked, reasons::kCheckpointInUse)) return locked;
  // Saving now shows before any training whether the file can be written.
  if (!Exists(options_.checkpoint)) return SaveAs(options_.checkpoint);
  ABSL_RETURN_IF_ERROR(Resume());
  // A finished run saves nothing, so it can be exported from a folder that may only be read.
  ABSL_ASSIGN_OR_RETURN(const Batcher batcher, Batcher::Create(data_.training, batches_));
  if (!batcher.From(position_)) return absl::OkStatus();
  return locked.ok() ? CheckReplaceable(*SystemFiles(), options_.checkpoint) : locked;
}

absl::Status ClassifierRun::Resume() {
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
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Session>> ClassifierRun::CompileForInference() const {
  ABSL_ASSIGN_OR_RETURN(Graph graph, trainer_->Export(trainable_model_));
  return Session::Compile(runtime_, std::move(graph), {.kernels = options_.trainer.kernels});
}

absl::Status ClassifierRun::CheckModelFitsData() const {
  ABSL_ASSIGN_OR_RETURN(const Batcher batcher, Batcher::Create(data_.training, batches_));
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
  for (const Dataset* set : {&data_.training, &data_.test}) {
    if (set->empty()) continue;
    const int64_t largest = std::ranges::max(set->at(kLabelsInput).rows.data<int64_t>());
    if (largest >= classes)
      return Invalid("there is a label ", largest, ", but the model has only ", classes,
                     " classes");
  }
  return absl::OkStatus();
}

// A finite loss does not prove this: a Relu may hide a NaN, and the update comes after the loss.
absl::Status ClassifierRun::CheckStateIsFinite() {
  ABSL_ASSIGN_OR_RETURN(const Checkpoint state, trainer_->State());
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

absl::Status ClassifierRun::StartSave() {
  ABSL_RETURN_IF_ERROR(saving_.Wait());
  absl::Status finite = step_ > first_step_ ? CheckStateIsFinite() : absl::OkStatus();
  if (!options_.checkpoint.empty())
    saving_ = finite.ok() ? trainer_->Save(options_.checkpoint) : Completion(finite);
  return finite;
}

absl::Status ClassifierRun::SaveAs(std::string path) {
  options_.checkpoint = std::move(path);
  saving_ = Completion(absl::OkStatus());
  ABSL_RETURN_IF_ERROR(StartSave());
  return saving_.Wait();
}

absl::Status ClassifierRun::SaveBeside(const std::string& file) {
  const std::string path = UnusedCheckpointName(file);
  // A save keeps the mode of this empty file, so the weights are never less private than `file`.
  std::error_code error;
  if (fs::is_regular_file(file, error))
    ABSL_RETURN_IF_ERROR(InContext(SystemFiles()->CreateLike(path, file).status(), path));
  absl::Status saved = SaveAs(path);
  if (!saved.ok() && fs::is_empty(path, error)) SystemFiles()->Remove(path);
  return saved;
}

absl::StatusOr<ClassifierStep> ClassifierRun::RecordStep(const StepResult& result,
                                                         const BatchSpan& span) {
  if (!std::isfinite(result.loss)) {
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
  loss_sum_ += result.loss * static_cast<double>(span.end - span.begin);
  loss_examples_ += span.end - span.begin;
  const int64_t left_in_epoch = (epoch + 1) * examples_ - span.end;
  const int64_t smallest_batch = batches_.whole_batches ? batches_.batch_size : 1;
  return ClassifierStep{epoch + 1, step_, loss().value(), left_in_epoch < smallest_batch};
}

absl::Status ClassifierRun::Train(absl::FunctionRef<void(const ClassifierStep&)> on_step,
                                  absl::FunctionRef<bool()> should_stop) {
  const auto readers = static_cast<int>(options_.readers);
  ABSL_ASSIGN_OR_RETURN(
      const auto queue,
      DataQueue::Create(*runtime_, data_.training, {batches_, readers, 2 * readers, position_}));
  const auto after_step = [&](const StepResult& result, const Batch& batch) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const ClassifierStep taken, RecordStep(result, batch.span().value()));
    on_step(taken);
    return taken.ends_epoch ? StartSave() : absl::OkStatus();
  };
  absl::Status status;
  const absl::Status stepped =
      trainer_->Train(*queue, [&](const StepResult& result, const Batch& batch) {
        status = after_step(result, batch);
        return status.ok() && !should_stop();
      });
  // A training step that fails changes nothing, so the ones before it are worth saving.
  if (status.ok() && step_ > first_step_) status = StartSave();
  status.Update(saving_.Wait());
  return stepped.ok() ? status : stepped;
}

absl::StatusOr<std::optional<double>> ClassifierRun::TestAccuracy(
    absl::FunctionRef<bool()> should_stop) const {
  if (data_.test.empty()) return std::nullopt;
  ABSL_ASSIGN_OR_RETURN(const Batcher batcher, Batcher::Create(data_.test, {}));
  ABSL_ASSIGN_OR_RETURN(const auto classifier, CompileForInference());
  const std::span<const int64_t> labels = data_.test.at(kLabelsInput).rows.data<int64_t>();
  int64_t right = 0;
  // The last batch is filled up with the first examples, so that all batches have one shape.
  for (int64_t first = 0; first < batcher.examples(); first += batches_.batch_size) {
    if (should_stop()) return std::nullopt;
    ABSL_ASSIGN_OR_RETURN(TensorMap batch, batcher.Gather({first, first + batches_.batch_size}));
    ABSL_ASSIGN_OR_RETURN(const Tensor scores, ScoresOf(*classifier, std::move(batch)));
    const std::vector<double> all = ToDoubles(scores);
    for (int64_t i = 0; i < std::min(batches_.batch_size, batcher.examples() - first); ++i) {
      const std::span<const double> row =
          std::span(all).subspan(i * scores.dims()[1], scores.dims()[1]);
      const auto best = std::ranges::max_element(row);
      right += best - row.begin() == labels[first + i] && !std::isnan(*best) ? 1 : 0;
    }
  }
  return static_cast<double>(right) / static_cast<double>(batcher.examples());
}

}  // namespace temper

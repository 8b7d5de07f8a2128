#include "cli/training_run.h"

#include "absl/strings/str_format.h"

#include "cli/stop_signals.h"
#include "cli/training_model.h"
#include "runtime/autodiff/forms.h"
#include "runtime/base/file.h"
#include "runtime/base/status.h"
#include "runtime/tensor/convert.h"
#include "runtime/train/digest.h"

namespace temper {
namespace {

constexpr int64_t kUsualBatch = 64;
constexpr std::string_view kDiverged = ", which was not saved; try a lower --learning-rate";
constexpr std::string_view kWithBatch = "with a batch of ";

absl::StatusOr<Tensor> ScoresOf(const Session& classifier, TensorMap batch) {
  const int64_t examples = batch.extract(kLabels).mapped().elements();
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

// The optimiser's settings, the batch size and the test set are left out, since a run may change
// them on purpose. The data count by their contents, so their files may move or be zipped.
TrainingOrigin OriginOf(const Graph& model, const Dataset& data) {
  const Column& examples = data.at(model.inputs[0].name);
  return {{"data", DigestOf(examples.rows)},
          {"labels", DigestOf(data.at(kLabels).rows)},
          {"scale", absl::StrFormat("%.7g", examples.scale)},
          {"initial_weights", DigestOf(InitializersOf(model))}};
}

// Whether a checkpoint holds nothing but what the model holds too, as after a run that failed in
// its first epoch.
bool HoldsNoWork(const Checkpoint& checkpoint, const Graph& model) {
  const TensorMap initial = InitializersOf(model);
  return checkpoint.progress.step == 0 &&
         std::ranges::all_of(checkpoint.Weights(), [&](const auto& weight) {
           return initial.contains(weight.first) && initial.at(weight.first) == weight.second;
         });
}

}  // namespace

absl::StatusOr<TrainingRun> TrainingRun::Prepare(std::shared_ptr<Runtime> runtime, Graph model,
                                                 DataFlags::Sets data, RunSettings settings) {
  TrainingRun run;
  run.data_ = std::move(data);
  run.examples_ = run.data_.training.at(kLabels).rows.elements();
  run.runtime_ = std::move(runtime);
  run.settings_ = std::move(settings);
  ABSL_ASSIGN_OR_RETURN(run.model_, WithOwnWeights(std::move(model)));
  if (!run.settings_.start_from.empty()) {
    ABSL_ASSIGN_OR_RETURN(run.model_,
                          WithWeightsOfCheckpoint(std::move(run.model_), run.settings_.start_from));
  }
  run.open_model_ = run.model_;
  ABSL_RETURN_IF_ERROR(Freeze(run.open_model_, run.settings_.frozen));
  ABSL_ASSIGN_OR_RETURN(run.settings_.trainer.also_trained,
                        NamesWithPrefixes(run.open_model_, run.settings_.unfrozen, "--unfreeze"));
  run.settings_.trainer.origin = OriginOf(run.model_, run.data_.training);
  int64_t own_batch = -1;
  if (auto& dims = run.open_model_.inputs[0].declared->dims; dims && !dims->empty())
    own_batch = std::exchange(dims->front(), {}).size;
  const int64_t batch = run.settings_.batch != 0 ? run.settings_.batch
                        : own_batch > 1          ? own_batch
                                                 : kUsualBatch;
  // A last batch of one example has no variance.
  const bool leaves_one = run.examples_ > batch && run.examples_ % batch == 1;
  run.batches_ = {.batch_size = batch,
                  .epochs = run.settings_.epochs,
                  .shuffle = true,
                  .whole_batches = batch == own_batch || leaves_one};

  ABSL_ASSIGN_OR_RETURN(Graph with_loss, WithCrossEntropy(run.open_model_, kLabels));
  ABSL_ASSIGN_OR_RETURN(run.trainer_,
                        Trainer::Create(run.runtime_, std::move(with_loss), run.settings_.trainer));
  if (const absl::Status fits = run.CheckLabels(); !fits.ok()) {
    const bool is_batch =
        own_batch > 0 && batch != own_batch && fits.message().starts_with(kWithBatch);
    return is_batch
               ? Invalid(fits.message(),
                         "; export the model with an open batch size, or give --batch ", own_batch)
               : fits;
  }
  ABSL_RETURN_IF_ERROR(run.CheckFinite());
  run.batches_.seed = run.settings_.trainer.seed;
  return run;
}

absl::Status TrainingRun::OpenCheckpoint() {
  if (settings_.checkpoint.empty()) return absl::OkStatus();
  const absl::Status locked = trainer_->Lock(settings_.checkpoint);
  if (absl::IsFailedPrecondition(locked)) return Invalid(locked.message());
  // A first save shows at once whether the last would fail.
  if (!Exists(settings_.checkpoint)) return SaveAs(settings_.checkpoint);
  ABSL_RETURN_IF_ERROR(Resume());
  // A finished run can be exported from a folder that we may only read.
  ABSL_ASSIGN_OR_RETURN(const Batcher batcher, Batcher::Create(data_.training, batches_));
  if (!batcher.From(position_)) return absl::OkStatus();
  return locked.ok() ? CheckReplaceable(*SystemFiles(), settings_.checkpoint) : locked;
}

absl::Status TrainingRun::Resume() {
  const std::string& path = settings_.checkpoint;
  ABSL_ASSIGN_OR_RETURN(Checkpoint checkpoint, ReadCheckpoint(*SystemFiles(), path));
  const TrainingProgress progress = checkpoint.progress;
  if (HoldsNoWork(checkpoint, model_)) {
    ABSL_ASSIGN_OR_RETURN(checkpoint, trainer_->State());
    checkpoint.progress = progress;
  }
  if (const absl::Status restored = trainer_->Restore(checkpoint); !restored.ok()) {
    if (!absl::IsInvalidArgument(restored)) return InContext(restored, path);
    return Invalid(path, ": ", restored.message(),
                   "; go on with what it was made with, or begin a new run from its weights with "
                   "--start-from and another --checkpoint");
  }
  first_step_ = step_ = progress.step;
  position_ = progress.data_position;
  batches_.seed = progress.seed;
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Session>> TrainingRun::Classifier() const {
  ABSL_ASSIGN_OR_RETURN(Graph graph, trainer_->Export(open_model_));
  return Session::Compile(runtime_, std::move(graph), {.kernels = settings_.trainer.kernels});
}

absl::Status TrainingRun::CheckLabels() const {
  ABSL_ASSIGN_OR_RETURN(const Batcher batcher, Batcher::Create(data_.training, batches_));
  ABSL_ASSIGN_OR_RETURN(const auto classifier, Classifier());
  ABSL_ASSIGN_OR_RETURN(TensorMap batch, batcher.Gather(batcher.From(0).value()));
  ABSL_ASSIGN_OR_RETURN(const Tensor scores,
                        InContext(ScoresOf(*classifier, std::move(batch)),
                                  absl::StrCat(kWithBatch, batches_.batch_size)));
  for (const Dataset* set : {&data_.training, &data_.test}) {
    if (const int64_t largest =
            set->empty() ? 0 : std::ranges::max(set->at(kLabels).rows.data<int64_t>());
        largest >= scores.dims()[1])
      return Invalid("there is a label ", largest, ", but the model has only ", scores.dims()[1],
                     " classes");
  }
  return absl::OkStatus();
}

// The loss does not always show it: a Relu may hide NaN, and the last update comes after it.
absl::Status TrainingRun::CheckFinite() {
  ABSL_ASSIGN_OR_RETURN(const Checkpoint state, trainer_->State());
  for (const auto& [name, tensor] : state.tensors) {
    if (std::ranges::all_of(ToDoubles(tensor), [](double x) { return std::isfinite(x); })) continue;
    has_diverged_ = true;
    return step_ == 0 ? Invalid("the weight '", name,
                                "' is not finite; if it is a constant, leave it out with --freeze")
                      : Invalid("'", name, "' is not finite after step ", step_, kDiverged);
  }
  return absl::OkStatus();
}

absl::Status TrainingRun::Save() {
  ABSL_RETURN_IF_ERROR(saving_.Wait());
  absl::Status finite = step_ > first_step_ ? CheckFinite() : absl::OkStatus();
  if (!settings_.checkpoint.empty())
    saving_ = finite.ok() ? trainer_->Save(settings_.checkpoint) : Completion(finite);
  return finite;
}

absl::Status TrainingRun::SaveAs(std::string path) {
  settings_.checkpoint = std::move(path);
  saving_ = Completion(absl::OkStatus());
  ABSL_RETURN_IF_ERROR(Save());
  return saving_.Wait();
}

absl::Status TrainingRun::NoteStep(const StepResult& result, const Batcher::Span& span,
                                   Progress& progress) {
  if (!std::isfinite(result.loss)) {
    has_diverged_ = true;
    return Invalid("the loss is ", result.loss, " in step ", result.step,
                   result.step > 1 ? kDiverged
                                   : ", before any weight has changed; check the model, the labels "
                                     "and --scale");
  }
  step_ = result.step;
  position_ = span.end;
  const int64_t epoch = span.begin / examples_;
  if (std::exchange(loss_epoch_, epoch) != epoch)
    loss_sum_ = static_cast<double>(loss_examples_ = 0);
  loss_sum_ += result.loss * static_cast<double>(span.end - span.begin);
  loss_examples_ += span.end - span.begin;
  const std::string status = absl::StrFormat("epoch %d of %d, step %d, loss %.4f", epoch + 1,
                                             settings_.epochs, step_, loss().value());
  progress.Show(epochs_done() / static_cast<double>(settings_.epochs), status);
  const int64_t left = (epoch + 1) * examples_ - span.end;
  if (left >= (batches_.whole_batches ? batches_.batch_size : 1)) return absl::OkStatus();
  progress.Note(status);
  return Save();
}

absl::Status TrainingRun::Train() {
  const auto readers = static_cast<int>(settings_.readers);
  ABSL_ASSIGN_OR_RETURN(
      const auto queue,
      DataQueue::Create(*runtime_, data_.training, {batches_, readers, 2 * readers, position_}));
  Progress progress;
  absl::Status status;
  const absl::Status stepped =
      trainer_->Train(*queue, [&](const StepResult& result, const Batch& batch) {
        status = NoteStep(result, batch.span().value(), progress);
        return status.ok() && !Interrupted();
      });
  // A step that fails changes nothing, so the steps before it are worth saving.
  if (status.ok() && step_ > first_step_) status = Save();
  status.Update(saving_.Wait());
  return stepped.ok() ? status : stepped;
}

absl::StatusOr<std::optional<double>> TrainingRun::TestAccuracy() const {
  if (data_.test.empty()) return std::nullopt;
  ABSL_ASSIGN_OR_RETURN(const Batcher batcher, Batcher::Create(data_.test, {}));
  ABSL_ASSIGN_OR_RETURN(const auto classifier, Classifier());
  const std::span<const int64_t> labels = data_.test.at(kLabels).rows.data<int64_t>();
  int64_t right = 0;
  // The last batch goes round to the first examples, so that all have one shape.
  for (int64_t first = 0; first < batcher.examples(); first += batches_.batch_size) {
    if (Interrupted()) return std::nullopt;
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

#include "runtime/train/trainer.h"

#include <cmath>
#include <numeric>
#include <optional>
#include <span>
#include <utility>

#include "runtime/autodiff/gradient.h"
#include "runtime/autodiff/training_form.h"
#include "runtime/base/mix.h"
#include "runtime/base/process.h"
#include "runtime/base/threading.h"
#include "runtime/engine/engine.h"
#include "runtime/session/executable.h"
#include "runtime/session/inputs.h"
#include "runtime/session/run.h"
#include "runtime/session/shared_environment.h"
#include "runtime/tensor/convert.h"
#include "runtime/train/checkpoint_locks.h"
#include "runtime/train/checkpoint_mismatch.h"
#include "runtime/train/checkpoint_writer.h"
#include "runtime/train/step_graph.h"
#include "runtime/train/trainer_weights.h"
#include "runtime/train/training_counts.h"
#include "runtime/train/update_rules.h"

namespace temper {
namespace {

absl::Status CheckSpan(const BatchSpan& span) {
  ABSL_RETURN_IF_ERROR(CheckTrainingCount("the end of the batch", span.end));
  if (span.begin >= 0 && span.begin <= span.end) return absl::OkStatus();
  return Invalid("the batch begins at ", span.begin, "; expected 0 to ", span.end);
}

absl::StatusOr<double> SumOf(const Tensor& tensor) {
  ABSL_ASSIGN_OR_RETURN(const Tensor on_host, tensor.ToHost());
  const std::vector<double> elements = ToDoubles(on_host);
  return std::accumulate(elements.begin(), elements.end(), 0.0);
}

}  // namespace

// The trainer's state. Once Initialize has returned, every method that follows Exclusively below
// may be called only from within Exclusively.
class Trainer::Core {
 public:
  Core(std::shared_ptr<Runtime> runtime, Optimizer optimizer, TrainerOptions options)
      : runtime_(std::move(runtime)),
        optimizer_(optimizer),
        options_(std::move(options)),
        writer_(std::make_shared<CheckpointWriter>(runtime_->shared_environment()->threading,
                                                   runtime_->shared_environment()->files)),
        monitor_(runtime_->shared_environment()->threading->NewMonitor()) {}

  absl::Status Initialize(Graph model);

  Runtime& runtime() const { return *runtime_; }

  // Waits until no other call is in progress, and returns what `work` does: a Status or a StatusOr.
  // It holds no lock meanwhile. The work may need an engine's worker whose own task calls the
  // trainer, and that call must be refused instead of blocking the worker.
  template <typename Work>
  auto Exclusively(const Work& work) -> decltype(work()) {
    ABSL_RETURN_IF_ERROR(BeginCall());
    auto result = work();
    EndCall();
    return result;
  }

  absl::StatusOr<StepResult> Step(const Batch& batch);
  absl::StatusOr<Update> Compute(const Batch& batch, int worker) const;
  absl::StatusOr<StepResult> Apply(const Update& update, std::optional<BatchSpan> span);
  TrainingProgress progress() const { return progress_; }
  WeightChoice Choice() const;
  absl::StatusOr<Checkpoint> CopyState() const { return Copy(compiled_.weights.ValuesAndSlots()); }
  absl::StatusOr<Checkpoint> CopyWeights() const { return Copy(compiled_.weights.Values()); }
  absl::Status Restore(const Checkpoint& checkpoint);
  absl::Status Adopt(const Checkpoint& weights);
  absl::StatusOr<CheckpointLocks::LockedFile> Lock(const std::filesystem::path& path) {
    const SharedEnvironment& shared = *runtime_->shared_environment();
    return locks_.Lock(*shared.files, path, shared.tuning.checkpoint_locks);
  }
  // Locks the file, and returns a task that writes a copy of the present state to it.
  absl::StatusOr<Task> PrepareSave(const std::filesystem::path& path);
  absl::Status CopyWeightsInto(Graph& model) const;

 private:
  // All that depends on which weights are trained.
  struct Compiled {
    TrainerWeights weights;
    std::shared_ptr<const Executable> executable;
    std::map<std::string, std::string> fixed;
    std::string model_digest;
    int overflow = StepGraph::kNoOutput;
  };

  absl::Status BeginCall();
  void EndCall();

  absl::StatusOr<Compiled> Compile(Graph model, const std::vector<std::string>& parameters) const;
  // Compiles the model for a run that trains exactly those of `constants_` that `is_trained`
  // accepts. Returns nothing if this trainer trains the same.
  absl::StatusOr<std::optional<Compiled>> CompileForOtherRun(
      absl::FunctionRef<bool(const std::string&)> is_trained) const;

  absl::StatusOr<std::vector<Tensor>> RunStepGraph(const Batch& batch, int worker) const;
  // Returns what the step graph's `outputs` say. Unlike Compute, it leaves the tensors where they
  // lie.
  absl::StatusOr<Update> UpdateIn(std::span<const Tensor> outputs) const;
  // Applies an update that fits the weights, and counts its training step.
  absl::StatusOr<StepResult> EndStep(const Update& update, std::optional<BatchSpan> span);

  // Returns a checkpoint of this run that shares `tensors`, which are some of those of `compiled`.
  Checkpoint View(const Compiled& compiled, TensorMap tensors) const;
  // Does the same for `compiled_`, with copies on the host.
  absl::StatusOr<Checkpoint> Copy(TensorMap tensors) const;
  // Takes the tensors and the progress of `given`, if that matches the view `ours`. `other` is the
  // result of CompileForOtherRun, and replaces `compiled_` if it is present.
  absl::Status ReplaceState(const Checkpoint& ours, const Checkpoint& given,
                            std::optional<Compiled> other);

  const std::shared_ptr<Runtime> runtime_;
  const Optimizer optimizer_;
  const TrainerOptions options_;
  const std::shared_ptr<CheckpointWriter> writer_;

  // These do not change after Initialize.
  std::vector<Port> inputs_;
  // The initializers that were recognized as constants. A checkpoint may train some of them, and
  // Restore then compiles `model_` again. `model_` is empty if there are none.
  std::map<std::string, std::string> constants_;
  Graph model_;
  Gpu* gpu_ = nullptr;  // Null unless the kernels run on a GPU.

  const std::unique_ptr<Monitor> monitor_;
  bool busy_ ABSL_GUARDED_BY(*monitor_) = false;

  // Only the call that has set `busy_` may touch these.
  Compiled compiled_;
  TrainingProgress progress_;
  LossScaling scaling_;
  int64_t saves_begun_ = 0;
  CheckpointLocks locks_;
};

absl::Status Trainer::Core::Initialize(Graph model) {
  inputs_ = model.inputs;
  progress_.seed = options_.seed;
  if (options_.precision != Precision::kFp32) scaling_.scale = options_.initial_loss_scale;
  if (options_.kernels == KernelTier::kTuned) gpu_ = runtime_->gpu();
  ABSL_ASSIGN_OR_RETURN(compiled_, Compile(model, options_.parameters));
  constants_ = compiled_.fixed;
  if (constants_.empty()) return absl::OkStatus();
  // The kept model shares the trainer's weights on the host, so that the initial ones can be freed.
  TensorMap weights = compiled_.weights.Values();
  std::erase_if(weights, [&](const auto& weight) {
    return constants_.contains(weight.first) || weight.second.on_gpu();
  });
  ABSL_ASSIGN_OR_RETURN(model_, WithWeights(std::move(model), std::move(weights)));
  return absl::OkStatus();
}

absl::StatusOr<Trainer::Core::Compiled> Trainer::Core::Compile(
    Graph model, const std::vector<std::string>& parameters) const {
  Compiled compiled;
  ABSL_RETURN_IF_ERROR(runtime_->engine().Run([&](TaskContext&) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(
        StepGraph step,
        BuildStepGraph(std::move(model), parameters, *runtime_->shared_environment()->registry,
                       options_.also_trained, options_.precision));
    compiled.fixed = std::move(step.fixed);
    compiled.model_digest = std::move(step.model_digest);
    compiled.overflow = step.overflow;
    ABSL_ASSIGN_OR_RETURN(compiled.weights,
                          TrainerWeights::Create(std::move(step.weights), optimizer_,
                                                 runtime_->allocator().get(), gpu_));
    ABSL_ASSIGN_OR_RETURN(
        compiled.executable,
        Executable::Compile(
            std::make_shared<Compilation>(runtime_->shared_environment(), options_.kernels,
                                          runtime_->shared_environment()->tuning.trainer_plans),
            std::move(step.graph)));
    return absl::OkStatus();
  }));
  return compiled;
}

absl::StatusOr<std::optional<Trainer::Core::Compiled>> Trainer::Core::CompileForOtherRun(
    absl::FunctionRef<bool(const std::string&)> is_trained) const {
  const std::vector<std::string> trained = compiled_.weights.TrainedNames();
  const std::set<std::string> ours(trained.begin(), trained.end());
  std::set<std::string> theirs = ours;
  for (const auto& [name, what] : constants_) {
    theirs.erase(name);
    if (is_trained(name)) theirs.insert(name);
  }
  if (theirs == ours) return std::nullopt;
  absl::StatusOr<Compiled> other = Compile(model_, std::vector(theirs.begin(), theirs.end()));
  // The model has compiled before, so the other run's choice of weights is at fault.
  if (absl::IsInvalidArgument(other.status()) || absl::IsUnimplemented(other.status()))
    return WithReason(Invalid("it does not fit: ", other.status().message()),
                      reasons::kCheckpointMismatch);
  ABSL_RETURN_IF_ERROR(other.status());
  return std::optional(*std::move(other));
}

absl::Status Trainer::Core::BeginCall() {
  ABSL_RETURN_IF_ERROR(runtime_->engine().fork_status());
  const MonitorLock lock(*monitor_);
  if (busy_ && TaskScope::InAny())
    return WithReason(
        absl::FailedPreconditionError("the trainer is busy, and a task may not wait for it"),
        reasons::kWaitInTask);
  while (busy_) monitor_->Wait();
  busy_ = true;
  return absl::OkStatus();
}

void Trainer::Core::EndCall() {
  const MonitorLock lock(*monitor_);
  busy_ = false;
  monitor_->NotifyAll();
}

absl::StatusOr<std::vector<Tensor>> Trainer::Core::RunStepGraph(const Batch& batch,
                                                                int worker) const {
  ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> inputs, BindInputs(inputs_, batch.tensors()));
  for (size_t i = 0; i < inputs.size() && batch.gpu_ == gpu_; ++i) {
    if (const auto copy = batch.gpu_copies_.find(inputs_[i].name); copy != batch.gpu_copies_.end())
      inputs[i] = copy->second;
  }
  const uint64_t seed = worker == 0 ? progress_.seed : Mix(~progress_.seed, worker);
  const auto dropout_key = static_cast<int64_t>(Mix(seed, progress_.step));
  ABSL_ASSIGN_OR_RETURN(inputs.emplace_back(), Tensor::From<int64_t>({}, {dropout_key}));
  if (options_.precision != Precision::kFp32) {
    ABSL_ASSIGN_OR_RETURN(inputs.emplace_back(),
                          Tensor::From<float>({}, {static_cast<float>(scaling_.scale)}));
  }
  compiled_.weights.AppendValues(inputs);
  const auto outputs = std::make_shared<std::vector<Tensor>>();
  ABSL_RETURN_IF_ERROR(
      runtime_->engine().Run([executable = compiled_.executable, given = std::move(inputs),
                              outputs](TaskContext& context) mutable {
        return RunAsJob(std::move(executable), std::move(given),
                        {.outputs = outputs, .residence = Residence::kWhereComputed}, context);
      }));
  return std::move(*outputs);
}

absl::StatusOr<Update> Trainer::Core::UpdateIn(std::span<const Tensor> outputs) const {
  ABSL_ASSIGN_OR_RETURN(const double loss, SumOf(outputs[0]));
  ABSL_ASSIGN_OR_RETURN(Update update, compiled_.weights.ChangesIn(outputs));
  update.loss = loss;
  if (compiled_.overflow == StepGraph::kNoOutput) return update;
  ABSL_ASSIGN_OR_RETURN(const double total, SumOf(outputs[compiled_.overflow]));
  update.overflowed = !std::isfinite(total);
  return update;
}

absl::StatusOr<StepResult> Trainer::Core::EndStep(const Update& update,
                                                  std::optional<BatchSpan> span) {
  if (!update.overflowed) {
    const int64_t step = progress_.step + 1 - scaling_.skipped_steps;
    ABSL_RETURN_IF_ERROR(compiled_.weights.Apply(update, optimizer_, step, runtime_->engine()));
  }
  ++progress_.step;
  if (options_.precision != Precision::kFp32)
    scaling_ = AfterStep(scaling_, update.overflowed, options_.loss_scale_interval);
  if (span) progress_.data_position = span->end;
  return StepResult{progress_.step, update.loss};
}

absl::StatusOr<StepResult> Trainer::Core::Step(const Batch& batch) {
  ABSL_RETURN_IF_ERROR(compiled_.weights.RequireWhole());
  if (batch.span()) ABSL_RETURN_IF_ERROR(CheckSpan(*batch.span()));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, RunStepGraph(batch, /*worker=*/0));
  ABSL_ASSIGN_OR_RETURN(const Update update, UpdateIn(outputs));
  return EndStep(update, batch.span());
}

absl::StatusOr<Update> Trainer::Core::Compute(const Batch& batch, int worker) const {
  ABSL_RETURN_IF_ERROR(compiled_.weights.RequireWhole());
  ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, RunStepGraph(batch, worker));
  for (Tensor& output : outputs) {
    ABSL_ASSIGN_OR_RETURN(output, output.ToHost(runtime_->allocator().get()));
  }
  return UpdateIn(outputs);
}

absl::StatusOr<StepResult> Trainer::Core::Apply(const Update& update,
                                                std::optional<BatchSpan> span) {
  ABSL_RETURN_IF_ERROR(compiled_.weights.RequireWhole());
  if (span) ABSL_RETURN_IF_ERROR(CheckSpan(*span));
  if (update.overflowed && options_.precision == Precision::kFp32)
    return Invalid("the update has overflowed, which only one in mixed precision can");
  ABSL_RETURN_IF_ERROR(compiled_.weights.CheckFits(update));
  return EndStep(update, span);
}

WeightChoice Trainer::Core::Choice() const {
  WeightChoice choice{.trained = compiled_.weights.TrainedNames(), .fixed = constants_};
  for (const std::string& name : choice.trained) choice.fixed.erase(name);
  return choice;
}

Checkpoint Trainer::Core::View(const Compiled& compiled, TensorMap tensors) const {
  Checkpoint view{.optimizer = std::string(optimizer_.options().name()),
                  .progress = progress_,
                  .tensors = std::move(tensors),
                  .origin = options_.origin,
                  .precision = options_.precision,
                  .loss_scaling = scaling_};
  view.origin["model"] = compiled.model_digest;
  return view;
}

absl::StatusOr<Checkpoint> Trainer::Core::Copy(TensorMap tensors) const {
  ABSL_RETURN_IF_ERROR(compiled_.weights.RequireWhole());
  Checkpoint copy = View(compiled_, std::move(tensors));
  for (auto& [name, tensor] : copy.tensors) {
    ABSL_ASSIGN_OR_RETURN(tensor, tensor.Clone(runtime_->allocator().get()));
  }
  return copy;
}

absl::Status Trainer::Core::ReplaceState(const Checkpoint& ours, const Checkpoint& given,
                                         std::optional<Compiled> other) {
  if (const std::optional<std::string> mismatch = FindCheckpointMismatch(ours, given))
    return WithReason(Invalid(*mismatch), reasons::kCheckpointMismatch);
  ABSL_RETURN_IF_ERROR(CheckCounts(given));
  ABSL_RETURN_IF_ERROR((other ? *other : compiled_).weights.Overwrite(given.tensors));
  if (other) compiled_ = *std::move(other);
  progress_ = given.progress;
  if (options_.precision != Precision::kFp32) scaling_ = given.loss_scaling;
  return absl::OkStatus();
}

absl::Status Trainer::Core::Restore(const Checkpoint& checkpoint) {
  // Only a trained weight has slots.
  const auto has_slots = [&](const std::string& name) {
    return checkpoint.tensors.contains(Checkpoint::SlotName(optimizer_.SlotNames()[0], name));
  };
  ABSL_ASSIGN_OR_RETURN(std::optional<Compiled> other, CompileForOtherRun(has_slots));
  const Compiled& compiled = other ? *other : compiled_;
  const Checkpoint ours = View(compiled, compiled.weights.ValuesAndSlots());
  return ReplaceState(ours, checkpoint, std::move(other));
}

absl::Status Trainer::Core::Adopt(const Checkpoint& weights) {
  // The slots stay, so this call cannot repair an update that has failed in its middle.
  ABSL_RETURN_IF_ERROR(compiled_.weights.RequireWhole());
  // A constant is among a run's weights only if that run trains it.
  const auto is_listed = [&](const std::string& name) { return weights.tensors.contains(name); };
  ABSL_ASSIGN_OR_RETURN(std::optional<Compiled> other, CompileForOtherRun(is_listed));
  const Compiled& compiled = other ? *other : compiled_;
  Checkpoint ours = View(compiled, compiled.weights.Values());
  ours.optimizer = weights.optimizer;  // Any kind will do.
  return ReplaceState(ours, weights, std::move(other));
}

absl::StatusOr<Task> Trainer::Core::PrepareSave(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(CheckpointLocks::LockedFile locked, Lock(path));
  ABSL_ASSIGN_OR_RETURN(Checkpoint copy, InContext(CopyState(), path.string()));
  Task task;
  task.work = [writer = writer_, number = ++saves_begun_, file = std::move(locked),
               state = std::move(copy)](TaskContext&) {
    return writer->Write(number, file.path, state);
  };
  return task;
}

absl::Status Trainer::Core::CopyWeightsInto(Graph& model) const {
  ABSL_RETURN_IF_ERROR(compiled_.weights.RequireWhole());
  const TensorMap trained = compiled_.weights.Values();
  for (Value& value : model.values) {
    const auto weight = trained.find(value.name);
    if (weight == trained.end() || !value.constant.present()) continue;
    if (weight->second.type() != value.constant.type())
      return Invalid("the trained weight '", value.name, "' is ", weight->second.type().ToString(),
                     ", but the model's is ", value.constant.type().ToString());
    ABSL_ASSIGN_OR_RETURN(value.constant, weight->second.Clone());
  }
  return absl::OkStatus();
}

Trainer::Trainer(std::unique_ptr<Core> core) : core_(std::move(core)) {}

Trainer::~Trainer() = default;

absl::StatusOr<std::shared_ptr<Trainer>> Trainer::Create(std::shared_ptr<Runtime> runtime,
                                                         Graph model,
                                                         const TrainerOptions& options) {
  if (runtime == nullptr) return Invalid("a trainer needs a runtime");
  ABSL_ASSIGN_OR_RETURN(const Optimizer optimizer, Optimizer::Create(options.optimizer));
  ABSL_RETURN_IF_ERROR(
      CheckCounts({.precision = options.precision, .loss_scaling = {options.initial_loss_scale}}));
  if (options.loss_scale_interval < 1)
    return Invalid("loss_scale_interval is ", options.loss_scale_interval, "; expected at least 1");
  auto core = std::make_unique<Core>(std::move(runtime), optimizer, options);
  ABSL_RETURN_IF_ERROR(core->Initialize(std::move(model)));
  return std::shared_ptr<Trainer>(new Trainer(std::move(core)));
}

absl::StatusOr<StepResult> Trainer::Step(const Batch& batch) {
  return core_->Exclusively([&] { return core_->Step(batch); });
}

absl::StatusOr<Update> Trainer::Compute(const Batch& batch, int worker) {
  return core_->Exclusively([&] { return core_->Compute(batch, worker); });
}

absl::StatusOr<StepResult> Trainer::Apply(const Update& update, std::optional<BatchSpan> span) {
  return core_->Exclusively([&] { return core_->Apply(update, span); });
}

absl::StatusOr<Checkpoint> Trainer::Weights() {
  return core_->Exclusively([&] { return core_->CopyWeights(); });
}

absl::Status Trainer::Adopt(const Checkpoint& weights) {
  return core_->Exclusively([&] { return core_->Adopt(weights); });
}

absl::Status Trainer::Train(DataQueue& queue,
                            absl::FunctionRef<bool(const StepResult&, const Batch&)> go_on) {
  for (;;) {
    const absl::StatusOr<Batch> batch = queue.Pull();
    if (absl::IsOutOfRange(batch.status())) return absl::OkStatus();
    const absl::StatusOr<StepResult> result = batch.ok() ? Step(*batch) : batch.status();
    if (!result.ok()) {
      queue.Close(result.status());
      return result.status();
    }
    if (!go_on(*result, *batch)) return absl::OkStatus();
  }
}

absl::StatusOr<TrainingProgress> Trainer::Progress() {
  return core_->Exclusively([&] { return absl::StatusOr<TrainingProgress>(core_->progress()); });
}

absl::StatusOr<WeightChoice> Trainer::Choice() {
  return core_->Exclusively([&] { return absl::StatusOr<WeightChoice>(core_->Choice()); });
}

absl::StatusOr<Checkpoint> Trainer::State() {
  return core_->Exclusively([&] { return core_->CopyState(); });
}

absl::Status Trainer::Restore(const Checkpoint& checkpoint) {
  return core_->Exclusively([&] { return core_->Restore(checkpoint); });
}

absl::Status Trainer::Load(const std::filesystem::path& path) {
  ABSL_RETURN_IF_ERROR(core_->runtime().engine().fork_status());
  ABSL_ASSIGN_OR_RETURN(const Checkpoint checkpoint,
                        ReadCheckpoint(*core_->runtime().shared_environment()->files, path));
  return InContext(Restore(checkpoint), path.string());
}

absl::Status Trainer::Lock(const std::filesystem::path& path) {
  return core_->Exclusively([&] { return core_->Lock(path).status(); });
}

Completion Trainer::Save(const std::filesystem::path& path) {
  absl::StatusOr<Task> task = core_->Exclusively([&] { return core_->PrepareSave(path); });
  if (!task.ok()) return Completion(task.status());
  return core_->runtime().engine().Submit(*std::move(task));
}

absl::StatusOr<Graph> Trainer::Export(Graph model) {
  ABSL_RETURN_IF_ERROR(
      PrepareForGradients(model, *core_->runtime().shared_environment()->registry));
  ABSL_RETURN_IF_ERROR(core_->Exclusively([&] { return core_->CopyWeightsInto(model); }));
  return ToInferenceForm(std::move(model));
}

}  // namespace temper

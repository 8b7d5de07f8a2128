#include "runtime/train/trainer.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/strings/str_join.h"

#include "runtime/autodiff/gradient.h"
#include "runtime/autodiff/training_form.h"
#include "runtime/base/enum_names.h"
#include "runtime/base/mix.h"
#include "runtime/base/process.h"
#include "runtime/base/threading.h"
#include "runtime/engine/engine.h"
#include "runtime/gpu/transfers.h"
#include "runtime/session/executable.h"
#include "runtime/session/inputs.h"
#include "runtime/session/run.h"
#include "runtime/session/shared_environment.h"
#include "runtime/tensor/convert.h"
#include "runtime/train/checkpoint_locks.h"
#include "runtime/train/gpu_update.h"
#include "runtime/train/step_graph.h"
#include "runtime/train/step_outputs.h"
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

// Returns why the checkpoint `given` cannot replace the state `ours`, or nothing if it can. An
// origin that only one of the two has is not compared.
std::optional<std::string> FindMismatch(const Checkpoint& ours, const Checkpoint& given) {
  if (given.optimizer != ours.optimizer)
    return absl::StrCat("it is for the optimizer '", given.optimizer, "', not '", ours.optimizer,
                        "'");
  if (given.precision != ours.precision)
    return absl::StrCat("it is for the precision ", EnumName(given.precision), ", not ",
                        EnumName(ours.precision));
  for (const auto& [name, tensor] : ours.tensors) {
    const auto found = given.tensors.find(name);
    if (found == given.tensors.end() || !found->second.present())
      return absl::StrCat("it does not fit: it has no tensor '", name, "'");
    if (found->second.type() != tensor.type())
      return absl::StrCat("it does not fit: '", name, "' is ", found->second.type().ToString(),
                          "; expected ", tensor.type().ToString());
  }
  for (const auto& [name, tensor] : given.tensors) {
    if (!ours.tensors.contains(name))
      return absl::StrCat("it does not fit: there is no use for its tensor '", name, "'");
  }
  std::vector<std::string> differences;
  for (const auto& [name, text] : ours.origin) {
    const auto found = given.origin.find(name);
    if (found != given.origin.end() && found->second != text)
      differences.push_back(absl::StrCat(name, " (", text, ", not ", found->second, ")"));
  }
  if (differences.empty()) return std::nullopt;
  return "it does not fit: this run differs in its " + absl::StrJoin(differences, " and its ");
}

// Writes the checkpoints of one trainer. Jobs run in any order, so it skips a save if a later one
// has reached the same file already. The jobs share it, since they may outlive the trainer.
class CheckpointWriter {
 public:
  explicit CheckpointWriter(const SharedEnvironment& shared_environment)
      : threading_(shared_environment.threading), files_(shared_environment.files) {}

  // `number` rises with each call of Save. `path` is resolved, so that each file has one name.
  absl::Status Write(int64_t number, const std::filesystem::path& path,
                     const Checkpoint& checkpoint) {
    const MonitorLock lock(*monitor_);
    if (written_[path] > number) return absl::OkStatus();
    ABSL_RETURN_IF_ERROR(WriteCheckpoint(*files_, path, checkpoint));
    written_[path] = number;
    return absl::OkStatus();
  }

 private:
  const std::shared_ptr<Threading> threading_;
  const std::shared_ptr<FileSystem> files_;
  const std::unique_ptr<Monitor> monitor_ = threading_->NewMonitor();
  // The number of the save that each file holds.
  std::map<std::filesystem::path, int64_t> written_ ABSL_GUARDED_BY(*monitor_);
};

}  // namespace

// The trainer's state. Once Initialize has returned, every method that follows Exclusively below
// may be called only from within Exclusively.
class Trainer::Core {
 public:
  Core(std::shared_ptr<Runtime> runtime, Optimizer optimizer, TrainerOptions options)
      : runtime_(std::move(runtime)),
        optimizer_(optimizer),
        options_(std::move(options)),
        writer_(std::make_shared<CheckpointWriter>(*runtime_->shared_environment())),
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
  absl::StatusOr<Checkpoint> CopyState(bool with_slots = true) const;
  absl::Status Restore(const Checkpoint& checkpoint, bool with_slots = true);
  absl::StatusOr<CheckpointLocks::LockedFile> Lock(const std::filesystem::path& path) {
    const SharedEnvironment& shared = *runtime_->shared_environment();
    return locks_.Lock(*shared.files, path, shared.tuning.checkpoint_locks);
  }
  // Locks the file, and returns a task that writes a copy of the present state to it.
  absl::StatusOr<Task> PrepareSave(const std::filesystem::path& path);
  absl::Status CopyWeightsInto(Graph& model) const;

 private:
  struct Weight {
    StepGraph::Weight role;
    Parameter parameter;
  };
  // All that depends on which weights are trained.
  struct Compiled {
    std::vector<Weight> weights;
    std::shared_ptr<const Executable> executable;
    std::map<std::string, std::string> fixed;
    std::string model_digest;
    int overflow = StepGraph::kNoOutput;
  };

  absl::Status BeginCall();
  void EndCall();

  absl::StatusOr<Compiled> Compile(Graph model, const std::vector<std::string>& parameters) const;
  absl::StatusOr<std::vector<Tensor>> RunStepGraph(const Batch& batch, int worker) const;
  // Returns an update with only the loss, and whether the gradients have overflowed.
  absl::StatusOr<Update> Summarize(const std::vector<Tensor>& outputs) const;
  // Ends a training step, whose step graph has given `outputs`.
  absl::StatusOr<StepResult> EndStep(const Update& summary, const std::vector<Tensor>& outputs,
                                     std::optional<BatchSpan> span);
  absl::Status UpdateWeights(const std::vector<Tensor>& outputs);
  // Copies each tensor of `given` into that of `state`, which shares the trainer's elements.
  absl::Status Overwrite(const TensorMap& state, const TensorMap& given);
  absl::Status RequireWholeState() const;
  // Returns the weights that the checkpoint's run trains, or nothing if this trainer trains the
  // same.
  std::optional<std::vector<std::string>> OtherWeightsOf(const Checkpoint& checkpoint,
                                                         bool with_slots) const;
  // Returns the state as a checkpoint that shares its elements with `compiled`.
  Checkpoint View(const Compiled& compiled) const;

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
  bool is_half_changed_ = false;  // A GPU has refused a change of the state in its middle.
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
  TensorMap weights;
  for (const auto& [role, parameter] : compiled_.weights) {
    if (!constants_.contains(role.name) && !parameter.value.on_gpu())
      weights[role.name] = parameter.value;
  }
  ABSL_ASSIGN_OR_RETURN(model_, WithWeights(std::move(model), std::move(weights)));
  return absl::OkStatus();
}

absl::StatusOr<Trainer::Core::Compiled> Trainer::Core::Compile(
    Graph model, const std::vector<std::string>& parameters) const {
  Compiled compiled;
  ABSL_RETURN_IF_ERROR(runtime_->engine().Run([&](TaskContext&) -> absl::Status {
    Allocator* const allocator = runtime_->allocator().get();
    ABSL_ASSIGN_OR_RETURN(
        StepGraph step,
        BuildStepGraph(std::move(model), parameters, *runtime_->shared_environment()->registry,
                       options_.also_trained, options_.precision));
    compiled.fixed = std::move(step.fixed);
    compiled.model_digest = std::move(step.model_digest);
    compiled.overflow = step.overflow;
    size_t tensors = 0;
    for (StepGraph::Weight& role : step.weights) {
      const Tensor initial = std::exchange(role.initial, {});
      Parameter& parameter = compiled.weights.emplace_back(role).parameter;
      if (role.gradient == StepGraph::kNoOutput) {
        ABSL_ASSIGN_OR_RETURN(parameter.value, initial.Clone(allocator));
      } else {
        ABSL_ASSIGN_OR_RETURN(parameter, InContext(optimizer_.NewParameter(initial, allocator),
                                                   absl::StrCat("weight '", role.name, "'")));
      }
      if (gpu_ != nullptr) ABSL_RETURN_IF_ERROR(PlaceOnGpu(parameter, *gpu_));
      tensors += 1 + parameter.slots.size();
    }
    if (View(compiled).tensors.size() != tensors)
      return Invalid("two weights have one name, or a weight has the name of an optimizer's slot");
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
  for (const Weight& weight : compiled_.weights) inputs.push_back(weight.parameter.value);
  const auto outputs = std::make_shared<std::vector<Tensor>>();
  ABSL_RETURN_IF_ERROR(
      runtime_->engine().Run([executable = compiled_.executable, given = std::move(inputs),
                              outputs](TaskContext& context) mutable {
        return RunAsJob(std::move(executable), std::move(given),
                        {.outputs = outputs, .residence = Residence::kWhereComputed}, context);
      }));
  return std::move(*outputs);
}

absl::Status Trainer::Core::UpdateWeights(const std::vector<Tensor>& outputs) {
  // Whatever may fail comes before the first change.
  std::vector<Gradient> gradients(compiled_.weights.size());
  std::vector<Tensor> assigned(compiled_.weights.size());
  for (size_t i = 0; i < compiled_.weights.size(); ++i) {
    const auto& [role, parameter] = compiled_.weights[i];
    const TensorType& type = parameter.value.type();
    if (role.assigned != StepGraph::kNoOutput) {
      if (outputs[role.assigned].type() != type)
        return Invalid("weight '", role.name, "' is ", type.ToString(), ", but is assigned ",
                       outputs[role.assigned].type().ToString());
      ABSL_ASSIGN_OR_RETURN(assigned[i], PlacedLike(parameter.value, outputs[role.assigned]));
    }
    if (role.gradient == StepGraph::kNoOutput) continue;
    ABSL_ASSIGN_OR_RETURN(gradients[i], InContext(GradientOf(role, type, outputs),
                                                  absl::StrCat("weight '", role.name, "'")));
    ABSL_RETURN_IF_ERROR(PlaceGradient(parameter, gradients[i]));
  }
  // An update that has begun always ends, so it counts even if its job is cancelled meanwhile. Only
  // a GPU can refuse a part of it.
  bool applied = false;
  const absl::Status status = runtime_->engine().Run([&](TaskContext&) -> absl::Status {
    const int64_t step = progress_.step + 1 - scaling_.skipped_steps;
    is_half_changed_ = true;
    for (size_t i = 0; i < compiled_.weights.size(); ++i) {
      auto& [role, parameter] = compiled_.weights[i];
      if (assigned[i].present()) ABSL_RETURN_IF_ERROR(CopyElements(assigned[i], parameter.value));
      if (role.gradient == StepGraph::kNoOutput) continue;
      if (parameter.value.on_gpu()) {
        ABSL_RETURN_IF_ERROR(UpdateOnGpu(optimizer_.options(), parameter, gradients[i], step));
      } else {
        optimizer_.Update(parameter, gradients[i], step, &runtime_->engine().pool());
      }
    }
    is_half_changed_ = false;
    ++progress_.step;
    applied = true;
    return absl::OkStatus();
  });
  return applied ? absl::OkStatus() : status;
}

absl::StatusOr<StepResult> Trainer::Core::Step(const Batch& batch) {
  ABSL_RETURN_IF_ERROR(RequireWholeState());
  if (batch.span()) ABSL_RETURN_IF_ERROR(CheckSpan(*batch.span()));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, RunStepGraph(batch, /*worker=*/0));
  ABSL_ASSIGN_OR_RETURN(const Update summary, Summarize(outputs));
  return EndStep(summary, outputs, batch.span());
}

absl::StatusOr<Update> Trainer::Core::Summarize(const std::vector<Tensor>& outputs) const {
  ABSL_ASSIGN_OR_RETURN(const double loss, SumOf(outputs[0]));
  if (compiled_.overflow == StepGraph::kNoOutput) return Update{.loss = loss};
  ABSL_ASSIGN_OR_RETURN(const double total, SumOf(outputs[compiled_.overflow]));
  return Update{.loss = loss, .overflowed = !std::isfinite(total)};
}

absl::StatusOr<StepResult> Trainer::Core::EndStep(const Update& summary,
                                                  const std::vector<Tensor>& outputs,
                                                  std::optional<BatchSpan> span) {
  if (summary.overflowed) {
    ++progress_.step;
  } else {
    ABSL_RETURN_IF_ERROR(UpdateWeights(outputs));
  }
  if (options_.precision != Precision::kFp32)
    scaling_ = AfterStep(scaling_, summary.overflowed, options_.loss_scale_interval);
  if (span) progress_.data_position = span->end;
  return StepResult{progress_.step, summary.loss};
}

absl::StatusOr<Update> Trainer::Core::Compute(const Batch& batch, int worker) const {
  ABSL_RETURN_IF_ERROR(RequireWholeState());
  ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, RunStepGraph(batch, worker));
  for (Tensor& output : outputs) {
    ABSL_ASSIGN_OR_RETURN(output, output.ToHost(runtime_->allocator().get()));
  }
  ABSL_ASSIGN_OR_RETURN(Update update, Summarize(outputs));
  for (const auto& [role, parameter] : compiled_.weights) {
    if (role.assigned != StepGraph::kNoOutput) update.assigned[role.name] = outputs[role.assigned];
    if (role.gradient == StepGraph::kNoOutput) continue;
    ABSL_ASSIGN_OR_RETURN(update.gradients[role.name],
                          InContext(GradientOf(role, parameter.value.type(), outputs),
                                    absl::StrCat("weight '", role.name, "'")));
  }
  return update;
}

absl::StatusOr<StepResult> Trainer::Core::Apply(const Update& update,
                                                std::optional<BatchSpan> span) {
  ABSL_RETURN_IF_ERROR(RequireWholeState());
  if (span) ABSL_RETURN_IF_ERROR(CheckSpan(*span));
  if (update.overflowed && options_.precision == Precision::kFp32)
    return Invalid("the update has overflowed, which only one in mixed precision can");
  std::vector<Tensor> outputs;
  size_t used = 0;
  for (const auto& [role, parameter] : compiled_.weights) {
    ABSL_ASSIGN_OR_RETURN(const size_t entries,
                          InContext(PutAmongOutputs(update, role, parameter.value.type(), outputs),
                                    absl::StrCat("weight '", role.name, "'")));
    used += entries;
  }
  if (used != update.gradients.size() + update.assigned.size())
    return Invalid("the update changes a weight that this trainer does not change");
  return EndStep(update, outputs, span);
}

WeightChoice Trainer::Core::Choice() const {
  WeightChoice choice{.fixed = constants_};
  for (const auto& [role, parameter] : compiled_.weights) {
    if (role.gradient == StepGraph::kNoOutput) continue;
    choice.trained.push_back(role.name);
    choice.fixed.erase(role.name);
  }
  return choice;
}

Checkpoint Trainer::Core::View(const Compiled& compiled) const {
  Checkpoint view{std::string(optimizer_.options().name()), progress_, {}, options_.origin};
  view.precision = options_.precision;
  view.loss_scaling = scaling_;
  view.origin["model"] = compiled.model_digest;
  const std::vector<std::string_view> slots = optimizer_.SlotNames();
  for (const auto& [role, parameter] : compiled.weights) {
    view.tensors[role.name] = parameter.value;
    for (size_t i = 0; i < parameter.slots.size(); ++i)
      view.tensors[Checkpoint::SlotName(slots[i], role.name)] = parameter.slots[i];
  }
  return view;
}

absl::StatusOr<Checkpoint> Trainer::Core::CopyState(bool with_slots) const {
  ABSL_RETURN_IF_ERROR(RequireWholeState());
  Checkpoint copy = View(compiled_);
  if (!with_slots) copy.tensors = copy.Weights();
  for (auto& [name, tensor] : copy.tensors) {
    ABSL_ASSIGN_OR_RETURN(tensor, tensor.Clone(runtime_->allocator().get()));
  }
  return copy;
}

std::optional<std::vector<std::string>> Trainer::Core::OtherWeightsOf(const Checkpoint& checkpoint,
                                                                      bool with_slots) const {
  const std::vector<std::string> trained = Choice().trained;
  const std::set<std::string> ours(trained.begin(), trained.end());
  std::set<std::string> theirs = ours;
  for (const auto& [name, what] : constants_) {
    theirs.erase(name);
    // Only a trained weight has slots. Without those, a constant is there only if it is trained.
    if (checkpoint.tensors.contains(
            with_slots ? Checkpoint::SlotName(optimizer_.SlotNames()[0], name) : name))
      theirs.insert(name);
  }
  if (theirs == ours) return std::nullopt;
  return std::vector(theirs.begin(), theirs.end());
}

absl::Status Trainer::Core::Overwrite(const TensorMap& state, const TensorMap& given) {
  size_t gpu_bytes = 0;
  for (const auto& [name, tensor] : state) gpu_bytes += tensor.on_gpu() ? tensor.type().bytes() : 0;
  // A copy between devices may fail, so those come before the first change if the GPU has the room.
  const bool has_room = gpu_bytes == 0 || gpu_bytes <= gpu_->allocator()->limit_bytes() / 4;
  TensorMap placed;
  for (const auto& [name, tensor] : state) {
    ABSL_ASSIGN_OR_RETURN(placed[name], has_room || !tensor.on_gpu()
                                            ? PlacedLike(tensor, given.at(name))
                                            : given.at(name));
  }
  is_half_changed_ = true;
  for (const auto& [name, tensor] : state) ABSL_RETURN_IF_ERROR(CopyElements(placed[name], tensor));
  is_half_changed_ = false;
  return absl::OkStatus();
}

absl::Status Trainer::Core::RequireWholeState() const {
  if (!is_half_changed_) return absl::OkStatus();
  // A GPU that has failed for good gives the better error.
  if (gpu_ != nullptr) ABSL_RETURN_IF_ERROR(gpu_->Synchronize());
  return absl::DataLossError("an update has failed in its middle; restore a checkpoint");
}

absl::Status Trainer::Core::Restore(const Checkpoint& checkpoint, bool with_slots) {
  if (!with_slots) ABSL_RETURN_IF_ERROR(RequireWholeState());
  std::optional<Compiled> other;
  if (const auto parameters = OtherWeightsOf(checkpoint, with_slots)) {
    absl::StatusOr<Compiled> recompiled = Compile(model_, *parameters);
    // The model has compiled before, so the checkpoint's choice of weights is at fault.
    if (absl::IsInvalidArgument(recompiled.status()) || absl::IsUnimplemented(recompiled.status()))
      return WithReason(Invalid("it does not fit: ", recompiled.status().message()),
                        reasons::kCheckpointMismatch);
    ABSL_ASSIGN_OR_RETURN(other, std::move(recompiled));
  }
  Checkpoint ours = View(other ? *other : compiled_);
  if (!with_slots) {
    ours.tensors = ours.Weights();
    ours.optimizer = checkpoint.optimizer;
  }
  if (const std::optional<std::string> mismatch = FindMismatch(ours, checkpoint))
    return WithReason(Invalid(*mismatch), reasons::kCheckpointMismatch);
  ABSL_RETURN_IF_ERROR(CheckCounts(checkpoint));
  ABSL_RETURN_IF_ERROR(Overwrite(ours.tensors, checkpoint.tensors));
  if (other) compiled_ = *std::move(other);
  progress_ = checkpoint.progress;
  if (options_.precision != Precision::kFp32) scaling_ = checkpoint.loss_scaling;
  return absl::OkStatus();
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
  ABSL_RETURN_IF_ERROR(RequireWholeState());
  const TensorMap trained = View(compiled_).tensors;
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
  return core_->Exclusively([&] { return core_->CopyState(/*with_slots=*/false); });
}

absl::Status Trainer::Adopt(const Checkpoint& weights) {
  return core_->Exclusively([&] { return core_->Restore(weights, /*with_slots=*/false); });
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

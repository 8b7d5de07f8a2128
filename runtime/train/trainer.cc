#include "runtime/train/trainer.h"

#include <numeric>

#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"

#include "runtime/autodiff/differentiate.h"
#include "runtime/autodiff/forms.h"
#include "runtime/base/mix.h"
#include "runtime/base/process.h"
#include "runtime/base/status.h"
#include "runtime/session/executable.h"
#include "runtime/session/run.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

constexpr size_t kMaxPlans = 16;

absl::StatusOr<Gradient> GradientOf(const StepGraph::Weight& role, const TensorType& type,
                                    const std::vector<Tensor>& outputs) {
  Gradient gradient{outputs[role.gradient]};
  if (role.rows != StepGraph::kNoOutput) {
    Dims dims = type.dims();
    dims[0] = outputs[role.rows].elements();
    ABSL_ASSIGN_OR_RETURN(gradient.rows, outputs[role.rows].View({dims[0]}));
    ABSL_ASSIGN_OR_RETURN(gradient.values, gradient.values.View(std::move(dims)));
  }
  ABSL_RETURN_IF_ERROR(Optimizer::Check(type, gradient));
  return gradient;
}

// What only one of the two states cannot be compared.
absl::Status CheckOrigin(const TrainingOrigin& ours, const TrainingOrigin& given) {
  std::vector<std::string> differences;
  for (const auto& [name, text] : ours) {
    if (const auto found = given.find(name); found != given.end() && found->second != text)
      differences.push_back(absl::StrCat(name, " (", text, ", not ", found->second, ")"));
  }
  if (differences.empty()) return absl::OkStatus();
  return WithReason(
      Invalid("it does not fit: this run differs in its ", absl::StrJoin(differences, " and its ")),
      reasons::kCheckpointMismatch);
}

absl::Status CheckMatch(const Checkpoint& ours, const Checkpoint& given) {
  if (given.optimizer != ours.optimizer)
    return WithReason(
        Invalid("it is for the optimizer '", given.optimizer, "', not '", ours.optimizer, "'"),
        reasons::kCheckpointMismatch);
  for (const auto& [name, tensor] : ours.tensors) {
    const auto found = given.tensors.find(name);
    if (found == given.tensors.end() || !found->second.present())
      return WithReason(Invalid("it does not fit: it has no tensor '", name, "'"),
                        reasons::kCheckpointMismatch);
    if (found->second.type() != tensor.type())
      return WithReason(
          Invalid("it does not fit: '", name, "' is ", found->second.type().ToString(),
                  "; expected ", tensor.type().ToString()),
          reasons::kCheckpointMismatch);
  }
  for (const auto& [name, tensor] : given.tensors) {
    if (!ours.tensors.contains(name))
      return WithReason(Invalid("it does not fit: there is no use for its tensor '", name, "'"),
                        reasons::kCheckpointMismatch);
  }
  ABSL_RETURN_IF_ERROR(CheckOrigin(ours.origin, given.origin));
  const auto is_count = [](int64_t count) { return count >= 0 && count <= kMaxTrainingCount; };
  return is_count(given.progress.step) && is_count(given.progress.data_position)
             ? absl::OkStatus()
             : Invalid("its step or data position is out of range");
}

}  // namespace

// Jobs run in any order, so an earlier save may come after a later one.
class Trainer::Saves {
 public:
  explicit Saves(const Facilities& facilities)
      : threading_(facilities.threading), files_(facilities.files) {}

  // `path` is resolved, so that each file has one entry.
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
  std::map<std::filesystem::path, int64_t> written_ ABSL_GUARDED_BY(*monitor_);
};

Trainer::Trainer(std::shared_ptr<Runtime> runtime, Optimizer optimizer, TrainerOptions options)
    : runtime_(std::move(runtime)),
      optimizer_(optimizer),
      options_(std::move(options)),
      saves_(std::make_shared<Saves>(*runtime_->facilities())),
      monitor_(runtime_->facilities()->threading->NewMonitor()) {}

Trainer::~Trainer() = default;

absl::StatusOr<std::shared_ptr<Trainer>> Trainer::Create(std::shared_ptr<Runtime> runtime,
                                                         Graph model,
                                                         const TrainerOptions& options) {
  if (runtime == nullptr) return Invalid("a trainer needs a runtime");
  ABSL_ASSIGN_OR_RETURN(const Optimizer optimizer, Optimizer::Create(options.optimizer));
  std::shared_ptr<Trainer> trainer(new Trainer(std::move(runtime), optimizer, options));
  trainer->inputs_ = model.inputs;
  trainer->progress_.seed = options.seed;
  if (options.kernels == KernelTier::kTuned) trainer->gpu_ = trainer->runtime_->gpu();
  ABSL_ASSIGN_OR_RETURN(trainer->compiled_, trainer->Compile(model, options.parameters));
  trainer->constants_ = trainer->compiled_.fixed;
  if (trainer->constants_.empty()) return trainer;
  // The model shares the trainer's weights, so that the initial ones can be freed.
  TensorMap weights;
  for (const auto& [role, parameter] : trainer->compiled_.weights) {
    if (!trainer->constants_.contains(role.name)) weights[role.name] = parameter.value;
  }
  ABSL_ASSIGN_OR_RETURN(trainer->model_, WithWeights(std::move(model), std::move(weights)));
  return trainer;
}

absl::StatusOr<Trainer::Compiled> Trainer::Compile(
    Graph model, const std::vector<std::string>& parameters) const {
  Compiled compiled;
  ABSL_RETURN_IF_ERROR(runtime_->engine().Run([&](TaskContext&) -> absl::Status {
    Allocator* const allocator = runtime_->allocator().get();
    ABSL_ASSIGN_OR_RETURN(StepGraph step,
                          BuildStepGraph(std::move(model), parameters,
                                         *runtime_->facilities()->registry, options_.also_trained));
    compiled.fixed = std::move(step.fixed);
    compiled.model_digest = std::move(step.model_digest);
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
      tensors += 1 + parameter.slots.size();
    }
    if (View(compiled).tensors.size() != tensors)
      return Invalid("a weight has the name of another, or of one's state in a checkpoint");
    ABSL_ASSIGN_OR_RETURN(compiled.executable,
                          Executable::Compile(runtime_->facilities(), std::move(step.graph),
                                              options_.kernels, kMaxPlans));
    return absl::OkStatus();
  }));
  return compiled;
}

// No lock is held meanwhile, since the work may need a worker that wants the turn too.
absl::Status Trainer::InTurn(absl::FunctionRef<absl::Status()> work) {
  ABSL_RETURN_IF_ERROR(runtime_->engine().fork_status());
  {
    const MonitorLock lock(*monitor_);
    if (busy_ && TaskScope::InAny())
      return WithReason(
          absl::FailedPreconditionError("the trainer is busy, and a task may not wait for it"),
          reasons::kWaitInTask);
    while (busy_) monitor_->Wait();
    busy_ = true;
  }
  absl::Status status = work();
  const MonitorLock lock(*monitor_);
  busy_ = false;
  monitor_->NotifyAll();
  return status;
}

absl::StatusOr<std::vector<Tensor>> Trainer::RunStep(const Batch& batch) const {
  ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> inputs, BindInputs(inputs_, batch.tensors()));
  for (size_t i = 0; i < inputs.size() && batch.gpu_ == gpu_; ++i) {
    if (const auto copy = batch.gpu_copies_.find(inputs_[i].name); copy != batch.gpu_copies_.end())
      inputs[i] = copy->second;
  }
  ABSL_ASSIGN_OR_RETURN(
      inputs.emplace_back(),
      Tensor::From<int64_t>({}, {static_cast<int64_t>(Mix(progress_.seed, progress_.step))}));
  for (const Weight& weight : compiled_.weights) inputs.push_back(weight.parameter.value);
  const auto outputs = std::make_shared<std::vector<Tensor>>();
  ABSL_RETURN_IF_ERROR(
      runtime_->engine().Run([executable = compiled_.executable, given = std::move(inputs),
                              outputs](TaskContext& context) mutable {
        return RunAsJob(std::move(executable), std::move(given), outputs, context);
      }));
  return std::move(*outputs);
}

absl::Status Trainer::Apply(const std::vector<Tensor>& outputs) {
  std::vector<Gradient> gradients(compiled_.weights.size());
  for (size_t i = 0; i < compiled_.weights.size(); ++i) {
    const auto& [role, parameter] = compiled_.weights[i];
    const TensorType& type = parameter.value.type();
    if (role.assigned != StepGraph::kNoOutput && outputs[role.assigned].type() != type)
      return Invalid("weight '", role.name, "' is ", type.ToString(), ", but is assigned ",
                     outputs[role.assigned].type().ToString());
    if (role.gradient == StepGraph::kNoOutput) continue;
    ABSL_ASSIGN_OR_RETURN(gradients[i], InContext(GradientOf(role, type, outputs),
                                                  absl::StrCat("weight '", role.name, "'")));
  }
  // Once it has begun it cannot fail, even if its job is cancelled meanwhile.
  bool applied = false;
  const absl::Status status = runtime_->engine().Run([&](TaskContext&) {
    ++progress_.step;
    for (size_t i = 0; i < compiled_.weights.size(); ++i) {
      auto& [role, parameter] = compiled_.weights[i];
      if (role.assigned != StepGraph::kNoOutput)
        std::ranges::copy(outputs[role.assigned].bytes(), parameter.value.mutable_bytes().begin());
      if (role.gradient != StepGraph::kNoOutput)
        optimizer_.Update(parameter, gradients[i], progress_.step, &runtime_->engine().pool());
    }
    applied = true;
    return absl::OkStatus();
  });
  return applied ? absl::OkStatus() : status;
}

absl::StatusOr<StepResult> Trainer::Step(const Batch& batch) {
  StepResult result{};
  ABSL_RETURN_IF_ERROR(InTurn([&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, RunStep(batch));
    const std::vector<double> losses = ToDoubles(outputs[0]);
    ABSL_RETURN_IF_ERROR(Apply(outputs));
    if (batch.span()) progress_.data_position = batch.span()->end;
    result = {progress_.step, std::accumulate(losses.begin(), losses.end(), 0.0)};
    return absl::OkStatus();
  }));
  return result;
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

Checkpoint Trainer::View(const Compiled& compiled) const {
  Checkpoint view{std::string(optimizer_.options().name()), progress_, {}, options_.origin};
  view.origin["model"] = compiled.model_digest;
  const std::vector<std::string_view> slots = optimizer_.SlotNames();
  for (const auto& [role, parameter] : compiled.weights) {
    view.tensors[role.name] = parameter.value;
    for (size_t i = 0; i < parameter.slots.size(); ++i)
      view.tensors[Checkpoint::SlotName(slots[i], role.name)] = parameter.slots[i];
  }
  return view;
}

absl::StatusOr<Checkpoint> Trainer::Copy() const {
  Checkpoint copy = View(compiled_);
  for (auto& [name, tensor] : copy.tensors) {
    ABSL_ASSIGN_OR_RETURN(tensor, tensor.Clone(runtime_->allocator().get()));
  }
  return copy;
}

absl::StatusOr<TrainingProgress> Trainer::Progress() {
  TrainingProgress progress;
  ABSL_RETURN_IF_ERROR(InTurn([&] {
    progress = progress_;
    return absl::OkStatus();
  }));
  return progress;
}

absl::StatusOr<WeightChoice> Trainer::Choice() {
  WeightChoice choice;
  ABSL_RETURN_IF_ERROR(InTurn([&] {
    choice.fixed = constants_;
    for (const auto& [role, parameter] : compiled_.weights) {
      if (role.gradient == StepGraph::kNoOutput) continue;
      choice.trained.push_back(role.name);
      choice.fixed.erase(role.name);
    }
    return absl::OkStatus();
  }));
  return choice;
}

absl::StatusOr<Checkpoint> Trainer::State() {
  absl::StatusOr<Checkpoint> state;
  ABSL_RETURN_IF_ERROR(InTurn([&] { return (state = Copy()).status(); }));
  return state;
}

std::optional<std::vector<std::string>> Trainer::OtherWeightsOf(
    const Checkpoint& checkpoint) const {
  std::set<std::string> ours;
  for (const auto& [role, parameter] : compiled_.weights) {
    if (role.gradient != StepGraph::kNoOutput) ours.insert(role.name);
  }
  std::set<std::string> theirs = ours;
  for (const auto& [name, what] : constants_) {
    theirs.erase(name);
    if (checkpoint.tensors.contains(Checkpoint::SlotName(optimizer_.SlotNames()[0], name)))
      theirs.insert(name);
  }
  if (theirs == ours) return std::nullopt;
  return std::vector(theirs.begin(), theirs.end());
}

absl::Status Trainer::Restore(const Checkpoint& checkpoint) {
  return InTurn([&]() -> absl::Status {
    std::optional<Compiled> other;
    if (const auto parameters = OtherWeightsOf(checkpoint)) {
      ABSL_ASSIGN_OR_RETURN(other, Compile(model_, *parameters));
    }
    Checkpoint ours = View(other ? *other : compiled_);
    ABSL_RETURN_IF_ERROR(CheckMatch(ours, checkpoint));
    if (other) compiled_ = *std::move(other);
    for (auto& [name, tensor] : ours.tensors)
      std::ranges::copy(checkpoint.tensors.at(name).bytes(), tensor.mutable_bytes().begin());
    progress_ = checkpoint.progress;
    return absl::OkStatus();
  });
}

absl::Status Trainer::Lock(const std::filesystem::path& path) {
  return InTurn([&] { return locks_.Lock(*runtime_->facilities()->files, path).status(); });
}

Completion Trainer::Save(const std::filesystem::path& path) {
  Task task;
  const absl::Status copied = InTurn([&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(CheckpointLocks::LockedFile locked,
                          locks_.Lock(*runtime_->facilities()->files, path));
    ABSL_ASSIGN_OR_RETURN(Checkpoint copy, InContext(Copy(), path.string()));
    task.work = [saves = saves_, number = ++saves_begun_, file = std::move(locked),
                 state = std::move(copy)](TaskContext&) {
      return saves->Write(number, file.path, state);
    };
    return absl::OkStatus();
  });
  return copied.ok() ? runtime_->engine().Submit(std::move(task)) : Completion(copied);
}

absl::Status Trainer::Load(const std::filesystem::path& path) {
  ABSL_RETURN_IF_ERROR(runtime_->engine().fork_status());
  ABSL_ASSIGN_OR_RETURN(const Checkpoint checkpoint,
                        ReadCheckpoint(*runtime_->facilities()->files, path));
  return InContext(Restore(checkpoint), path.string());
}

absl::StatusOr<Graph> Trainer::Export(Graph model) {
  ABSL_RETURN_IF_ERROR(PrepareForGradients(model, *runtime_->facilities()->registry));
  ABSL_RETURN_IF_ERROR(InTurn([&]() -> absl::Status {
    const TensorMap trained = View(compiled_).tensors;
    for (Value& value : model.values) {
      const auto weight = trained.find(value.name);
      if (weight == trained.end() || !value.constant.present()) continue;
      ABSL_ASSIGN_OR_RETURN(value.constant, weight->second.Clone());
    }
    return absl::OkStatus();
  }));
  return ToInferenceForm(std::move(model));
}

absl::StatusOr<Graph> WithWeights(Graph model, TensorMap weights) {
  for (Value& value : model.values) {
    const auto weight = weights.find(value.name);
    if (weight == weights.end() || !value.constant.present()) continue;
    if (weight->second.type() != value.constant.type())
      return Invalid("'", value.name, "' is ", weight->second.type().ToString(),
                     ", but the model's is ", value.constant.type().ToString());
    value.constant = std::move(weights.extract(weight).mapped());
  }
  if (!weights.empty()) return Invalid("the model has no weight '", weights.begin()->first, "'");
  return model;
}

}  // namespace temper

// Takes a TrainerScenarioStep. `state_` is what the trainer must hold between any two actions.

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "absl/strings/str_join.h"

#include "kernels/testing/fill.h"
#include "kernels/testing/node_draft.h"
#include "repro/oracles/skips.h"
#include "repro/oracles/training_check.h"
#include "repro/run/scenarios/scenario.h"
#include "repro/run/steps/scenarios.h"
#include "runtime/graph/structure.h"
#include "runtime/session/shared_environment.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

constexpr const char* kScenarioLabels = "labels";

bool IsRefusedModel(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsUnimplemented(status);
}

Checkpoint DeepCopy(Checkpoint state) {
  state.tensors = Snapshot(state.tensors);
  return state;
}

// Changes one operator, attribute or order of operands, also in a subgraph. It passes over the
// first `skipped` places where it could, and returns whether it has made a change.
bool ChangeOneNode(Graph& graph, int& skipped) {
  for (Node& node : graph.nodes) {
    if ((node.op == "Tanh" || node.op == "Relu") && skipped-- == 0) {
      node.op = "Sigmoid";
      return true;
    }
    if ((node.op == "Sub" || node.op == "Div") && skipped-- == 0) {
      std::swap(node.inputs[0], node.inputs[1]);
      return node.inputs[0] != node.inputs[1];
    }
    for (auto& [name, attribute] : node.attributes) {
      if (auto* const number = std::get_if<float>(&attribute); number && skipped-- == 0) {
        *number = *number / 2 + 0.015F;
        return true;
      }
      const auto* const subgraph = std::get_if<Subgraph>(&attribute);
      if (subgraph == nullptr) continue;
      if (Graph inner = **subgraph; ChangeOneNode(inner, skipped)) {
        attribute = std::make_shared<const Graph>(std::move(inner));
        return true;
      }
    }
  }
  return false;
}

class TrainerScenario : Scenario {
 public:
  TrainerScenario(const StepContext& context, const TrainerScenarioStep& step, Graph model)
      : Scenario(context),
        step_(step),
        source_(context.test_case().graphs.at(step.graph)),
        model_(std::move(model)),
        options_{.optimizer = step.optimizer,
                 .parameters = step.parameters,
                 .seed = static_cast<uint64_t>(step.seed),
                 .kernels = context.subject<Handle>().history->settings.kernels,
                 .also_trained = {step.also_trained.begin(), step.also_trained.end()},
                 .origin = {{"data", "these"}, {"scale", "1"}}} {}

  HandleOr Run() {
    using Self = TrainerScenario;
    constexpr std::array kTake = {
        &Self::TakeStep,        &Self::Train,  &Self::BadStep,  &Self::KeepSnapshot,
        &Self::RestoreSnapshot, &Self::Jump,   &Self::Mismatch, &Self::OtherModel,
        &Self::Unfreeze,        &Self::Save,   &Self::Load,     &Self::Resume,
        &Self::Repeat,          &Self::Export, &Self::LockMany, &Self::Race};
    static_assert(kTake.size() == TrainerScenarioStep::kActions.size());
    if (step_.real_files && !Succeeded(UseRealFiles(), "runtime")) return nullptr;
    ABSL_RETURN_IF_ERROR(Begin());
    HandleOr result = Play(step_.actions, TrainerScenarioStep::kActions,
                           [&](size_t action) { (this->*kTake[action])(); });
    End();
    return result;
  }

 private:
  // Something that the trainer has handed out or was given, and a copy from that time.
  struct Kept {
    TensorMap tensors;
    TensorMap copy;
  };
  struct File {
    std::vector<std::pair<Completion, Checkpoint>> saves;  // Those that no one has waited for.
    std::vector<Checkpoint> allowed;                       // What it may hold.
    bool must_exist = false;
  };

  absl::StatusOr<std::shared_ptr<Trainer>> Create(Graph model,
                                                  const TrainerOptions& options) const {
    if (step_.classes > 0) {
      ABSL_ASSIGN_OR_RETURN(model, WithCrossEntropy(std::move(model), kScenarioLabels));
    }
    return Trainer::Create(runtime_, std::move(model), options);
  }

  absl::Status Begin() {
    TensorMap initializers;
    for (const Value& value : model_.values) {
      if (value.constant.present()) initializers[value.name] = value.constant;
    }
    Keep(initializers);
    absl::StatusOr<std::shared_ptr<Trainer>> trainer = Create(model_, options_);
    if (IsRefusedModel(trainer.status()) && step_.trained.empty()) return trainer.status();
    // Like a wrong choice of weights, this refusal contradicts what the case states.
    if (IsRefusedModel(trainer.status()))
      Report(Finding{"unexpected-output", StatusText(trainer.status())});
    if (Succeeded(trainer.status(), "trainer")) trainer_ = *std::move(trainer);
    const std::optional<Checkpoint> state = trainer_ != nullptr ? Observe() : std::nullopt;
    if (!state) {
      Stop();
      return absl::OkStatus();
    }
    context_.Note(StepEvent::kOutputsCompared);
    const std::vector<std::string> trained = TrainedIn(model_, *state);
    Expect(step_.trained.empty() || std::ranges::is_permutation(trained, step_.trained),
           "unexpected-output",
           absl::StrCat("it trains ", absl::StrJoin(trained, ", "), "; expected ",
                        absl::StrJoin(step_.trained, ", ")));
    snapshots_ = {state_ = InitialStateLike(model_, options_, *state)};
    ExpectState("trainer: wrong initial state");
    return absl::OkStatus();
  }

  void End() {
    for (auto& [name, file] : files_) CheckFile(name, file);
    trainer_ = nullptr;
    for (const Kept& kept : kept_)
      Expect(kept.tensors == kept.copy, "trainer: shared tensor",
             "a later call has changed an initializer, a batch, a snapshot or an export");
    if (folder_ && !stopped()) ExpectTidyFolder();
  }

  void Keep(const TensorMap& tensors) { kept_.push_back({tensors, Snapshot(tensors)}); }

  std::optional<Checkpoint> Observe() {
    const absl::StatusOr<Checkpoint> state = trainer_->State();
    return Succeeded(state.status(), "state") ? std::optional(DeepCopy(*state)) : std::nullopt;
  }

  void ExpectState(std::string_view signature) {
    if (const std::optional<Checkpoint> state = Observe())
      ExpectNone(FindStateDifference(state_, *state), signature);
    if (const auto progress = trainer_->Progress(); Succeeded(progress.status(), "progress"))
      Expect(*progress == state_.progress, signature, "Progress differs from the state's");
    const absl::StatusOr<WeightChoice> choice = trainer_->Choice();
    if (!Succeeded(choice.status(), "choice")) return;
    const auto is_fixed = [&](const std::string& name) { return choice->fixed.contains(name); };
    Expect(choice->trained == TrainedIn(model_, state_) &&
               std::ranges::none_of(choice->trained, is_fixed),
           signature, "Choice lists other weights than those that have slots");
  }
  void ExpectUnchanged() { ExpectState("trainer: changed by a failed call"); }

  // For a call that replaces the state. Returns whether it has succeeded.
  bool Restored(const absl::Status& status, Checkpoint state) {
    const bool succeeded = Succeeded(status, "restore");
    if (succeeded) state_ = std::move(state);
    succeeded ? ExpectState("checkpoint: wrong state") : ExpectUnchanged();
    return succeeded;
  }

  bool has_open_batch() const { return !model_.inputs[0].declared->FixedDims(); }
  int64_t DrawBatchSize() {
    return has_open_batch() ? random_.OneOf({1, 2, 3, 3, 4, 5})
                            : model_.inputs[0].declared->dims->front().size;
  }

  TensorMap DrawExamples(int64_t count) {
    TensorMap tensors;
    for (const Port& input : model_.inputs) {
      const CaseTensor& data = source_.data.at(input.name);
      Dims dims = data.type.dims();
      dims[0] = count;
      tensors[input.name] =
          MakeFilled(SmallType(data.type.dtype(), dims), {data.fill.rule, random_.Between(0, 999)})
              .value();
    }
    Dims labels(step_.classes > 0 ? count : 0);
    for (int64_t& label : labels) label = random_.Index(step_.classes);
    if (step_.classes > 0) tensors[kScenarioLabels] = IndexTensor(labels);
    return tensors;
  }

  Batch DrawBatch() {
    const int64_t size = DrawBatchSize(), begin = random_.OneOf<int64_t>({0, 7, int64_t{1} << 40});
    return Batch(DrawExamples(size),
                 random_.OneIn(2) ? std::optional(BatchSpan{begin, begin + size}) : std::nullopt);
  }

  // Returns nothing if no comparison is possible.
  std::optional<PlainOutcome> Interpret(PlainInputs inputs) {
    if (auto labels = inputs.values.extract(kScenarioLabels)) inputs.labels = labels.mapped();
    inputs.values.insert(state_.tensors.begin(), state_.tensors.end());
    inputs.tf32 = context_.subject<Handle>().history->settings.tf32;
    absl::StatusOr<PlainOutcome> plain = RunPlainModel(model_, inputs);
    if (!plain.ok()) Stop(plain.status());
    if (plain.ok() && plain->doubt != nullptr) CountSkip(plain->doubt);
    return plain.ok() && plain->doubt == nullptr ? std::optional(*std::move(plain)) : std::nullopt;
  }

  void CheckStep(const Batch& batch, const StepResult& result) {
    std::optional<Checkpoint> after = Observe();
    if (!after) return Stop();
    Checkpoint expected = {state_.optimizer, state_.progress, state_.tensors, state_.origin};
    ++expected.progress.step;
    if (batch.span()) expected.progress.data_position = batch.span()->end;
    for (auto& [name, tensor] : expected.tensors) {
      const auto found = after->tensors.find(name);
      if (found != after->tensors.end() && found->second.type() == tensor.type())
        tensor = found->second;
    }
    if (!ExpectNone(FindStateDifference(expected, *after), "trainer: wrong progress") ||
        !Expect(result.step == expected.progress.step, "trainer: wrong progress",
                absl::StrCat("the result is that of step ", result.step)))
      return;
    if (const auto plain = Interpret({.values = batch.tensors(), .mask_records = after->tensors})) {
      Report(CheckTrainingStep(model_, options_.optimizer, *plain, state_, *after, result.loss));
      for (const PlainMask& mask : plain->masks) Report(masks_.Add(state_.progress, mask));
    }
    state_ = *std::move(after);
  }

  // Returns the loss, or nothing if the training step has failed.
  std::optional<double> StepOn(const Batch& batch) {
    Keep(batch.tensors());
    const absl::StatusOr<StepResult> result = trainer_->Step(batch);
    Succeeded(result.status(), "train") ? CheckStep(batch, *result) : ExpectUnchanged();
    return result.ok() && !stopped() ? std::optional(result->loss) : std::nullopt;
  }

  void TakeStep() { StepOn(DrawBatch()); }

  void Train() {
    const int64_t size = DrawBatchSize(), examples = size + random_.Between(0, size + 1);
    const int64_t first = state_.progress.data_position;
    Dataset dataset;
    for (const auto& [name, rows] : DrawExamples(examples)) dataset[name].rows = rows;
    const BatchOptions batches = {.batch_size = size,
                                  .epochs = first / examples + random_.Between(1, 2),
                                  .shuffle = random_.OneIn(2),
                                  .whole_batches = !has_open_batch()};
    const auto queue =
        DataQueue::Create(*runtime_, dataset, {.batches = batches, .position = first});
    if (!Succeeded(queue.status(), "queue")) return;
    const int64_t smallest = batches.whole_batches ? size : 1;
    const auto next_begin = [&] {
      const int64_t position = state_.progress.data_position, left = examples - position % examples;
      return left < smallest ? position + left : position;
    };
    int64_t steps_left = random_.Between(1, 4);
    const absl::Status status =
        trainer_->Train(**queue, [&](const StepResult& result, const Batch& batch) {
          Expect(steps_left > 0 && batch.span()->begin == next_begin(), "trainer: wrong batch",
                 "it has left a batch out, or gone on after it was told to stop");
          CheckStep(batch, result);
          return --steps_left > 0 && !stopped();
        });
    if (stopped()) return;
    if (!Succeeded(status, "train")) {
      Expect((*queue)->Pull().status().code() == status.code(), "queue: open after an error",
             "a pull does not give the error that ended training");
      return ExpectUnchanged();
    }
    // A run that was told to stop leaves the next batch in the queue.
    const bool has_ended = next_begin() / examples >= batches.epochs;
    Expect(steps_left == 0 || has_ended, "queue: early end", "training ended before the data did");
    if (const auto next = (*queue)->Pull(); !has_ended && Succeeded(next.status(), "pull"))
      Expect(next->span()->begin == next_begin(), "trainer: wrong batch", "a batch was lost");
  }

  void BadStep() {
    TensorMap tensors = DrawExamples(DrawBatchSize());
    BatchSpan span = {100, 102};
    Tensor& some = std::next(tensors.begin(), random_.Index(tensors.size()))->second;
    const int mistake = random_.Index(5);
    if (mistake == 0) {
      span = random_.OneOf<BatchSpan>({{-1, 2}, {5, 4}, {0, kMaxTrainingCount + 1}});
    } else if (mistake == 1) {
      tensors.erase(tensors.begin());
    } else if (mistake == 2 || IsFloat(some.dtype())) {
      some = DrawTensor(DType::kInt8, some.dims());
    } else {
      // A label or a row that is out of range fails only once the step graph runs.
      std::vector<double> indices = ToDoubles(some);
      indices.back() = 1000;
      some = FromDoubles(some.type(), indices).value();
    }
    ExpectRefusal(trainer_->Step(Batch(std::move(tensors), span)).status(), "a bad batch");
    ExpectUnchanged();
  }

  void KeepSnapshot() {
    snapshots_.push_back(state_);
    const absl::StatusOr<Checkpoint> state = trainer_->State();
    if (!Succeeded(state.status(), "state")) return;
    Keep(state->tensors);
    const absl::StatusOr<Graph> restarted = WithWeights(model_, state->Weights());
    if (Succeeded(restarted.status(), "WithWeights"))
      Expect(HasWeightsOf(*restarted, state_), "trainer: wrong export", "WithWeights left one out");
  }

  bool Restore(const Checkpoint& state) {
    const Checkpoint given = DeepCopy(state);
    Keep(given.tensors);
    return Restored(trainer_->Restore(given), state);
  }

  // An origin that only one side has is not compared, and the trainer keeps its own.
  void RestoreSnapshot() {
    const Checkpoint state = random_.Pick(snapshots_);
    Checkpoint given = DeepCopy(state);
    if (random_.OneIn(3)) given.origin.erase("data");
    if (random_.OneIn(3)) given.origin["author"] = "another";
    Keep(given.tensors);
    Restored(trainer_->Restore(given), state);
  }

  // Goes to counts that no short run reaches.
  void Jump() {
    Checkpoint state = state_;
    const auto count = [&] {
      return (int64_t{1} << random_.OneOf({3, 7, 8, 10, 16, 24, 31, 32, 53, 60})) -
             random_.Between(0, 2);
    };
    if (!random_.OneIn(3)) state.progress.step = count();
    if (random_.OneIn(2)) state.progress.seed ^= uint64_t{1} << random_.OneOf({0, 31, 32, 63});
    if (random_.OneIn(2)) state.progress.data_position = count();
    if (Restore(state)) TakeStep();
  }

  // The checkpoint differs in every element too, so that a partial restore shows.
  void Mismatch() {
    Checkpoint given = random_.Pick(snapshots_);
    for (auto& [name, tensor] : given.tensors) tensor = DrawTensor(tensor.dtype(), tensor.dims());
    given.progress.step += 3;
    const auto some = std::next(given.tensors.begin(), random_.Index(given.tensors.size()));
    Dims dims = some->second.dims();
    std::string_view reason = reasons::kCheckpointMismatch;
    switch (random_.Index(8)) {
      case 0:
        given.optimizer = given.optimizer == "adam" ? "lazy-adam" : "adam";
        break;
      case 1:
        given.tensors.erase(some);
        break;
      case 2:
        given.tensors[random_.OneOf({"a", "zz", "optimizer/velocity/zz"})] = some->second;
        break;
      case 3:
        dims.insert(random_.OneIn(2) ? dims.begin() : dims.end(), 1);
        some->second = some->second.View(dims).value();
        break;
      case 4:
        some->second = DrawTensor(
            SizeOf(some->second.dtype()) == 4 ? DType::kUint32 : DType::kUint64, std::move(dims));
        break;
      case 5:
        (random_.OneIn(2) ? given.progress.step : given.progress.data_position) =
            random_.OneOf<int64_t>({-1, kMaxTrainingCount + 1});
        reason = "";
        break;
      default:
        if (random_.OneIn(3)) given.origin.erase("data");
        std::next(given.origin.begin(), random_.Index(given.origin.size()))->second += "0";
    }
    ExpectRefusal(trainer_->Restore(given), "a checkpoint that does not fit",
                  absl::StatusCode::kInvalidArgument, reason);
    ExpectUnchanged();
  }

  // Halves a scalar that the model reads and that no trainer changes.
  bool ChangeOneScalar(Graph& model) const {
    const Uses uses(model);
    for (ValueId id = 0; id < std::ssize(model.values); ++id) {
      Value& value = model.values[id];
      if (!value.constant.present() || !IsFloat(value.constant.dtype()) || uses.count(id) == 0 ||
          value.constant.type().rank() > 0 || state_.tensors.contains(value.name))
        continue;
      const double changed = ToDoubles(value.constant)[0] / 2 + 0.015;
      value.constant = FromDoubles(value.constant.type(), {&changed, 1}).value();
      return true;
    }
    return false;
  }

  void OtherModel() {
    Graph other = model_;
    int skipped = random_.Index(4), first = 0;
    if (!(random_.OneIn(3) && ChangeOneScalar(other)) && !ChangeOneNode(other, skipped) &&
        !ChangeOneNode(other, first))
      return;
    const auto trainer = Create(std::move(other), options_);
    // The change may have left nothing to train.
    if (IsRefusedModel(trainer.status()) || !Succeeded(trainer.status(), "trainer")) return;
    ExpectRefusal((*trainer)->Restore(state_), "a checkpoint of another model",
                  absl::StatusCode::kInvalidArgument, reasons::kCheckpointMismatch);
  }

  // Goes over to the run of a trainer that also trains a constant.
  void Unfreeze() {
    const absl::StatusOr<WeightChoice> choice = trainer_->Choice();
    if (!Succeeded(choice.status(), "choice") || choice->fixed.empty()) return;
    TrainerOptions options = options_;
    options.also_trained.insert(
        std::next(choice->fixed.begin(), random_.Index(choice->fixed.size()))->first);
    const auto trainer = Create(model_, options);
    if (!Succeeded(trainer.status(), "trainer")) return;
    const absl::StatusOr<Checkpoint> state = (*trainer)->State();
    if (!Succeeded(state.status(), "state")) return;
    snapshots_.push_back(state_);
    if (Restore(snapshots_.emplace_back(DeepCopy(*state)))) TakeStep();
  }

  // Each trainer has files of its own, since a save may hold its lock for a moment after it ends.
  std::string DrawFileName() {
    const std::string name = absl::StrCat("run", generation_, "/", random_.OneOf({"a", "a", "b"}));
    return folder_ ? (folder_->path() / name).string()
                   : absl::StrCat(context_.thread().place(), name);
  }
  std::filesystem::path DrawSpelling(const std::filesystem::path& name) {
    return random_.OneIn(3) ? name.parent_path() / "." / name.filename() : name;
  }

  void StartSave(const std::string& name) {
    files_[name].saves.emplace_back(trainer_->Save(DrawSpelling(name)), state_);
  }
  void Save() { StartSave(DrawFileName()); }

  // A save that fails may have replaced the file or not.
  void AwaitSaves(File& file) {
    for (auto& [completion, state] : std::exchange(file.saves, {})) {
      if (Succeeded(completion.Wait(), "save")) file = {.must_exist = true};
      file.allowed.push_back(std::move(state));
    }
  }

  // Waits for the saves to a file, and returns its contents if it has any.
  std::optional<Checkpoint> CheckFile(const std::string& name, File& file) {
    AwaitSaves(file);
    absl::StatusOr<Checkpoint> read = ReadCheckpoint(*runtime_->shared_environment()->files, name);
    if ((absl::IsNotFound(read.status()) && !file.must_exist) || !Succeeded(read.status(), "load"))
      return std::nullopt;
    if (std::ranges::count(file.allowed, *read) > 0) return *std::move(read);
    Report(Finding{"checkpoint: wrong state",
                   absl::StrCat("the file does not hold the state at its last save: ",
                                FindStateDifference(file.allowed.back(), *read))});
    return std::nullopt;
  }

  void Load() {
    if (files_.empty())
      return ExpectRefusal(trainer_->Load(DrawFileName()), "a missing checkpoint",
                           absl::StatusCode::kNotFound);
    auto& [name, file] = *std::next(files_.begin(), random_.Index(files_.size()));
    if (std::optional<Checkpoint> saved = CheckFile(name, file))
      Restored(trainer_->Load(DrawSpelling(name)), *std::move(saved));
  }

  // Saves, and goes on with a new trainer. That has another seed, which the checkpoint overrides.
  void ResumeWith(TrainerOptions options) {
    const std::string name = DrawFileName();
    StartSave(name);
    options.seed = random_.Bits();
    auto trainer = Create(model_, options);
    if (!Succeeded(trainer.status(), "trainer")) return;
    std::optional<Checkpoint> saved = CheckFile(name, files_[name]);
    if (!saved || !Succeeded((*trainer)->Load(name), "load")) return;
    trainer_ = *std::move(trainer);
    options_ = std::move(options);
    ++generation_;
    Restored(absl::OkStatus(), *std::move(saved));
  }

  void Resume() {
    TrainerOptions options = options_;
    if (random_.OneIn(2)) options.optimizer.learning_rate /= 2;
    ResumeWith(std::move(options));
    if (!stopped()) TakeStep();
  }

  // A training step must give the same bits again, from the same state in this or a new trainer.
  void Repeat() {
    const Batch batch = DrawBatch();
    const Checkpoint before = state_;
    const std::optional<double> loss = StepOn(batch);
    const Checkpoint after = state_;
    if (!loss || !Restore(before)) return;
    if (random_.OneIn(2)) ResumeWith(options_);
    if (stopped() || state_ != before) return;
    const std::optional<double> again = StepOn(batch);
    if (again && ExpectNone(FindStateDifference(after, state_), "differs-from-serial: training"))
      Expect(std::bit_cast<uint64_t>(*loss) == std::bit_cast<uint64_t>(*again),
             "differs-from-serial: training", "the same state and batch gave another loss");
  }

  // Whether each initializer of `graph` is the one in `state`, or else the model's own.
  bool HasWeightsOf(const Graph& graph, const Checkpoint& state) const {
    return std::ranges::all_of(model_.values, [&](const Value& own) {
      const auto value = std::ranges::find(graph.values, own.name, &Value::name);
      const auto held = state.tensors.find(own.name);
      return !own.constant.present() || value == graph.values.end() ||
             value->constant == (held != state.tensors.end() ? held->second : own.constant);
    });
  }

  void Export() {
    const absl::StatusOr<Graph> exported = trainer_->Export(model_);
    if (!Succeeded(exported.status(), "export") ||
        !Expect(HasWeightsOf(*exported, state_), "trainer: wrong export",
                "an initializer is not the trainer's weight"))
      return;
    TensorMap weights;
    for (const Value& value : exported->values) {
      if (value.constant.present()) weights[value.name] = value.constant;
    }
    Keep(weights);
    TensorMap inputs = DrawExamples(DrawBatchSize());
    inputs.erase(kScenarioLabels);
    const auto session = Session::Compile(runtime_, *exported, {.kernels = options_.kernels});
    const auto outputs = session.ok() ? (*session)->Run(inputs) : session.status();
    if (!Succeeded(outputs.status(), "run of an export")) return;
    if (const auto plain = Interpret({.values = std::move(inputs), .training = false}))
      ExpectNone(FindOutlier(plain->output, ToDoubles(outputs->front())), "trainer: wrong export");
  }

  // The first file is used again halfway, so it must be among the locks that the trainer keeps.
  void LockMany() {
    const int64_t kept = runtime_->environment().tuning.checkpoint_locks;
    const std::string stem = DrawFileName();
    const int64_t count = std::max<int64_t>(kept + random_.Between(-1, 3), 1);
    std::vector<std::string> recent;
    for (int64_t index = 0; index <= count; ++index) {
      const int64_t number = index == count / 2 ? 0 : index;
      const std::string name = absl::StrCat(stem, number);
      if (!Succeeded(trainer_->Lock(DrawSpelling(name)), "lock")) return;
      std::erase(recent, name);
      recent.push_back(name);
    }
    // A lock that an unfinished save shares takes the place of a more recent one.
    const int64_t held = std::min(std::ssize(recent), kept - std::ssize(files_));
    FileSystem& files = *runtime_->shared_environment()->files;
    for (const std::string& name : std::span(recent).last(std::max<int64_t>(held, 0))) {
      const auto lock = files.TryLock(files.Resolve(name).value());
      if (Succeeded(lock.status(), "lock"))
        Expect(*lock == nullptr, "checkpoint: two trainers", "a recently used lock was released");
    }
  }

  // Another thread must see the state before a training step or the one after it, never a mixture.
  void Race() {
    const Checkpoint before = state_;
    const int call = random_.Index(3);
    const std::string name = DrawFileName();
    absl::StatusOr<Checkpoint> state;
    absl::StatusOr<Graph> exported;
    std::optional<Completion> saving;
    const int delay = random_.Index(4);
    std::unique_ptr<Thread> thread = Spawn([&] {
      for (int turn = 0; turn < delay; ++turn) trainer_->Progress().IgnoreError();
      if (call == 0) state = trainer_->State();
      if (call == 1) exported = trainer_->Export(model_);
      if (call == 2) saving = trainer_->Save(name);
    });
    TakeStep();
    thread = nullptr;
    if (stopped()) return;
    if (call == 0 && Succeeded(state.status(), "state"))
      Expect(*state == before || *state == state_, "trainer: torn state", "State saw half a step");
    if (call == 1 && Succeeded(exported.status(), "export"))
      Expect(HasWeightsOf(*exported, before) || HasWeightsOf(*exported, state_),
             "trainer: torn state", "Export saw half a step");
    if (call != 2) return;
    File& file = files_[name];
    AwaitSaves(file);
    if (Succeeded(saving->Wait(), "save")) file = {.must_exist = true};
    file.allowed.insert(file.allowed.end(), {before, state_});
  }

  const TrainerScenarioStep& step_;
  const CaseGraph& source_;
  const Graph model_;  // Without the cross-entropy.
  TrainerOptions options_;
  std::shared_ptr<Trainer> trainer_;
  int generation_ = 0;  // Counts the trainers before this one.
  Checkpoint state_;
  std::vector<Checkpoint> snapshots_;
  std::vector<Kept> kept_;
  ByName<File> files_;
  MaskHistory masks_;
};

}  // namespace

HandleOr Take(const StepContext& context, const TrainerScenarioStep& step) {
  const CaseGraph& source = context.test_case().graphs.at(step.graph);
  ABSL_ASSIGN_OR_RETURN(Graph model, CaseData(context.test_case(), {}).WithWeights(source));
  const auto has_examples = [&](const Port& input) {
    const auto data = source.data.find(input.name);
    return data != source.data.end() && data->second.type.rank() > 0 &&
           !data->second.type.empty() && input.declared->dims;
  };
  if (model.inputs.empty() || !std::ranges::all_of(model.inputs, has_examples))
    return Invalid("the graph needs an input, and each input needs data with a first axis");
  return TrainerScenario(context, step, std::move(model)).Run();
}

}  // namespace temper

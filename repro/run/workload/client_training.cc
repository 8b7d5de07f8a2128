// The steps that make, run and save trainers.

#include <numeric>

#include "absl/strings/match.h"

#include "repro/oracles/skips.h"
#include "repro/run/workload/client.h"
#include "repro/run/workload/queue_call.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

std::optional<Finding> CheckStatedLoss(const Step& step, double loss) {
  if (step.expect.empty()) return std::nullopt;
  const std::vector<double> stated = ToDoubles(step.expect.begin()->second.literal);
  const auto scalar = [](double value) {
    return TensorMap{{"loss", Tensor::From<double>({}, {value}).value()}};
  };
  return CheckExpected(scalar(std::accumulate(stated.begin(), stated.end(), 0.0)), scalar(loss));
}

}  // namespace

Client::Defined Client::NewTrainer(const Step& step, const RuntimeHandle& runtime) {
  const CaseRuntime& settings = runtime.history->settings;
  const CaseGraph& source = workload_.test_case().graphs.at(step.graph);
  ABSL_ASSIGN_OR_RETURN(Graph graph, CaseData(workload_.test_case(), {}).WithWeights(source));
  auto trainer =
      Trainer::Create(runtime.runtime, std::move(graph), TrainerOptionsOf(step, settings));
  if (!trainer.ok()) {
    SettleError(step, trainer.status(), *runtime.history, [&](SerialRunner& serial) {
      return serial.NewTrainer(step, source, settings).status();
    });
    return nullptr;
  }
  auto handle = std::make_shared<TrainerHandle>();
  handle->history = std::make_shared<History>(settings, runtime.history);
  handle->trainer = *std::move(trainer);
  absl::StatusOr<std::optional<std::string>> loaded =
      Load(step, *handle->trainer, *handle->history);
  if (!loaded.ok()) return nullptr;
  workload_.journal().UnderLock([&] {
    handle->record =
        &workload_.training().trainers.emplace_back(step, source, settings, *std::move(loaded));
    handle->record->trainer = handle->trainer;
  });
  return handle;
}

absl::StatusOr<std::optional<std::string>> Client::Load(const Step& step, Trainer& trainer,
                                                        History& history) {
  const std::string& file = step.training.file;
  bool must_exist = false;
  workload_.journal().UnderLock(
      [&] { must_exist = workload_.training().saved_files.contains(NormalFileName(file)); });
  const absl::Status status = file.empty() ? absl::OkStatus() : trainer.Load(file);
  CheckStated(step, status, history);
  if (status.ok() && !file.empty()) {
    ABSL_ASSIGN_OR_RETURN(const Checkpoint state, trainer.State());
    return SerializeCheckpoint(state);
  }
  const auto says = [&](std::string_view text) {
    return status.message().starts_with(file) && absl::StrContains(status.message(), text);
  };
  const bool is_refusal =
      says("does not fit") || says("for the optimizer") || (says("No such file") && !must_exist);
  // A torn file is left to the check of all that a file has held.
  if (!status.ok() && !is_refusal && !says("truncated") && !IsExcused(status, history))
    Report(Finding{"unexpected-error: load", status.ToString()});
  return std::nullopt;
}

void Client::Train(const Step& step, const TrainerHandle& trainer) {
  const auto queue = FindAs<QueueHandle>(step.training.from);
  if (queue == nullptr) return;
  Journal& journal = workload_.journal();
  TrainerRecord& record = *trainer.record;
  QueueCall call(*queue, journal);
  int64_t left = step.count;
  journal.UnderLock([&] { ++record.in_training; });
  const absl::Status status =
      trainer.trainer->Train(*queue->queue, [&](const StepResult& result, const Batch& batch) {
        Batch copy(Snapshot(batch.tensors()), batch.span());
        journal.UnderLock([&] { record.taken.push_back({result, std::move(copy)}); });
        Report(call.CheckBatch(batch));
        if (--left == 0) Report(CheckStatedLoss(step, result.loss));
        return left > 0;
      });
  journal.UnderLock([&] { --record.in_training; });
  CheckStated(step, status, *trainer.history);
  if (status.ok()) return Report(left > 0 ? call.CheckEnd() : std::nullopt);
  if (queue->queue->Pull().ok())
    Report(Finding{"queue: open after an error",
                   absl::StrCat("its readers go on after ", status.ToString())});

  // An error that is in order here is so for every other user of the queue.
  const bool is_excused = step.error || IsExcused(status, *trainer.history);
  CheckLater(Journal::kLast - 1,
             [&record, model = queue->model, failure = Failure(status), is_excused,
              valid = workload_.test_case().valid](SerialRunner& serial) -> Verdict {
               if (!is_excused) {
                 if (!IsBadInput(failure.status())) return std::nullopt;
                 ABSL_ASSIGN_OR_RETURN(
                     const auto twin,
                     serial.NewTrainer(record.step, record.source, record.settings));
                 // Only the last batch of an epoch may have another shape.
                 bool fails = false;
                 for (auto span = model->batcher.From(0);
                      !fails && span && span->begin < model->batcher.examples();
                      span = model->batcher.From(span->end))
                   fails = !twin->Step(Batch(model->batcher.Gather(*span).value())).ok();
                 if (!fails) return std::nullopt;
                 if (!valid) return failure.status();
                 CountSkip("result: serial execution refuses the step too");
               }
               model->training_errors.insert(failure.status().ToString());
               return std::nullopt;
             });
  SettleQueueError(step, status, *queue);
}

std::shared_ptr<Handle> Client::Save(const Step& step, const TrainerHandle& trainer) {
  TrainerRecord& record = *trainer.record;
  TrainerRecord::Save save{NormalFileName(step.training.file)};
  std::vector<const TrainerRecord*> holders;
  workload_.journal().UnderLock([&] {
    save.earliest = std::ssize(record.taken);
    record.files_asked.insert(save.file);
    holders = workload_.training().HoldersOf(save.file, record);
  });
  const Completion completion = trainer.trainer->Save(step.training.file);
  const bool is_accepted = completion.sequence() != 0;
  bool is_held = false;
  workload_.journal().UnderLock([&] {
    save.latest = std::ssize(record.taken) + record.in_training;
    if (!is_accepted) return;
    record.saves.push_back(save);
    record.files_locked.insert(save.file);
    is_held = std::ranges::any_of(holders, [](const TrainerRecord* holder) {
      return !holder->trainer.expired() && holder->files_asked.size() <= CheckpointLocks::kMaxLocks;
    });
  });
  if (is_held)
    Report(Finding{"checkpoint: two trainers",
                   absl::StrCat("a save to '", save.file,
                                "' was accepted while another trainer was using that file")});
  auto handle = std::make_shared<FutureHandle>(Future<std::vector<Tensor>>(completion, nullptr));
  handle->history = std::make_shared<History>(record.settings, trainer.history);
  handle->saved_file = save.file;
  return handle;
}

void Client::SettleSave(const FutureHandle& future, const absl::Status& status) {
  if (!status.ok()) {
    bool is_contested = false;
    workload_.journal().UnderLock(
        [&] { is_contested = workload_.training().IsContested(*future.saved_file); });
    const bool is_refusal = is_contested && absl::StrContains(status.message(), "another trainer");
    if (!is_refusal && !IsExcused(status, *future.history))
      Report(Finding{"unexpected-error: save", status.ToString()});
    return;
  }
  if (!workload_.files().IsDurable(*future.saved_file))
    Report(Finding{"checkpoint: not durable",
                   "a save succeeded, but a loss of power could still undo it"});
  workload_.journal().UnderLock(
      [&] { workload_.training().saved_files.insert(*future.saved_file); });
}

}  // namespace temper

#include "repro/run/workload/training_log.h"

#include <algorithm>
#include <bit>
#include <filesystem>

#include "absl/strings/str_format.h"

namespace temper {
namespace {

// How to reach a trainer's state without saving and loading: the trainer of `origin` restores
// `start`, if that is set, and then takes `batches`.
struct Lineage {
  const TrainerRecord* origin;
  std::optional<std::string> start;  // Set if a trainer with other settings wrote the checkpoint.
  std::vector<const Batch*> batches;
};

// What each checkpoint file may hold, by file and serialized state.
using AllowedStates = std::map<std::string, std::map<std::string, Lineage>>;

bool ComputeAlike(const TrainerRecord& a, const TrainerRecord& b) {
  return &a.source == &b.source && a.step.optimizer == b.step.optimizer &&
         SerialRunner::ComputeAlike(a.settings, b.settings);
}

// Repeats the trainer's batches serially, and adds the state at each of its saves to `allowed`.
Verdict CheckTrainer(const TrainerRecord& record, SerialRunner& serial, AllowedStates& allowed) {
  Lineage lineage{&record, record.loaded};
  if (record.loaded) {
    const auto& saved = allowed[NormalFileName(record.step.file)];
    const auto found = saved.find(*record.loaded);
    if (found == saved.end())
      return Finding{"checkpoint: wrong state",
                     "a trainer loaded a state that was never saved there"};
    if (ComputeAlike(record, *found->second.origin)) lineage = found->second;
  }
  ABSL_ASSIGN_OR_RETURN(
      const std::shared_ptr<Trainer> unbroken,
      serial.NewTrainer(lineage.origin->step, lineage.origin->source, record.settings));
  if (lineage.start)
    ABSL_RETURN_IF_ERROR(unbroken->Restore(ParseCheckpoint(*lineage.start).value()));
  for (const Batch* batch : lineage.batches) ABSL_RETURN_IF_ERROR(unbroken->Step(*batch).status());

  std::vector<const TrainerRecord::Taken*> taken;
  taken.reserve(record.taken.size());
  for (const TrainerRecord::Taken& one : record.taken) taken.push_back(&one);
  std::ranges::sort(taken, {}, [](const auto* one) { return one->result.step; });
  for (int64_t done = 0;; ++done) {
    for (const TrainerRecord::Save& save : record.saves) {
      if (save.earliest <= done && done <= save.latest)
        allowed[save.file].emplace(SerializeCheckpoint(unbroken->State().value()).value(), lineage);
    }
    if (done == std::ssize(taken)) return std::nullopt;
    const auto& [seen, batch] = *taken[done];
    const absl::StatusOr<StepResult> expected =
        unbroken->Step(*lineage.batches.emplace_back(&batch));
    if (!expected.ok())
      return Finding{"error-lost",
                     absl::StrCat("a training step succeeded, but serial execution gives ",
                                  StatusText(expected.status()))};
    if (unbroken->Progress().value().data_position != batch.span()->end)
      return Finding{"checkpoint: wrong state",
                     "the data position is not the end of the last batch"};
    if (seen.step != expected->step ||
        std::bit_cast<uint64_t>(seen.loss) != std::bit_cast<uint64_t>(expected->loss))
      return Finding{
          "differs-from-serial: training",
          absl::StrFormat("step %d has the loss %.17g; an unbroken run has %.17g in step %d",
                          seen.step, seen.loss, expected->loss, expected->step)};
  }
}

// A trainer's steps only rise, so a file that it alone writes must never go back to an earlier one.
std::optional<Finding> CheckOrderOfSaves(const std::string& file, const SimFiles& files) {
  int64_t latest = 0;
  for (const std::string& contents : files.Versions(file)) {
    const absl::StatusOr<Checkpoint> checkpoint = ParseCheckpoint(contents);
    if (!checkpoint.ok()) continue;  // The check for torn files reports this.
    if (checkpoint->progress.step < latest)
      return Finding{"checkpoint: earlier save wins",
                     absl::StrCat("'", file, "' held step ", latest, ", and then step ",
                                  checkpoint->progress.step)};
    latest = checkpoint->progress.step;
  }
  return std::nullopt;
}

}  // namespace

std::string NormalFileName(const std::string& file) {
  return std::filesystem::path(file).lexically_normal();
}

std::vector<const TrainerRecord*> TrainingLog::HoldersOf(const std::string& file,
                                                         const TrainerRecord& asking) const {
  std::vector<const TrainerRecord*> holders;
  for (const TrainerRecord& record : trainers) {
    if (&record != &asking && record.files_locked.contains(file)) holders.push_back(&record);
  }
  return holders;
}

bool TrainingLog::IsContested(const std::string& file) const {
  return std::ranges::count_if(trainers, [&](const TrainerRecord& record) {
           return record.files_asked.contains(file);
         }) > 1;
}

Verdict TrainingLog::Check(SerialRunner& serial, const SimFiles& files) const {
  AllowedStates allowed;
  for (const TrainerRecord& record : trainers) {
    if (Verdict verdict = CheckTrainer(record, serial, allowed); !IsClean(verdict)) return verdict;
  }
  for (const auto& [file, states] : allowed) {
    if (std::optional<Finding> finding =
            IsContested(file) ? std::nullopt : CheckOrderOfSaves(file, files))
      return finding;
    for (const std::string& contents : files.PossibleContents(file)) {
      if (states.contains(contents)) continue;
      const absl::Status read = ParseCheckpoint(contents).status();
      if (read.ok())
        return Finding{
            "checkpoint: wrong state",
            absl::StrCat("'", file, "' does not hold the values at any call to save it")};
      return Finding{"checkpoint: torn",
                     absl::StrCat("'", file, "' could be found so, if only after a loss of power: ",
                                  read.message())};
    }
  }
  return std::nullopt;
}

}  // namespace temper

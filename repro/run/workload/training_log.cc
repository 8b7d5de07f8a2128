#include "repro/run/workload/training_log.h"

#include <bit>

#include "repro/oracles/reference_optimizer.h"
#include "repro/oracles/test_data.h"

namespace temper {
namespace {

// How a state came about.
struct Lineage {
  const TrainerRecord* origin;
  std::optional<std::string> start;  // If a checkpoint came from a trainer with other settings.
  std::vector<const Batch*> batches;
};

using Allowed = std::map<std::string, std::map<std::string, Lineage>>;  // By file and contents.

bool ComputeAlike(const TrainerRecord& a, const TrainerRecord& b) {
  return &a.source == &b.source && a.step.training.optimizer == b.step.training.optimizer &&
         SerialRunner::ComputeAlike(a.settings, b.settings);
}

Verdict CheckTrainer(const TrainerRecord& record, SerialRunner& serial, Allowed& allowed) {
  Lineage lineage{&record, record.loaded};
  if (record.loaded) {
    const auto& saved = allowed[NormalFileName(record.step.training.file)];
    const auto found = saved.find(*record.loaded);
    if (found == saved.end())
      return Finding{"checkpoint: wrong state",
                     "a trainer loaded a state that was never saved there"};
    if (ComputeAlike(record, *found->second.origin)) lineage = found->second;
  }
  ABSL_ASSIGN_OR_RETURN(
      const std::shared_ptr<Trainer> twin,
      serial.NewTrainer(lineage.origin->step, lineage.origin->source, record.settings));
  if (lineage.start) ABSL_RETURN_IF_ERROR(twin->Restore(ParseCheckpoint(*lineage.start).value()));
  for (const Batch* batch : lineage.batches) ABSL_RETURN_IF_ERROR(twin->Step(*batch).status());

  std::vector<const TrainerRecord::Taken*> taken;
  taken.reserve(record.taken.size());
  for (const TrainerRecord::Taken& one : record.taken) taken.push_back(&one);
  std::ranges::sort(taken, {}, [](const auto* one) { return one->result.step; });
  for (int64_t done = 0;; ++done) {
    for (const TrainerRecord::Save& save : record.saves) {
      if (save.earliest <= done && done <= save.latest)
        allowed[save.file].emplace(SerializeCheckpoint(twin->State().value()).value(), lineage);
    }
    if (done == std::ssize(taken)) return std::nullopt;
    const auto& [seen, batch] = *taken[done];
    const absl::StatusOr<StepResult> expected = twin->Step(*lineage.batches.emplace_back(&batch));
    if (!expected.ok())
      return Finding{"error-lost", absl::StrCat("a step succeeded, but serial execution gives ",
                                                expected.status().ToString())};
    if (twin->Progress().value().data_position != batch.span()->end)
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

std::optional<Finding> CheckStore(const StoreRecord& record) {
  const StepTraining& settings = record.step.training;
  ByName<ReferenceOptimizer> parameters;
  for (const auto& [name, value] : record.initial)
    parameters.try_emplace(name, settings.optimizer, value);
  for (int64_t ended = 0; const auto& [round, pull] : record.pulls) {
    while (ended < round) {
      const auto pushed = record.pushes.find(++ended);
      if (pushed == record.pushes.end() || std::ssize(pushed->second) != settings.workers)
        return Finding{"store: early round",
                       absl::StrCat("round ", ended, " ended before every worker had pushed")};
      ByName<std::vector<Gradient>> parts;
      for (const auto& [worker, gradients] : pushed->second) {
        for (const auto& [name, gradient] : gradients) parts[name].push_back(gradient);
      }
      for (const auto& [name, list] : parts)
        parameters.at(name).Update(list, settings.workers, ended);
    }
    // A mistake moves a weight by about the rate. Rounding, even where a variance cancels, does far
    // less.
    const Closeness closeness = {
        1e-5, 2e-3 * settings.optimizer.learning_rate * static_cast<double>(round)};
    for (const auto& [name, value] : pull.second) {
      if (const auto difference =
              FindDifference(parameters.at(name).Value(pull.first.training.rows), value, closeness))
        return Finding{absl::StrCat("wrong-update: ", settings.optimizer.name()),
                       absl::StrCat("'", name, "' after round ", round, ": ", *difference)};
    }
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

Verdict TrainingLog::CheckTrainers(SerialRunner& serial, const SimFiles& files) const {
  Allowed allowed;
  for (const TrainerRecord& record : trainers) {
    if (Verdict verdict = CheckTrainer(record, serial, allowed); !IsClean(verdict)) return verdict;
  }
  for (const auto& [file, states] : allowed) {
    for (const std::string& contents : files.EverAt(file)) {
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

std::optional<Finding> TrainingLog::CheckStores() const {
  for (const StoreRecord& record : stores) {
    if (std::optional<Finding> finding = CheckStore(record)) return finding;
  }
  return std::nullopt;
}

}  // namespace temper

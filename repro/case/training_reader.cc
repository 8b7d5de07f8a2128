#include "repro/case/training_reader.h"

namespace temper {
namespace {

constexpr int64_t kMaxTrainingSteps = 10'000;

// The runtime judges the values, so that a case can test its refusals.
absl::Status ReadOptimizer(const TomlValue& table, OptimizerOptions& options) {
  ABSL_RETURN_IF_ERROR(table.RequireTable({"kind", "nesterov", "centered", "learning_rate",
                                           "momentum", "decay", "beta1", "beta2", "epsilon", "l1",
                                           "l2", "power", "initial_accumulator"}));
  ABSL_RETURN_IF_ERROR(table.ReadChoice("kind", OptimizerOptions::kKindNames, options.kind));
  ABSL_RETURN_IF_ERROR(table.Read("nesterov", options.nesterov));
  ABSL_RETURN_IF_ERROR(table.Read("centered", options.centered));
  for (const auto& [key, member] : kOptimizerNumbers) {
    const TomlValue* const entry = table.Find(key);
    if (entry == nullptr) continue;
    const int64_t* const whole = entry->If<int64_t>();
    ABSL_ASSIGN_OR_RETURN(options.*member,
                          whole != nullptr ? static_cast<double>(*whole) : entry->As<double>());
    if (!std::isnormal(options.*member) && options.*member != 0)
      return entry->Error("expected 0 or a normal number");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadTraining(const TomlValue& table, Step& step) {
  StepTraining& training = step.training;
  if (const TomlValue* optimizer = table.Find("optimizer"))
    ABSL_RETURN_IF_ERROR(ReadOptimizer(*optimizer, training.optimizer));
  ABSL_RETURN_IF_ERROR(table.Read("from", training.from));
  ABSL_RETURN_IF_ERROR(table.Read("file", training.file));
  ABSL_RETURN_IF_ERROR(table.Read("shuffle", training.shuffle));
  ABSL_RETURN_IF_ERROR(table.ReadWithin("count", 1, kMaxTrainingSteps, step.count));
  for (const TrainingCount& count : kTrainingCounts)
    ABSL_RETURN_IF_ERROR(table.ReadWithin(count.key, 0, count.max, training.*count.member));
  if (table.Find("rows") != nullptr)
    ABSL_RETURN_IF_ERROR(table.ReadList("rows", training.rows.emplace()));
  if (step.action == Step::Action::kTrain && training.from.empty())
    return table.Error("'from' is missing");
  if (step.action == Step::Action::kSave && training.file.empty())
    return table.Error("'file' is missing");
  return absl::OkStatus();
}

}  // namespace temper

// Raw tasks on the engine. Each mixes the variables that it sees into those that it writes, so any
// two that run in the wrong order, or at once, show in the journal.
#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"

#include "kernels/testing/random.h"
#include "repro/run/workload/client.h"

namespace temper {
namespace {

// A task's variables: first those that it reads, then those that it writes.
struct Operands {
  std::vector<uint64_t> Load(uint64_t Variable::* member) const {
    std::vector<uint64_t> values;
    values.reserve(variables.size());
    for (const auto& variable : variables) values.push_back((*variable).*member);
    return values;
  }
  void Store(uint64_t Variable::* member, const std::vector<uint64_t>& seen) const {
    uint64_t mixed = identity;
    for (const uint64_t value : seen) mixed = Random(mixed ^ value).Bits();
    for (const auto& variable : written()) (*variable).*member = mixed;
  }
  std::span<const std::shared_ptr<Variable>> written() const {
    return std::span(variables).subspan(reads);
  }

  uint64_t identity;
  size_t reads;
  std::vector<std::shared_ptr<Variable>> variables;
};

Verdict RunTaskSerially(const Operands& operands, bool fails, TaskRecord& record) {
  const bool inherits = std::ranges::any_of(operands.variables, &Variable::serial_failed);
  const std::vector<uint64_t> expected = operands.Load(&Variable::serial_value);
  if (record.executions > 1) return Finding{"task-ran-twice", "it must run at most once"};
  if (record.executions == 1 && inherits)
    return Finding{"error-lost", "a task ran although one that it depends on failed"};
  if (record.executions == 1 && record.seen != expected) {
    return Finding{"differs-from-serial: task",
                   absl::StrCat("it saw ", absl::StrJoin(record.seen, ", "), "; expected ",
                                absl::StrJoin(expected, ", "))};
  }
  record.fails_serially = fails || inherits;
  operands.Store(&Variable::serial_value, expected);
  for (const auto& variable : operands.written())
    variable->serial_failed = record.fails_serially || record.executions == 0;
  return std::nullopt;
}

}  // namespace

Client::Defined Client::SubmitTask(const Step& step, const RuntimeHandle& runtime) {
  Task task{.stream = static_cast<uint32_t>(step.stream)};
  Operands operands{std::hash<std::string>()(place_), step.reads.size()};
  for (const std::string& name : step.reads)
    task.reads.push_back(operands.variables.emplace_back(runtime.variables.at(name))->resource);
  for (const std::string& name : step.writes)
    task.writes.push_back(operands.variables.emplace_back(runtime.variables.at(name))->resource);
  // The task owns the handles that its steps use, and so may be the last to drop one.
  Handles captured;
  for (const std::string& name : NamesUsed({.action = Step::Action::kThread, .steps = step.steps}))
    captured[name] = Find(name);

  const auto record = std::make_shared<TaskRecord>();
  task.work = [&step, &workload = workload_, operands, record,
               client = Client(workload_, place_, std::move(captured),
                               step.steps.empty() ? nullptr : workload_.HoldOpen())](
                  TaskContext&) mutable {
    ++record->executions;
    record->seen = operands.Load(&Variable::value);
    AtomicCounter(workload.threading()).Load();  // A scheduling point in the middle of the work.
    client.Run(step.steps);
    operands.Store(&Variable::value, record->seen);
    return step.fail ? absl::AbortedError("the task failed, as its step says") : absl::OkStatus();
  };
  const bool must_be_refused = runtime.history->IsEnded();
  const Completion completion = runtime.runtime->engine().Submit(std::move(task));
  if (const int64_t sequence = completion.sequence(); sequence > 0) {
    if (must_be_refused) Report(Finding{"use-after-close", "a closed runtime took a task"});
    CheckLater(sequence, [&step, operands, record](SerialRunner&) {
      return RunTaskSerially(operands, step.fail, *record);
    });
  }
  auto handle = std::make_shared<FutureHandle>(Future<std::vector<Tensor>>(completion, nullptr));
  handle->history = std::make_shared<History>(runtime.history->settings, runtime.history);
  handle->task = record;
  return handle;
}

void Client::SettleTask(const FutureHandle& future, const absl::Status& status) {
  const bool inherited_cancel =
      absl::IsCancelled(status) && future.history->runtime().cancelled_task;
  if (!status.ok() && (inherited_cancel || IsExcused(status, *future.history))) return;
  if (status.ok() && future.task->executions == 0)
    Report(Finding{"completed-early", "a future was ready before its task had run"});
  CheckLater(Journal::kLast,
             [record = future.task, failure = Failure(status)](SerialRunner&) -> Verdict {
               if (failure ? record->fails_serially && absl::IsAborted(failure.status())
                           : !record->fails_serially)
                 return std::nullopt;
               if (failure) return Finding{"unexpected-error: task", failure.status().ToString()};
               return Finding{"error-lost", "a task that fails serially succeeded"};
             });
}

}  // namespace temper

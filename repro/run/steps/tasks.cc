#include "repro/run/steps/tasks.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"

#include "kernels/testing/random.h"
#include "repro/run/steps/futures.h"

namespace temper {
namespace {

struct TaskRecord {
  int executions = 0;
  std::vector<uint64_t> seen;  // The values of its variables when it ran.
  bool fails_serially = false;
};

// A task's variables. `member` chooses between their real values and their serial ones.
struct TaskOperands {
  std::vector<uint64_t> Load(uint64_t TaskVariable::* member) const {
    std::vector<uint64_t> values;
    values.reserve(variables.size());
    for (const auto& variable : variables) values.push_back((*variable).*member);
    return values;
  }
  void Store(uint64_t TaskVariable::* member, const std::vector<uint64_t>& seen) const {
    uint64_t mixed = identity;
    for (const uint64_t value : seen) mixed = Random(mixed ^ value).Bits();
    for (const auto& variable : written()) (*variable).*member = mixed;
  }
  std::span<const std::shared_ptr<TaskVariable>> written() const {
    return std::span(variables).subspan(reads);
  }

  uint64_t identity;  // Differs from step to step.
  size_t reads;       // The task reads this many of `variables`, and writes the rest.
  std::vector<std::shared_ptr<TaskVariable>> variables;
};

Verdict RunTaskSerially(const TaskOperands& operands, bool fails, TaskRecord& record) {
  const bool inherits = std::ranges::any_of(operands.variables, &TaskVariable::serial_failed);
  const std::vector<uint64_t> expected = operands.Load(&TaskVariable::serial_value);
  if (record.executions > 1) return Finding{"task-ran-twice", "it must run at most once"};
  if (record.executions == 1 && inherits)
    return Finding{"error-lost", "a task ran although one that it depends on failed"};
  if (record.executions == 1 && record.seen != expected) {
    return Finding{"differs-from-serial: task",
                   absl::StrCat("it saw ", absl::StrJoin(record.seen, ", "), "; expected ",
                                absl::StrJoin(expected, ", "))};
  }
  record.fails_serially = fails || inherits;
  operands.Store(&TaskVariable::serial_value, expected);
  for (const auto& variable : operands.written())
    variable->serial_failed = record.fails_serially || record.executions == 0;
  return std::nullopt;
}

Verdict CompareTaskOutcome(const TaskRecord& record, const absl::Status& status) {
  if (status.ok() ? !record.fails_serially : record.fails_serially && absl::IsAborted(status))
    return std::nullopt;
  if (status.ok()) return Finding{"error-lost", "a task that fails serially succeeded"};
  return UnexpectedError("task", status);
}

struct TaskFuture final : FutureHandle {
  using FutureHandle::FutureHandle;

  std::shared_ptr<Handle> CheckOutcome(const StepContext& wait, const absl::Status& status,
                                       bool /*is_first_wait*/) override {
    const bool inherited_cancel = absl::IsCancelled(status) && history->runtime().cancelled_task;
    if (!status.ok() && (inherited_cancel || wait.IsExcused(status, *history))) return nullptr;
    if (status.ok() && record->executions == 0)
      wait.Report(Finding{"completed-early", "a future was ready before its task had run"});
    wait.CheckLater(Journal::kLast, [task = record, failure = Failure(status)](SerialRunner&) {
      return CompareTaskOutcome(*task, failure.status());
    });
    return nullptr;
  }
  void BeforeCancel() override { history->runtime().cancelled_task.Set(); }

  std::shared_ptr<TaskRecord> record;
};

}  // namespace

void AddVariables(const TaskStep& step, RuntimeHandle& runtime) {
  for (const std::vector<std::string>* names : {&step.reads, &step.writes}) {
    for (const std::string& name : *names) {
      if (!runtime.variables.contains(name))
        runtime.variables[name] =
            std::make_shared<TaskVariable>(runtime.runtime->engine().NewResource());
    }
  }
}

HandleOr Take(const StepContext& context, const TaskStep& step) {
  context.Note(StepEvent::kTaken);  // The task runs even if one of its own steps lacks a handle.
  const auto& runtime = context.subject<RuntimeHandle>();
  Workload& workload = context.workload();
  const std::string& place = context.thread().place();
  Task task{.stream = static_cast<uint32_t>(step.stream)};
  TaskOperands operands{std::hash<std::string>()(place), step.reads.size()};
  for (const std::string& name : step.reads)
    task.reads.push_back(operands.variables.emplace_back(runtime.variables.at(name))->resource);
  for (const std::string& name : step.writes)
    task.writes.push_back(operands.variables.emplace_back(runtime.variables.at(name))->resource);
  // The task owns the handles that its steps use, and so may be the last to drop one.
  Handles captured;
  for (const std::string& name : NamesUsed(step.steps)) captured[name] = context.Find<Handle>(name);

  const auto record = std::make_shared<TaskRecord>();
  task.work = [&step, &workload, operands, record,
               thread = StepThread(workload, place, std::move(captured),
                                   step.steps.empty() ? nullptr : workload.HoldOpen())](
                  TaskContext&) mutable {
    ++record->executions;
    record->seen = operands.Load(&TaskVariable::value);
    AtomicCounter(workload.threading()).Load();  // A scheduling point in the middle of the work.
    thread.Run(step.steps);
    operands.Store(&TaskVariable::value, record->seen);
    return step.fail ? absl::AbortedError("the task failed, as its step says") : absl::OkStatus();
  };
  const bool must_be_refused = runtime.history->IsEnded();
  const Completion completion = runtime.runtime->engine().Submit(std::move(task));
  // A task that the engine refuses has no sequence number.
  if (const int64_t sequence = completion.sequence(); sequence > 0) {
    if (must_be_refused) context.Report(Finding{"use-after-close", "a closed runtime took a task"});
    context.CheckLater(sequence, [&step, operands, record](SerialRunner&) {
      return RunTaskSerially(operands, step.fail, *record);
    });
  }
  auto handle = std::make_shared<TaskFuture>(completion);
  handle->history = History::OwnedBy(runtime.history);
  handle->record = record;
  return handle;
}

}  // namespace temper

#pragma once

#include "repro/case/step_fields.h"
#include "runtime/base/limits.h"

// The steps that use the engine directly.
namespace temper {

// Submits a task that reads and writes named variables, and that takes `steps` on a worker.
struct TaskStep {
  static constexpr StepKind kKind = {.name = "task", .work = "task", .is_scope = true};
  StepFields fields() {
    return {field::OnRuntime(runtime),
            field::Texts("reads", reads),
            field::Texts("writes", writes),
            field::Flag("fail", fail),
            field::Integer("stream", stream, 0, kMaxThreads),
            field::Defines(HandleKind::kFuture, as),
            field::Nested(steps),
            field::Text("group", group),
            field::Flag("stall", stall),
            field::Flag("on_release", on_release)};
  }

  std::string runtime = std::string(kMainRuntime);
  std::vector<std::string> reads;
  std::vector<std::string> writes;
  bool fail = false;  // The task ends with an error.
  int64_t stream = 0;
  std::string as;
  Steps steps;
  std::string group;
  bool stall = false;       // The task stalls first, and then stops if it has been canceled.
  bool on_release = false;  // The destructor of its work takes the steps, even if it never ran.
};

// Starts a job whose first task takes `steps`, runs a parallel loop of `parts`, and adds `tasks`.
struct JobStep {
  static constexpr StepKind kKind = {.name = "job", .work = "task", .is_scope = true};
  StepFields fields() {
    return {field::OnRuntime(runtime),
            field::Text("group", group),
            field::Flag("run", run),
            field::Integer("parts", parts, 0, 16),
            field::Integer("tasks", tasks, 0, 16),
            field::Flag("chain", chain),
            field::Flag("stall", stall),
            field::Integer("fail", fail, 0, 17),
            field::Defines(HandleKind::kFuture, as),
            field::Nested(steps)};
  }

  std::string runtime = std::string(kMainRuntime);
  std::string group;
  bool run = false;  // It calls Engine::Run, and not Submit.
  int64_t parts = 0;
  int64_t tasks = 0;
  bool chain =
      false;  // The added tasks run one by one. Otherwise only the last of 3 or more waits.
  bool stall = false;  // The parts and the added tasks stall, or the first task if there are none.
  int64_t fail = 0;    // The task that fails, if any. The first task is number 1.
  std::string as;
  Steps steps;
};

// Cancels the jobs that name `group`, and refuses later ones.
struct CloseGroupStep {
  static constexpr StepKind kKind = {.name = "close_group", .affects_outcomes = true};
  StepFields fields() {
    return {field::OnRuntime(runtime), field::Text("group", group).Required()};
  }

  std::string runtime = std::string(kMainRuntime);
  std::string group;
};

using TaskSteps = StepList<TaskStep, JobStep, CloseGroupStep>;

}  // namespace temper

#pragma once

#include "repro/case/step_fields.h"
#include "runtime/base/limits.h"

// The step that uses the engine directly.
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
            field::Nested(steps)};
  }

  std::string runtime = std::string(kMainRuntime);
  std::vector<std::string> reads;
  std::vector<std::string> writes;
  bool fail = false;  // The task ends with an error.
  int64_t stream = 0;
  std::string as;
  Steps steps;
};

using TaskSteps = StepList<TaskStep>;

}  // namespace temper

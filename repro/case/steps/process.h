#pragma once

#include "repro/case/step_fields.h"

// The steps that start threads and processes, or end the process.
namespace temper {

// Takes `steps` on a new thread, and joins that thread.
struct ThreadStep {
  static constexpr StepKind kKind = {.name = "thread", .joins = true};
  StepFields fields() { return {field::Nested(steps)}; }

  Steps steps;
};

// Takes `steps` in a forked child, which then drops every handle and exits. The parent waits.
struct ForkStep {
  static constexpr StepKind kKind = {.name = "fork", .needs_process = true, .is_scope = true};
  StepFields fields() { return {field::Nested(steps)}; }

  Steps steps;
};

// Calls `exit` while other threads may still be working.
struct ExitStep {
  static constexpr StepKind kKind = {.name = "exit", .needs_process = true};
  StepFields fields() { return {}; }
};

using ProcessSteps = StepList<ThreadStep, ForkStep, ExitStep>;

}  // namespace temper

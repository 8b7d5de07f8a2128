#pragma once

#include "repro/case/step_fields.h"

// The steps that act on the future of a submitted run, a task or a save.
namespace temper {

// Waits for the future and checks its outcome. Only the future of a run gives a result.
struct WaitStep {
  static constexpr StepKind kKind = {.name = "wait"};
  StepFields fields() {
    return {field::Subject(HandleKind::kFuture, future), field::Timeout(timeout_us),
            field::Defines(HandleKind::kResult, as), field::Error(error)};
  }

  std::string future;
  std::optional<int64_t> timeout_us;
  std::string as;
  std::optional<std::string> error;
};

struct CancelStep {
  static constexpr StepKind kKind = {.name = "cancel", .affects_outcomes = true};
  StepFields fields() { return {field::Subject(HandleKind::kFuture, future)}; }

  std::string future;
};

using FutureSteps = StepList<WaitStep, CancelStep>;

}  // namespace temper

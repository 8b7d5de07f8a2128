#pragma once

#include "repro/case/step_fields.h"

// The step that makes a runtime.
namespace temper {

// Makes a runtime beside the main one.
struct CreateStep {
  static constexpr StepKind kKind = {.name = "create"};
  StepFields fields() {
    return {field::RuntimeSettings(with), field::Defines(HandleKind::kRuntime, as)};
  }

  CaseRuntime with;
  std::string as;
};

using RuntimeSteps = StepList<CreateStep>;

}  // namespace temper

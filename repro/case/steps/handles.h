#pragma once

#include <array>

#include "repro/case/step_fields.h"

// The steps that apply to handles of several kinds.
namespace temper {

// Closes the object, and keeps its name so that later steps can meet the closed object.
struct CloseStep {
  static constexpr StepKind kKind = {.name = "close", .affects_outcomes = true};
  static constexpr std::array kSubjects = {HandleKind::kSession, HandleKind::kRuntime,
                                           HandleKind::kQueue, HandleKind::kStore};
  StepFields fields() { return {field::Subject(kSubjects, handle), field::Flag("drain", drain)}; }

  HandleRef handle;
  bool drain = false;  // A runtime finishes its pending work instead of cancelling it.
};

// Gives up the case's reference to the object. Later steps that use the name are skipped.
struct DropStep {
  static constexpr StepKind kKind = {.name = "drop", .affects_free_memory = true};
  StepFields fields() { return {field::Subject(AllHandleKinds(), handle)}; }

  HandleRef handle;
};

// Checks the object's elements, or what a runtime reports about its memory.
struct ReadStep {
  static constexpr StepKind kKind = {.name = "read"};
  static constexpr std::array kSubjects = {HandleKind::kTensor, HandleKind::kResult,
                                           HandleKind::kBuffer, HandleKind::kRuntime};
  StepFields fields() { return {field::Subject(kSubjects, handle)}; }

  HandleRef handle;
};

using HandleSteps = StepList<CloseStep, DropStep, ReadStep>;

}  // namespace temper

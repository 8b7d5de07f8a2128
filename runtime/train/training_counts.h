#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/base/limits.h"
#include "runtime/base/status.h"
#include "runtime/train/checkpoint.h"

// Range checks for the counts of training steps and of examples, which keep them from overflowing.
namespace temper {

// `what` names the count in the error, as in "the position".
inline absl::Status CheckTrainingCount(std::string_view what, int64_t count) {
  if (count >= 0 && count <= kMaxTrainingCount) return absl::OkStatus();
  return Invalid(what, " is ", count, "; expected 0 to 2^62");
}

inline absl::Status CheckProgress(const TrainingProgress& progress) {
  ABSL_RETURN_IF_ERROR(CheckTrainingCount("the step", progress.step));
  return CheckTrainingCount("the data position", progress.data_position);
}

}  // namespace temper

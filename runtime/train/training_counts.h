#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/base/limits.h"
#include "runtime/base/status.h"
#include "runtime/train/checkpoint.h"
#include "runtime/train/mixed_precision.h"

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

// Checks the progress, the precision and the loss scaling.
inline absl::Status CheckCounts(const Checkpoint& checkpoint) {
  ABSL_RETURN_IF_ERROR(CheckProgress(checkpoint.progress));
  if (checkpoint.precision > Precision::kBf16)
    return Invalid("the precision is ", static_cast<int>(checkpoint.precision), ", which is none");
  if (checkpoint.precision == Precision::kFp32) return absl::OkStatus();
  return CheckLossScaling(checkpoint.loss_scaling, checkpoint.progress.step);
}

}  // namespace temper

#include "runtime/engine/future.h"

#include "runtime/engine/engine_core.h"

namespace temper {

bool Completion::ready() const {
  return job_ == nullptr || engine_->core_->fork().inherited() ||
         engine_->core_->IsCompleted(*job_);
}

absl::Status Completion::Wait(absl::Duration timeout) const {
  if (job_ == nullptr) return refusal_.status();
  ABSL_RETURN_IF_ERROR(engine_->fork_status());
  return engine_->core_->Wait(*job_, timeout);
}

void Completion::Cancel() const {
  if (job_ != nullptr && !engine_->core_->fork().inherited()) engine_->core_->Cancel(*job_);
}

int64_t Completion::sequence() const { return job_ == nullptr ? 0 : job_->sequence; }

}  // namespace temper

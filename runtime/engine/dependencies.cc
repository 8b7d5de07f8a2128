#include "runtime/engine/dependencies.h"

#include <utility>

namespace temper {

void Resource::Enter(Task task, std::shared_ptr<Job> job, TaskList& ready) {
  const auto pending =
      std::make_shared<PendingTask>(std::move(task.work), task.stream, std::move(job));
  // Writes come first, so that a resource that is both read and written gets one claim, to write.
  for (const bool writes : {true, false}) {
    for (std::shared_ptr<Resource>& resource : writes ? task.writes : task.reads) {
      if (!resource->waiters_.empty() && resource->waiters_.back().task == pending) continue;
      resource->waiters_.push_back({pending, writes});
      pending->claims.push_back({std::move(resource), writes});
    }
  }
  pending->blocked_claims = static_cast<int>(pending->claims.size());
  if (pending->claims.empty()) ready.push_back(pending);
  for (const PendingTask::Claim& claim : pending->claims) claim.resource->Grant(ready);
}

Failure Resource::FailureFor(const PendingTask& task) {
  Failure failure;
  for (const PendingTask::Claim& claim : task.claims) failure.Update(claim.resource->failure_);
  return failure;
}

void Resource::Leave(const PendingTask& task, const Failure& failure, TaskList& ready) {
  for (const auto& [resource, writes] : task.claims) {
    if (writes) {
      resource->has_writer_ = false;
      resource->failure_.Update(failure);
    } else {
      --resource->readers_;
    }
    resource->Grant(ready);
  }
}

void Resource::Grant(TaskList& ready) {
  while (!waiters_.empty() && !has_writer_) {
    Waiter& next = waiters_.front();
    if (next.writes && readers_ > 0) return;
    has_writer_ = next.writes;
    readers_ += next.writes ? 0 : 1;
    if (--next.task->blocked_claims == 0) ready.push_back(std::move(next.task));
    waiters_.pop_front();
  }
}

}  // namespace temper

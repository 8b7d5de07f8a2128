#pragma once

#include <list>
#include <memory>
#include <vector>

#include "runtime/base/failure.h"
#include "runtime/engine/task.h"

// Works out when a task may run, apart from where. Its user holds one lock around all of it.
namespace temper {

// A task from its submission until it has finished.
struct PendingTask {
  struct Claim {
    std::shared_ptr<Resource> resource;
    bool writes;
  };

  absl::AnyInvocable<absl::Status(TaskContext&)> work;
  uint32_t stream = 0;
  std::shared_ptr<Job> job;
  std::vector<Claim> claims;  // One per resource.
  int blocked_claims = 0;
};

using TaskList = std::vector<std::shared_ptr<PendingTask>>;

// Grants access in the order of the claims: to one writer, or to a run of readers.
class Resource {
 public:
  explicit Resource(std::weak_ptr<const void> engine) : engine_(std::move(engine)) {}

  // This alone needs no lock.
  bool BelongsTo(const void* engine) const { return engine_.lock().get() == engine; }

  // Queues the task on its resources, and adds it to `ready` if it can run at once.
  static void Enter(Task task, std::shared_ptr<Job> job, TaskList& ready);
  // The error that an earlier task left on one of them.
  static Failure FailureFor(const PendingTask& task);
  // Releases them, leaves `failure` on those that it writes, and adds the tasks that can now run.
  static void Leave(const PendingTask& task, const Failure& failure, TaskList& ready);

 private:
  struct Waiter {
    std::shared_ptr<PendingTask> task;
    bool writes;
  };

  void Grant(TaskList& ready);

  const std::weak_ptr<const void> engine_;
  std::list<Waiter> waiters_;
  int readers_ = 0;
  bool has_writer_ = false;
  Failure failure_;
};

}  // namespace temper

#pragma once

#include <list>
#include <memory>
#include <vector>

#include "runtime/base/failure.h"
#include "runtime/engine/engine.h"

// Decides when a task may run; EngineCore decides where. The engine's lock guards everything here.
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
  std::vector<Claim> claims;  // One for each resource.
  int blocked_claims = 0;     // How many claims have not been granted yet.
};

using TaskList = std::vector<std::shared_ptr<PendingTask>>;

// Grants access in the order of the claims, either to one writer or to consecutive readers.
class Resource {
 public:
  explicit Resource(std::weak_ptr<const void> engine) : engine_(std::move(engine)) {}

  // This is the only method that needs no lock.
  bool BelongsTo(const void* engine) const { return engine_.lock().get() == engine; }

  // Queues the task on its resources, and adds it to `ready` if it can run at once.
  static void Enter(Task task, std::shared_ptr<Job> job, TaskList& ready);
  // Returns the error, if any, that an earlier task left on one of the task's resources.
  static Failure FailureFor(const PendingTask& task);
  // Releases the task's resources, leaves `failure` on those that it writes, and adds the tasks
  // that can now run to `ready`.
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

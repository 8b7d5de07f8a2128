#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "runtime/base/status.h"

// The hooks for exit and fork, the list of objects that own threads, and the record of which task a
// thread is running. process.cc holds all process-wide state, and so also implements log.h.
// Everything here is thread-safe.
namespace temper {

// An object with threads, which must stop before the process ends or the library is unloaded.
class ThreadOwner {
 public:
  virtual ~ThreadOwner() = default;
  // Cancels the owner's work, waits for that work, and joins the threads. Returns false if the
  // caller is inside one of the owner's tasks; that task is left running.
  virtual bool ShutDown() = 0;
  // Returns whether ShutDown would have no work to wait for.
  virtual bool IsIdle() const = 0;
};

// Registers `owner`, which is then kept alive, and shut down at exit. Fails with reasons::kClosed
// once the process is exiting.
absl::Status RegisterThreadOwner(std::shared_ptr<ThreadOwner> owner);
// Unregisters an owner whose threads have been joined. Does nothing if it is not registered.
void UnregisterThreadOwner(const ThreadOwner& owner);
// Marks an owner that was dropped inside a task, where nothing may wait. Its threads are joined
// when another owner is registered, by JoinAbandonedThreads, or at exit.
void Abandon(const ThreadOwner& owner);
// Shuts down all abandoned owners. Does nothing inside a task.
void JoinAbandonedThreads();

// Exit handlers run newest first, and vendor libraries create statics on first use. Call this after
// each kind of `use`: it registers the exit hook again, so that the hook runs before the
// destructors of those statics.
void KeepExitHookAheadOf(std::string use);

// Returns whether the exit hook has begun. A vendor's library may then have destroyed its statics.
bool IsProcessExiting();
// For a vendor's object that can no longer be destroyed safely. It stays reachable, as memory that
// the process holds until its end.
void KeepUntilProcessEnds(const void* object);

// A member that tells its object whether fork has copied it into a child. There the object's
// threads are gone and its locks may be held forever, so it must touch neither.
class ForkCheck {
 public:
  ForkCheck();
  bool inherited() const;
  // Returns FailedPrecondition with reasons::kForked if the object was inherited.
  absl::Status status() const;

 private:
  const int64_t forks_;
};

// Marks the calling thread as running a task of `owner`. Scopes nest.
class TaskScope {
 public:
  explicit TaskScope(const ThreadOwner& owner);
  TaskScope(const TaskScope&) = delete;
  TaskScope& operator=(const TaskScope&) = delete;
  ~TaskScope();

  // Returns whether the calling thread is inside a task of any owner.
  static bool InAny();
  // Returns whether the calling thread is inside a task that another task has started on it.
  static bool IsNested();
  // Returns how many nested tasks of `owner` the calling thread is inside.
  static int DepthIn(const ThreadOwner& owner);

 private:
  const ThreadOwner& owner_;
  const TaskScope* const outer_;
};

// Labels the work of the calling thread while this object lives. A thread that helps with a
// parallel loop takes the label of the loop's owner, so a tool can tell whose code any thread is
// running. The runtime gives labels no meaning.
class WorkLabel {
 public:
  explicit WorkLabel(const void* label);
  WorkLabel(const WorkLabel&) = delete;
  WorkLabel& operator=(const WorkLabel&) = delete;
  ~WorkLabel();

  // Null outside any such object.
  static const void* Current();

 private:
  const void* const outer_;
};

}  // namespace temper

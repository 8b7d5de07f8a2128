#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "runtime/base/status.h"

// All process-wide state: the exit and fork hooks, threads that await a join, and which task a
// thread is in. Thread-safe.
namespace temper {

// Owns threads, which must stop before the process ends or the library is unloaded.
class ThreadOwner {
 public:
  virtual ~ThreadOwner() = default;
  // Cancels its work, waits for it, and joins its threads. Returns false if the caller is in one of
  // its tasks, which it then leaves running.
  virtual bool ShutDown() = 0;
  // Whether ShutDown would have no work to wait for.
  virtual bool IsIdle() const = 0;
};

// Keeps `owner` alive, and shuts it down at exit. Refused once the process is exiting.
absl::Status Enrol(std::shared_ptr<ThreadOwner> owner);
// For an owner whose threads are joined.
void Withdraw(const ThreadOwner& owner);
// For an owner that was dropped inside a task, where nothing may wait. Its threads are joined by a
// later Enrol, by JoinAbandonedThreads or at exit.
void Abandon(const ThreadOwner& owner);
void JoinAbandonedThreads();

// Exit handlers run newest first, and vendor libraries make statics on first use. So after each
// kind of `use`, this registers the exit hook again, to run before their destructors.
void KeepExitHookAheadOf(std::string use);

// Tells an object that it was copied into a child by fork. There its threads are gone and its locks
// may be held for ever, so it must touch neither.
class ForkCheck {
 public:
  ForkCheck();
  bool inherited() const;
  // An error if inherited.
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

  static bool InAny();
  static int DepthIn(const ThreadOwner& owner);

 private:
  const ThreadOwner& owner_;
  const TaskScope* const outer_;
};

}  // namespace temper

#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/any_invocable.h"

#include "runtime/base/status.h"

namespace temper {

class Resource;  // Made by an engine. It stands for whatever tasks share.
class TaskContext;
struct Job;

// Runs after every earlier task that writes what it reads or writes, or reads what it writes. If it
// fails, or is cancelled before it has done its work, the error stays on what it writes, and fails
// every later user of that.
struct Task {
  std::vector<std::shared_ptr<Resource>> reads;
  std::vector<std::shared_ptr<Resource>> writes;
  // Called at most once, and destroyed before the task counts as finished. An exception ends the
  // process.
  absl::AnyInvocable<absl::Status(TaskContext&)> work;
  // With the per-device placement, tasks whose numbers are equal modulo the streams share a thread.
  uint32_t stream = 0;
};

// What a running task may ask of its engine.
class TaskContext {
 public:
  // An error once the task's job has failed or been cancelled. Long tasks should ask now and then.
  absl::Status Check() const;
  // Whether work with this many independent parts belongs in further tasks rather than in this one.
  bool ShouldSplit(size_t parts) const { return parts >= parts_to_split_; }
  // Adds a task to the job, once this one has succeeded.
  void Then(Task task) { next_.push_back(std::move(task)); }
  std::shared_ptr<Resource> NewResource() const;
  // The job's place in the engine's order.
  int64_t sequence() const;

 private:
  friend class EngineCore;

  TaskContext(const class EngineCore& core, const Job& job, size_t parts_to_split)
      : core_(core), job_(job), parts_to_split_(parts_to_split) {}

  const EngineCore& core_;
  const Job& job_;
  const size_t parts_to_split_;
  std::vector<Task> next_;
};

}  // namespace temper

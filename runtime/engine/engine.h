#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "runtime/base/thread_pool.h"
#include "runtime/engine/future.h"
#include "runtime/engine/task.h"

namespace temper {

// Where a task runs once it is ready.
enum class Placement : uint8_t {
  kInline,     // On the thread that made it ready, which is mostly the one that submitted it.
  kPooled,     // On any worker, or on a caller that waits in Run.
  kPerDevice,  // On the one worker that serves its stream.
};
inline constexpr std::array<std::string_view, 3> kPlacementNames = {"inline", "pooled",
                                                                    "per-device"};

struct EngineOptions {
  Placement placement = Placement::kPooled;
  int threads = 1;  // The parts into which a kernel divides a loop.
  int workers = 1;  // How many threads may be busy at once.
  int streams = 1;
};

// What becomes of unfinished work when its engine is closed.
enum class Unfinished : uint8_t { kCancel, kDrain };

// Jobs of one engine that can be ended together.
struct JobGroup {
  const std::string_view name;  // For errors, such as "the session".
  bool closed = false;          // Guarded by the engine's lock.
};

class EngineCore;

// Runs tasks in parallel, with the effects of running them one by one in the order of submission.
// A job is a task and those that it adds; it completes exactly once. Thread-safe.
//
// Futures keep the engine alive. When nothing does, it is closed, and cancels what is unfinished.
class Engine : public std::enable_shared_from_this<Engine> {
 public:
  static absl::StatusOr<std::shared_ptr<Engine>> Create(std::shared_ptr<Threading> threading,
                                                        EngineOptions options);
  ~Engine();

  std::shared_ptr<Resource> NewResource() const;

  Completion Submit(Task task, const std::shared_ptr<JobGroup>& group = nullptr);
  // Runs `work` as a job that starts on this thread, and returns when it has completed. Inside
  // another task it may not add tasks, since it could not wait for them.
  absl::Status Run(absl::AnyInvocable<absl::Status(TaskContext&)> work,
                   const std::shared_ptr<JobGroup>& group = nullptr);
  // Cancels its jobs, and refuses later ones.
  void CloseGroup(JobGroup& group);

  // Refuses new jobs, waits for the unfinished ones and joins the workers. Inside a task it does
  // not wait. It may be called again, and by several threads.
  void Close(Unfinished unfinished = Unfinished::kCancel);

  // An error in a child of the process that made the engine.
  absl::Status fork_status() const;
  ThreadPool& pool() const;
  // How many tasks that one task has split off may run at once.
  int parallel_tasks() const;

 private:
  friend class Completion;

  explicit Engine(std::shared_ptr<EngineCore> core) : core_(std::move(core)) {}

  const std::shared_ptr<EngineCore> core_;
};

}  // namespace temper

#include "runtime/engine/engine_core.h"

#include <algorithm>
#include <limits>
#include <new>
#include <optional>
#include <utility>

#include "runtime/base/check.h"
#include "runtime/base/status.h"

namespace temper {
namespace {

PoolSize SizeFor(const EngineOptions& options) {
  int workers = options.workers;
  if (options.placement == Placement::kInline) --workers;
  if (options.placement == Placement::kPerDevice) workers = std::max(workers, options.streams);
  return {.threads = options.threads,
          .cores = options.workers,
          .workers = workers,
          .bytes_per_task = options.tuning.bytes_per_task};
}

// Returns the fewest independent parts for which a task of `job` should add further tasks.
size_t PartsToSplit(const EngineOptions& options, const Job& job) {
  if (!job.nested && options.placement == Placement::kPerDevice) return 1;
  if (!job.nested && options.placement == Placement::kPooled && options.workers > 1) return 2;
  return std::numeric_limits<size_t>::max();
}

absl::Status RefuseToWait() {
  return WithReason(
      absl::FailedPreconditionError(
          "a task may not wait for another, which might need its thread; order the two through a "
          "resource"),
      reasons::kWaitInTask);
}

// Work may ask the C++ heap for large blocks. If there is none, that fails only the work.
absl::Status CallUnlessHeapIsExhausted(PendingTask& task, TaskContext& context) {
  try {
    return task.work(context);
  } catch (const std::bad_alloc&) {
    return WithReason(absl::ResourceExhaustedError("out of memory: the heap is exhausted"),
                      reasons::kMemoryLimit);
  }
}

}  // namespace

// Holds the engine's lock for a change that may complete jobs, and then calls their callbacks.
class ABSL_SCOPED_LOCKABLE EngineCore::CompletingLock {
 public:
  explicit CompletingLock(EngineCore& core, Site site = Site::current())
      ABSL_EXCLUSIVE_LOCK_FUNCTION(*core.monitor_)
      : core_(core), site_(site) {
    core.monitor_->Lock(site);
  }
  CompletingLock(const CompletingLock&) = delete;
  CompletingLock& operator=(const CompletingLock&) = delete;
  ~CompletingLock() ABSL_UNLOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    std::vector<std::pair<Job::Callback, Failure>> due = std::exchange(core_.due_, {});
    core_.monitor_->Unlock(site_);
    if (due.empty()) return;
    const TaskScope scope(core_);
    for (auto& [callback, outcome] : std::exchange(due, {})) std::move(callback)(outcome.status());
  }

 private:
  EngineCore& core_;
  const Site site_;
};

absl::Status TaskContext::Check() const {
  return job_.stopping.Load() == 0 ? core_.CheckDeadline(job_) : core_.FailureOf(job_);
}

std::shared_ptr<Resource> TaskContext::NewResource() const { return core_.NewResource(); }

int64_t TaskContext::sequence() const { return job_.sequence; }

EngineCore::EngineCore(std::shared_ptr<Threading> threading, EngineOptions options)
    : threading_(std::move(threading)),
      options_(options),
      monitor_(threading_->NewMonitor()),
      pool_(threading_, SizeFor(options)) {}

std::shared_ptr<Resource> EngineCore::NewResource() const {
  return std::make_shared<Resource>(weak_from_this());
}

absl::Status EngineCore::Validate(const Task& task) const {
  if (task.work == nullptr) return Invalid("a task needs work");
  const auto ours = [&](const std::shared_ptr<Resource>& resource) {
    return resource != nullptr && resource->BelongsTo(this);
  };
  if (!std::ranges::all_of(task.reads, ours) || !std::ranges::all_of(task.writes, ours))
    return Invalid("a resource or tensor belongs to another runtime, or to none");
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Job>> EngineCore::Admit(const std::shared_ptr<JobGroup>& group,
                                                       bool nested, absl::Duration timeout) {
  if (closed_)
    return WithReason(absl::FailedPreconditionError("the runtime is closed"), reasons::kClosed);
  if (group != nullptr && group->closed)
    return WithReason(absl::FailedPreconditionError(absl::StrCat(group->name, " is closed")),
                      reasons::kClosed);
  const absl::Duration deadline =
      timeout == absl::InfiniteDuration() ? timeout : threading_->Now() + timeout;
  std::shared_ptr<Job> job(
      new Job{++admitted_, group, nested, AtomicCounter(*threading_), deadline});
  job->entry = jobs_.insert(jobs_.end(), job);
  return job;
}

void EngineCore::Add(Task task, const std::shared_ptr<Job>& job, TaskList& ready) {
  ++job->unfinished_tasks;
  Resource::Enter(std::move(task), job, ready);
}

absl::StatusOr<std::shared_ptr<Job>> EngineCore::Submit(Task task,
                                                        const std::shared_ptr<JobGroup>& group,
                                                        absl::Duration timeout) {
  ABSL_RETURN_IF_ERROR(fork_.status());
  ABSL_RETURN_IF_ERROR(Validate(task));
  std::shared_ptr<Job> job;
  TaskList ready;
  {
    const MonitorLock lock(*monitor_);
    ABSL_ASSIGN_OR_RETURN(job, Admit(group, /*nested=*/false, timeout));
    Add(std::move(task), job, ready);
    Place(ready);
  }
  ExecuteAll(std::move(ready));
  return job;
}

absl::Status EngineCore::Run(absl::AnyInvocable<absl::Status(TaskContext&)> work,
                             const std::shared_ptr<JobGroup>& group, absl::Duration timeout) {
  ABSL_RETURN_IF_ERROR(fork_.status());
  Task task{.work = std::move(work)};
  ABSL_RETURN_IF_ERROR(Validate(task));
  const bool nested = TaskScope::InAny();
  std::optional<ThreadPool::HelpingCaller> caller;
  if (!nested) caller.emplace(pool_);
  const bool serves = caller && options_.placement == Placement::kPooled;
  std::shared_ptr<Job> job;
  TaskList ready;
  {
    const MonitorLock lock(*monitor_);
    ABSL_ASSIGN_OR_RETURN(job, Admit(group, nested, timeout));
    if (serves) job->caller = &*caller;
    Add(std::move(task), job, ready);
  }
  ExecuteAll(std::move(ready));
  if (serves) caller->Serve();
  caller.reset();
  return Wait(*job, absl::InfiniteDuration());
}

void EngineCore::Place(TaskList& ready) {
  if (options_.placement == Placement::kInline) return;
  for (std::shared_ptr<PendingTask>& task : std::exchange(ready, {})) {
    ThreadPool::HelpingCaller* const caller = task->job->caller;
    const auto stream = static_cast<int>(task->stream % options_.streams);
    // A job that has begun holds memory, so it continues before other jobs begin.
    const bool urgent = task->job->begun;
    ThreadPool::Work work = [this, owned = std::move(task)] { Execute(*owned); };
    if (options_.placement == Placement::kPerDevice) {
      pool_.PostTo(stream, std::move(work), urgent);
    } else if (caller != nullptr) {
      caller->Post(std::move(work));
    } else {
      pool_.Post(std::move(work), urgent);
    }
  }
}

void EngineCore::ExecuteAll(TaskList ready) {
  while (!ready.empty()) {
    for (const std::shared_ptr<PendingTask>& task : std::exchange(ready, {}))
      std::ranges::move(Execute(*task), std::back_inserter(ready));
  }
}

TaskList EngineCore::Execute(PendingTask& task) noexcept {
  const TaskScope scope(*this);
  Job& job = *task.job;
  Failure failure;
  {
    const MonitorLock lock(*monitor_);
    failure = job.failure ? job.failure : Resource::FailureFor(task);
    job.begun = true;
    ++job.running_tasks;
    ++executing_;
  }
  std::vector<Task> next;
  absl::AnyInvocable<void()> undo;
  if (!failure) failure = Failure(CallWork(task, next, undo));
  // The work is destroyed outside the lock, because it may own anything, even our Engine.
  task.work = nullptr;

  TaskList ready;
  const CompletingLock lock(*this);
  if (undo != nullptr && job.failure) {
    // A failure is final, so nothing that matters changes while the lock is released.
    monitor_->Unlock(Site::current());
    undo();
    monitor_->Lock(Site::current());
  }
  --job.running_tasks;
  --executing_;
  for (Task& added : next) Add(std::move(added), task.job, ready);
  Finish(task, failure, ready);
  Place(ready);
  return ready;
}

absl::Status EngineCore::CallWork(PendingTask& task, std::vector<Task>& next,
                                  absl::AnyInvocable<void()>& undo) {
  TaskContext context(*this, *task.job, PartsToSplit(options_, *task.job));
  ABSL_RETURN_IF_ERROR(CheckDeadline(*task.job));
  ABSL_RETURN_IF_ERROR(CallUnlessHeapIsExhausted(task, context));
  if (task.job->nested && !context.next_.empty()) return RefuseToWait();
  for (const Task& added : context.next_) ABSL_RETURN_IF_ERROR(Validate(added));
  next = std::move(context.next_);
  undo = std::move(context.undo_);
  return absl::OkStatus();
}

void EngineCore::Finish(const PendingTask& task, const Failure& failure, TaskList& ready) {
  Job& job = *task.job;
  Resource::Leave(task, failure, ready);
  if (failure && !job.failure) {
    job.failure = failure;
    job.stopping.Add(1);
  }
  if (--job.unfinished_tasks == 0) jobs_.erase(job.entry);
  CompleteIfDue(job);
  if (!closed_) return;
  monitor_->NotifyAll();
  if (jobs_.empty()) pool_.Stop();
}

// A cancelled job completes as soon as none of its tasks is running. Its other tasks keep their
// places in the resources' queues, and are skipped when their turn comes.
void EngineCore::CompleteIfDue(Job& job) {
  const bool due = job.unfinished_tasks == 0 || (job.cancelled && job.running_tasks == 0);
  if (due && !job.completed) Complete(job);
}

void EngineCore::Complete(Job& job) {
  TEMPER_CHECK(!job.completed);
  job.completed = true;
  if (job.caller != nullptr) std::exchange(job.caller, nullptr)->Release();
  if (job.awaited) monitor_->NotifyAll();
  for (Job::Callback& callback : std::exchange(job.callbacks, {}))
    due_.emplace_back(std::move(callback), job.failure);
}

absl::Status EngineCore::Wait(Job& job, absl::Duration timeout) {
  const absl::Duration deadline = threading_->Now() + timeout;
  const CompletingLock lock(*this);
  while (!job.completed) {
    // A job that is still queued would not notice its deadline by itself.
    if (const absl::Status late = CheckDeadline(job); !late.ok() && !job.cancelled) {
      CancelLocked(job, late);
      continue;
    }
    if (TaskScope::InAny()) return RefuseToWait();
    if (threading_->Now() >= deadline) {
      return absl::DeadlineExceededError(
          absl::StrCat("the work is still unfinished after ", absl::FormatDuration(timeout)));
    }
    job.awaited = true;
    monitor_->Wait(job.cancelled ? deadline : std::min(deadline, job.deadline));
  }
  return job.failure.status();
}

bool EngineCore::IsCompleted(const Job& job) const {
  const MonitorLock lock(*monitor_);
  return job.completed;
}

absl::Status EngineCore::FailureOf(const Job& job) const {
  const MonitorLock lock(*monitor_);
  return job.failure.status();
}

absl::Status EngineCore::CheckDeadline(const Job& job) const {
  if (job.deadline == absl::InfiniteDuration() || threading_->Now() < job.deadline)
    return absl::OkStatus();
  return WithReason(absl::DeadlineExceededError("the work has exceeded its timeout"),
                    reasons::kTimeout);
}

bool EngineCore::AddCallback(Job& job, Job::Callback& callback) {
  const MonitorLock lock(*monitor_);
  if (!job.completed) job.callbacks.push_back(std::move(callback));
  return !job.completed;
}

void EngineCore::Cancel(Job& job) {
  const CompletingLock lock(*this);
  CancelLocked(job, absl::CancelledError("the work was cancelled"));
}

void EngineCore::CloseGroup(JobGroup& group) {
  const CompletingLock lock(*this);
  group.closed = true;
  for (const std::shared_ptr<Job>& job : jobs_) {
    if (job->group.get() == &group)
      CancelLocked(*job, absl::CancelledError(absl::StrCat(group.name, " was closed")));
  }
}

void EngineCore::CancelLocked(Job& job, const absl::Status& cause) {
  if (job.completed) return;
  job.failure.Update(Failure(cause));
  job.cancelled = true;
  job.stopping.Add(1);
  CompleteIfDue(job);
}

void EngineCore::StopAdmitting(Unfinished unfinished) {
  const CompletingLock lock(*this);
  closed_ = true;
  if (jobs_.empty()) pool_.Stop();
  if (unfinished == Unfinished::kDrain) return;
  for (const std::shared_ptr<Job>& job : jobs_)
    CancelLocked(*job, absl::CancelledError("the runtime was closed"));
}

void EngineCore::AwaitAndJoin() {
  // Inside a task, only a call of exit gets here. That task never finishes, and nor do the tasks
  // that depend on it, so we wait only for the other running tasks.
  const int own_tasks = TaskScope::DepthIn(*this);
  {
    const MonitorLock lock(*monitor_);
    while (own_tasks > 0 ? executing_ > own_tasks : !jobs_.empty()) monitor_->Wait();
  }
  pool_.Join();
}

bool EngineCore::ShutDown() {
  StopAdmitting(Unfinished::kCancel);
  AwaitAndJoin();
  return TaskScope::DepthIn(*this) == 0;
}

bool EngineCore::IsIdle() const {
  const MonitorLock lock(*monitor_);
  return jobs_.empty();
}

}  // namespace temper

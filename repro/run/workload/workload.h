#pragma once

#include <functional>
#include <list>
#include <memory>

#include "repro/run/workload/handle_table.h"
#include "repro/run/workload/journal.h"
#include "sanitizers/seams/guarded_memory.h"
#include "sanitizers/seams/scheduler/scheduler.h"
#include "sanitizers/seams/simgpu/sim_gpu.h"
#include "sanitizers/seams/watched_seams.h"

namespace temper {

// What outlives a case, because it is dear to make.
struct Workshop {
  // Null for the plain heap.
  std::shared_ptr<GuardedMemory> Guarded(CaseRuntime::Guard guard) const {
    if (guard == CaseRuntime::Guard::kOff) return nullptr;
    return guard == CaseRuntime::Guard::kEnd ? guarded_at_end : guarded_at_start;
  }

  std::shared_ptr<const Registry> registry;
  std::shared_ptr<TraceListener> listener;
  std::shared_ptr<GuardedMemory> guarded_at_end = std::make_shared<GuardedMemory>(GuardSide::kEnd);
  std::shared_ptr<GuardedMemory> guarded_at_start =
      std::make_shared<GuardedMemory>(GuardSide::kStart);
};

// One run of a case whose threads share runtimes, under one schedule. The thread that makes
// it is the scheduler's thread 0. The case and the workshop must outlive it.
class Workload {
 public:
  Workload(const Case& c, const Schedule& schedule, const Workshop& workshop);

  // These are called in this order.
  void CreateMainRuntime();
  void RunThreads();
  // Waits for the futures that still have a name, drops everything and asks all oracles.
  Verdict Finish(SerialRunner& serial);

  // For a process that is about to end.
  Verdict VerifyInFlight();
  std::optional<Finding> FindLeftThreads() const;
  std::optional<Finding> FindLeftMemory() const;

  // With the settings of `history`, whose audit it sets.
  absl::StatusOr<std::shared_ptr<Runtime>> NewRuntime(History& history);

  // A task with steps may keep a runtime working after every name is dropped. Finish waits until
  // the task has let go of this.
  std::shared_ptr<void> HoldOpen();

  const Case& test_case() const { return case_; }
  // Null when threads run free.
  Scheduler* scheduler() const { return scheduler_.get(); }
  // For the case's own threads and locks.
  Threading& threading() const { return *threading_; }
  const FaultInjector& faults() const { return *faults_; }
  HandleTable& table() { return table_; }
  Journal& journal() { return journal_; }
  TrainingLog& training() { return training_; }
  const SimFiles& files() const { return *files_; }
  // Set by whichever thread is the one to end the process.
  Flag& exiting() { return exiting_; }
  // Set in a forked child.
  Flag& forked() { return forked_; }

 private:
  std::shared_ptr<WatchedMemory> NewMemory(const CaseRuntime& settings) const;
  std::shared_ptr<GpuDriver> NewSimGpu(const CaseRuntime& settings,
                                       std::shared_ptr<RawMemory> memory);
  void AwaitHolds();

  const Case& case_;
  const Workshop& workshop_;
  const std::shared_ptr<Scheduler> scheduler_;
  const std::shared_ptr<Threading> threading_;
  const std::shared_ptr<FaultInjector> faults_;
  const std::shared_ptr<WatchedThreading> runtime_threading_;
  const std::shared_ptr<SimFiles> files_ = std::make_shared<SimFiles>(faults_, threading_);
  TrainingLog training_;
  std::list<MemoryAudit> audits_;  // These two are guarded by the journal's lock.
  std::list<std::shared_ptr<SimGpu>> gpus_;
  Journal journal_;
  Flag exiting_;
  Flag forked_;
  const std::unique_ptr<Monitor> holds_monitor_ = threading_->NewMonitor();
  int holds_ = 0;
  HandleTable table_;
};

}  // namespace temper

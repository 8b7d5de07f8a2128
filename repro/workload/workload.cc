#include "repro/workload/workload.h"

#include <utility>

#include "repro/oracles/run_recorder.h"
#include "repro/workload/client.h"
#include "runtime/base/process.h"
#include "runtime/engine/cpu_device.h"

namespace temper {
namespace {

// Injects faults at the kernel seam, marks outputs and locates memory faults.
class KernelWatch final : public KernelObserver {
 public:
  explicit KernelWatch(std::shared_ptr<FaultInjector> faults) : faults_(std::move(faults)) {}

  absl::Status BeforePrepare(const KernelCall& call) override {
    ABSL_RETURN_IF_ERROR(faults_->Pass(Fault::At::kPrepare));
    BeginLocatingFaults(call);
    return absl::OkStatus();
  }
  void AfterPrepare(const KernelCall&, const absl::Status&) override { EndLocatingFaults(); }

  absl::Status BeforeLaunch(const KernelCall& call) override {
    ABSL_RETURN_IF_ERROR(faults_->Pass(Fault::At::kLaunch));
    Mark(call);
    BeginLocatingFaults(call);
    return absl::OkStatus();
  }
  void AfterLaunch(const KernelCall&, const absl::Status&) override { EndLocatingFaults(); }

 private:
  const std::shared_ptr<FaultInjector> faults_;
};

std::shared_ptr<Scheduler> SchedulerFor(const Schedule& schedule, const Workshop& workshop) {
  if (schedule.strategy == Schedule::Strategy::kFree) return nullptr;
  return std::make_shared<Scheduler>(schedule, workshop.listener);
}

}  // namespace

Workload::Workload(const Case& c, const Schedule& schedule, const Workshop& workshop)
    : case_(c),
      workshop_(workshop),
      scheduler_(SchedulerFor(schedule, workshop)),
      threading_(scheduler_ != nullptr ? scheduler_ : SystemThreading(absl::Microseconds(5))),
      faults_(std::make_shared<FaultInjector>(c.faults)),
      runtime_threading_(std::make_shared<WatchedThreading>(threading_, faults_)),
      table_(c, *threading_) {
  for (size_t guard = 0; guard < memories_.size(); ++guard) {
    const std::shared_ptr<RawMemory> guarded =
        workshop.Guarded(static_cast<CaseRuntime::Guard>(guard));
    memories_[guard] =
        std::make_shared<WatchedMemory>(guarded != nullptr ? guarded : SystemMemory(), faults_);
  }
}

absl::StatusOr<std::shared_ptr<Runtime>> Workload::NewRuntime(const CaseRuntime& settings) const {
  return Runtime::Create(workshop_.registry,
                         {.threads = static_cast<int>(settings.threads),
                          .engine = settings.engine,
                          .workers = static_cast<int>(settings.workers),
                          .streams = static_cast<int>(settings.streams),
                          .memory_limit = static_cast<size_t>(settings.memory_limit),
                          .threading = runtime_threading_,
                          .device = CpuDevice(memories_[static_cast<size_t>(settings.guard)]),
                          .observer = std::make_shared<KernelWatch>(faults_)});
}

void Workload::CreateMainRuntime() {
  table_.Define(kMainRuntime, Client(*this, "the main runtime").CreateRuntime(case_.runtime));
}

void Workload::RunThreads() {
  std::vector<std::unique_ptr<Thread>> clients;
  for (const Steps& steps : case_.threads) {
    const auto run = [this, &steps, number = clients.size() + 1] {
      Client(*this, absl::StrCat("thread ", number)).Run(steps);
    };
    clients.push_back(threading_->Spawn("client", run).value());
  }
}

std::shared_ptr<void> Workload::HoldOpen() {
  if (case_.process) return nullptr;  // It ends with its work in flight.
  const auto add = [this](int amount) {
    const MonitorLock lock(*holds_monitor_);
    if ((holds_ += amount) == 0) holds_monitor_->NotifyAll();
  };
  add(1);
  return {nullptr, [add](void*) { add(-1); }};
}

Verdict Workload::Finish(SerialRunner& serial) {
  for (const std::string& name : table_.names()) Client(*this, "at the end").WaitIfFuture(name);
  table_.Clear();
  {
    const MonitorLock lock(*holds_monitor_);
    while (holds_ > 0) holds_monitor_->Wait();
  }
  JoinAbandonedThreads();
  if (scheduler_ != nullptr) scheduler_->Finish();
  if (Verdict verdict = journal_.Verify(serial, /*in_flight=*/false); !IsClean(verdict))
    return verdict;
  if (std::optional<Finding> finding = FindLeftThreads()) return finding;
  return FindLeftMemory();
}

Verdict Workload::VerifyInFlight() {
  SerialRunner serial(workshop_.registry, case_);
  return journal_.Verify(serial, /*in_flight=*/true);
}

std::optional<Finding> Workload::FindLeftThreads() const {
  const int threads = runtime_threading_->unjoined_threads();
  if (threads == 0) return std::nullopt;
  return Finding{"leak: runtime thread", absl::StrCat(threads, " workers were never joined")};
}

std::optional<Finding> Workload::FindLeftMemory() const {
  for (const std::shared_ptr<WatchedMemory>& memory : memories_) {
    if (memory->held_blocks() == 0) continue;
    return Finding{"leak: runtime memory",
                   absl::StrCat(memory->held_bytes(), " bytes in ", memory->held_blocks(),
                                " blocks are held after every handle was dropped")};
  }
  return std::nullopt;
}

}  // namespace temper

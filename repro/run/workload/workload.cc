#include "repro/run/workload/workload.h"

#include <atomic>
#include <utility>

#include "repro/oracles/plan_check.h"
#include "repro/oracles/run_recorder.h"
#include "repro/run/runtime_options.h"
#include "repro/run/steps/runtimes.h"
#include "repro/run/workload/custom_kernel_scope.h"
#include "repro/run/workload/final_steps.h"
#include "repro/run/workload/step_thread.h"
#include "repro/run/workload/workload_registry.h"
#include "runtime/base/process.h"
#include "runtime/gpu/gpu.h"
#include "runtime/memory/system_memory.h"
#include "sanitizers/config/ignored_by_tsan.h"
#include "sanitizers/seams/real_threads.h"
#include "sanitizers/seams/situations.h"

namespace temper {
namespace {

// The kernel observer of a workload's runtimes. It checks each plan, injects faults, fills outputs
// with the marker, and names the running kernel in the report of a memory fault.
class KernelWatch final : public KernelObserver {
 public:
  KernelWatch(std::shared_ptr<FaultInjector> faults, Journal& journal)
      : faults_(std::move(faults)), journal_(journal) {}

  void BeforePlan(const Plan& plan) override {
    const IgnoredByTsan ignored_by_tsan;
    std::optional<Finding> finding = CheckPlan(plan);
    if (finding) saw_bad_plan_.store(true, std::memory_order_relaxed);
    journal_.Report(std::move(finding));
  }

  absl::Status BeforePrepare(const KernelCall& call) override {
    ABSL_RETURN_IF_ERROR(faults_->Pass(Fault::At::kPrepare));
    BeginLocatingFaults(call);
    return absl::OkStatus();
  }
  void AfterPrepare(const KernelCall&, const absl::Status&) override { EndLocatingFaults(); }

  absl::Status BeforeLaunch(const KernelCall& call) override {
    if (saw_bad_plan_.load(std::memory_order_relaxed)) return RefuseBadPlan();
    ABSL_RETURN_IF_ERROR(faults_->Pass(Fault::At::kLaunch));
    NoteLaunch(call);
    Mark(call);
    BeginLocatingFaults(call);
    return absl::OkStatus();
  }
  void AfterLaunch(const KernelCall&, const absl::Status&) override { EndLocatingFaults(); }

 private:
  const std::shared_ptr<FaultInjector> faults_;
  Journal& journal_;
  std::atomic<bool> saw_bad_plan_ = false;
};

std::shared_ptr<Scheduler> SchedulerFor(const Schedule& schedule,
                                        const CaseEnvironment& environment) {
  if (schedule.strategy == Schedule::Strategy::kFree) return nullptr;
  return std::make_shared<Scheduler>(
      schedule, environment.listener,
      environment.custom_kernels.empty() ? OrdinaryCalls::kNone : OrdinaryCalls::kOfLabeledWork);
}

}  // namespace

Workload::Workload(const Case& c, const Schedule& schedule, const CaseEnvironment& environment)
    : case_(c),
      environment_(environment),
      scheduler_(SchedulerFor(schedule, environment)),
      threading_(scheduler_ != nullptr ? scheduler_ : RealThreads(schedule.seed, !c.process)),
      faults_(std::make_shared<FaultInjector>(c.faults)),
      runtime_threading_(std::make_shared<WatchedThreading>(threading_, faults_)),
      table_(c, *threading_) {}

absl::StatusOr<std::shared_ptr<Runtime>> Workload::NewRuntime(History& history) {
  const CaseRuntime& settings = history.settings;
  const std::shared_ptr<WatchedMemory> memory = NewMemory(settings);
  const bool simulated = settings.device == Device::kSimGpu;
  const std::shared_ptr<WatchedMemory> gpu_memory = simulated ? NewMemory(settings) : nullptr;
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<GpuDriver> gpu,
                        simulated ? NewSimGpu(settings, gpu_memory) : OpenDevice(settings.device));
  RuntimeOptions options =
      RuntimeOptionsOf(settings, {.gpu = std::move(gpu),
                                  .threading = runtime_threading_,
                                  .memory = memory,
                                  .observer = std::make_shared<KernelWatch>(faults_, journal_),
                                  .files = files_});
  history.record = &watch_.Attach(options);
  options.observer =
      ScheduleCustomKernels(environment_.custom_kernels, std::move(options.observer));
  ABSL_ASSIGN_OR_RETURN(
      std::shared_ptr<Runtime> runtime,
      Runtime::Create(WorkloadRegistry(case_, environment_.registry), std::move(options)));
  journal_.UnderLock(
      [&] { history.audit = &audits_.emplace_back(settings, memory, runtime->allocator()); });
  journal_.Report(history.audit->CheckLimit(runtime->allocator()->limit_bytes()));
  if (simulated) {
    const std::shared_ptr<Allocator>& pool = runtime->gpu()->allocator();
    const MemoryAudit* audit = nullptr;
    journal_.UnderLock([&] { audit = &audits_.emplace_back(settings, gpu_memory, pool); });
    journal_.Report(audit->CheckLimit(pool->limit_bytes()));
  }
  return runtime;
}

std::shared_ptr<WatchedMemory> Workload::NewMemory(const CaseRuntime& settings) const {
  const std::shared_ptr<RawMemory> guarded = environment_.Guarded(settings.guard);
  std::optional<MemoryInfo> bounds;
  if (settings.device_total != 0)
    bounds = {static_cast<size_t>(settings.device_total),
              static_cast<size_t>(settings.device_free)};
  return std::make_shared<WatchedMemory>(guarded != nullptr ? guarded : SystemMemory(), faults_,
                                         bounds);
}

std::shared_ptr<GpuDriver> Workload::NewSimGpu(const CaseRuntime& settings,
                                               std::shared_ptr<RawMemory> memory) {
  const auto gpu = std::make_shared<SimGpu>(
      SimGpuOptions{std::move(memory), NewMemory({.guard = settings.guard}), faults_, threading_});
  journal_.UnderLock([&] { gpus_.push_back(gpu); });
  return gpu;
}

int Workload::unjoined_threads() const { return runtime_threading_->unjoined_threads(); }

void Workload::CreateMainRuntime() {
  StepThread thread(*this, "the main runtime");
  table_.Define(kMainRuntime, CreateRuntime(StepContext(thread), case_.runtime));
}

void Workload::RunThreads() {
  std::vector<std::unique_ptr<Thread>> threads;  // Destroying them joins them.
  for (const Steps& steps : case_.threads) {
    const auto run = [this, &steps, number = threads.size() + 1] {
      StepThread(*this, absl::StrCat("thread ", number)).Run(steps);
    };
    threads.push_back(threading_->Spawn("client", run).value());
  }
}

std::shared_ptr<void> Workload::HoldOpen() {
  if (case_.process) return nullptr;  // Such a case ends with its work in flight.
  const auto add = [this](int amount) {
    const MonitorLock lock(*holds_monitor_);
    holds_ += amount;
    if (holds_ == 0) holds_monitor_->NotifyAll();
  };
  add(1);
  return {nullptr, [add](void*) { add(-1); }};
}

void Workload::AwaitHolds() {
  const MonitorLock lock(*holds_monitor_);
  while (holds_ > 0) holds_monitor_->Wait();
}

Verdict Workload::Finish(SerialRunner& serial) {
  CheckRemainingHandles(*this);
  faults_->Disarm();
  if (!case_.faults.empty()) RepeatWorkAfterFaults(*this);

  std::shared_ptr<Allocator> pool;
  if (const auto main = std::static_pointer_cast<RuntimeHandle>(table_.Get(kMainRuntime)))
    pool = main->runtime->allocator();
  watch_.AwaitIdleEngines();
  {
    const EngineWatch::StepScope scope(watch_);
    table_.Clear();
  }
  AwaitHolds();
  watch_.AwaitIdleEngines();
  CheckThatANewEngineJoinsThreads();
  JoinAbandonedThreads();
  for (const std::shared_ptr<SimGpu>& gpu : gpus_) gpu->Stop();
  if (pool != nullptr)
    journal_.Report(audits_.front().CheckRecovered(*std::exchange(pool, nullptr)));
  if (scheduler_ != nullptr) scheduler_->Finish();
  journal_.Add(Journal::kLast, "the trainers",
               [this](SerialRunner& runner) { return training_.Check(runner, *files_); });
  journal_.Add(Journal::kLast, "the stores", [this](SerialRunner&) { return CheckStores(); });
  if (Verdict verdict = journal_.Verify(serial, /*in_flight=*/false); !IsClean(verdict))
    return verdict;
  if (std::optional<Finding> finding = FindLeftThreads()) return finding;
  return FindLeftMemory();
}

// All work has ended, so any thread that is left is a worker of an engine that a task has dropped.
void Workload::CheckThatANewEngineJoinsThreads() {
  if (!watch_.sees_standstills() || unjoined_threads() == 0) return;
  watch_.Settle();
  TEMPER_CHECK(Engine::Create(threading_, {.placement = Placement::kInline}).ok());
  journal_.Report(FindLeftThreads());
}

std::optional<Finding> Workload::CheckStores() const {
  for (const StoreRecord& record : stores_) {
    if (std::optional<Finding> finding = record.Check()) return finding;
  }
  return std::nullopt;
}

Verdict Workload::VerifyInFlight() {
  auto serial = std::make_unique<SerialRunner>(WorkloadRegistry(case_, environment_.registry),
                                               case_, environment_.custom_kernels);
  Verdict verdict = journal_.Verify(*serial, /*in_flight=*/true);
  // The runner keeps tensors of threads that still run. It got them under the journal's lock,
  // which TSan does not see, so TSan must not see it drop them either.
  const IgnoredByTsan ignored_by_tsan;
  serial.reset();
  return verdict;
}

std::optional<Finding> Workload::FindLeftThreads() const {
  const int threads = unjoined_threads();
  if (threads == 0) return std::nullopt;
  return Finding{"leak: runtime thread", absl::StrCat(threads, " workers were never joined")};
}

std::optional<Finding> Workload::FindLeftMemory() const {
  for (const MemoryAudit& audit : audits_) {
    if (std::optional<Finding> finding = audit.CheckBudget()) return finding;
    if (std::optional<Finding> finding = audit.CheckEmpty()) return finding;
  }
  for (const std::shared_ptr<SimGpu>& gpu : gpus_) {
    if (std::optional<Finding> finding = gpu->FindLeftovers()) return finding;
  }
  return std::nullopt;
}

}  // namespace temper

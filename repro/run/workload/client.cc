#include "repro/run/workload/client.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <utility>

#include "absl/strings/match.h"

#include "repro/oracles/skips.h"
#include "runtime/base/process.h"

namespace temper {
namespace {

using Action = Step::Action;

constexpr int kChildSeconds = 20;  // For a hang that the scheduler cannot see.

void Close(const Step& step, Handle& handle) {
  handle.history->closing.Set();
  if (!step.drain || step.on.kind == HandleKind::kSession) handle.history->cancelling.Set();
  if (step.on.kind == HandleKind::kSession) {
    static_cast<SessionHandle&>(handle).session->Close();
  } else if (step.on.kind == HandleKind::kQueue) {
    static_cast<QueueHandle&>(handle).queue->Close();
  } else if (step.on.kind == HandleKind::kStore) {
    static_cast<StoreHandle&>(handle).store->Finalize();
  } else {
    static_cast<RuntimeHandle&>(handle).runtime->Close(step.drain ? Unfinished::kDrain
                                                                  : Unfinished::kCancel);
    if (!TaskScope::InAny()) handle.history->quiet.Set();
  }
  handle.history->closed.Set();
}

void Cancel(FutureHandle& handle) {
  handle.history->cancelling.Set();
  if (handle.task != nullptr) handle.history->runtime().cancelled_task.Set();
  handle.future.Cancel();
}

void Overwrite(ResultHandle& result) {
  for (auto& [name, tensor] : result.tensors)
    std::ranges::fill(tensor.mutable_bytes(), std::byte{1});
  result.snapshot = Snapshot(result.tensors);
}

std::optional<Finding> CheckUnchanged(const ResultHandle& result) {
  for (const auto& [name, tensor] : result.tensors) {
    if (auto finding = CheckSameBits("changed-result", name, result.snapshot.at(name), tensor))
      return finding;
  }
  return std::nullopt;
}

}  // namespace

void ExitUnlessClean(const Verdict& verdict) {
  if (!IsClean(verdict)) _exit(Conclude(verdict));
}

void Client::Run(const Steps& steps) {
  // Once the process is exiting, the statics that further steps would need are going.
  for (size_t index = 0; index < steps.size() && !workload_.exiting(); ++index) {
    const Step& step = steps[index];
    place_ = absl::StrCat(name_, ", step ", index + 1);
    missed_a_name_ = false;
    Defined defined = Take(step);
    if (missed_a_name_) CountSkip("step: a handle that it uses was refused or dropped");
    if (!missed_a_name_) NoteStep(step, StepEvent::kTaken);
    if (!defined.ok()) workload_.journal().Report(InContext(defined.status(), place_));
    if (step.as.empty()) continue;
    std::shared_ptr<Handle> handle = std::move(defined).value_or(nullptr);
    if (own_) {
      (*own_)[step.as] = std::move(handle);
    } else {
      workload_.table().Define(step.as, std::move(handle));
    }
  }
}

void Client::SettleAll() {
  for (const auto& future : workload_.table().Named<FutureHandle>()) Wait({}, *future);
  for (const auto& tensor : workload_.table().Named<TensorHandle>()) Read(*tensor);
}

std::shared_ptr<Handle> Client::Find(std::string_view name) {
  std::shared_ptr<Handle> handle = own_ ? (*own_)[std::string(name)] : workload_.table().Get(name);
  missed_a_name_ = missed_a_name_ || handle == nullptr;
  return handle;
}

Client::Defined Client::Take(const Step& step) {
  if (step.action == Action::kDrop) {
    Drop(step);
    return nullptr;
  }
  const std::shared_ptr<Handle> subject = step.has_subject() ? Find(step.on.name) : nullptr;
  if (step.has_subject() && subject == nullptr) return nullptr;
  switch (step.action) {
    case Action::kCreate:
      return CreateRuntime(step.with);
    case Action::kCompile:
      return Compile(step, static_cast<RuntimeHandle&>(*subject));
    case Action::kRun:
    case Action::kSubmit: {
      ABSL_ASSIGN_OR_RETURN(
          const std::shared_ptr<Handle> session,
          step.graph.empty() ? subject : Compile(step, static_cast<RuntimeHandle&>(*subject)));
      return session == nullptr ? nullptr
                                : RunOrSubmit(step, static_cast<SessionHandle&>(*session));
    }
    case Action::kWait:
      return Wait(step, static_cast<FutureHandle&>(*subject));
    case Action::kEager:
      return IssueGraph(step, static_cast<RuntimeHandle&>(*subject));
    case Action::kTask:
      NoteStep(step, StepEvent::kTaken);  // It runs even if its own steps lack a name.
      return SubmitTask(step, static_cast<RuntimeHandle&>(*subject));
    case Action::kAlloc:
      return Allocate(step, static_cast<RuntimeHandle&>(*subject));
    case Action::kTrim:
      Trim(static_cast<RuntimeHandle&>(*subject));
      break;
    case Action::kTrainer:
      return NewTrainer(step, static_cast<RuntimeHandle&>(*subject));
    case Action::kQueue:
      return NewQueue(step, static_cast<RuntimeHandle&>(*subject));
    case Action::kStore:
      return NewStore(step, static_cast<RuntimeHandle&>(*subject));
    case Action::kTrain:
      TrainAndNote(step, static_cast<TrainerHandle&>(*subject));
      break;
    case Action::kSave:
      return Save(step, static_cast<TrainerHandle&>(*subject));
    case Action::kPull:
      if (step.on.kind == HandleKind::kQueue) PullBatch(step, static_cast<QueueHandle&>(*subject));
      if (step.on.kind == HandleKind::kStore)
        ABSL_RETURN_IF_ERROR(PullParameters(step, static_cast<StoreHandle&>(*subject)));
      break;
    case Action::kReset:
      Reset(step, static_cast<QueueHandle&>(*subject));
      break;
    case Action::kPush:
      ABSL_RETURN_IF_ERROR(Push(step, static_cast<StoreHandle&>(*subject)));
      break;
    case Action::kRead:
      if (step.on.kind == HandleKind::kBuffer)
        Report(static_cast<BufferHandle&>(*subject).CheckContents());
      if (step.on.kind == HandleKind::kRuntime)
        ReadMemoryReports(static_cast<RuntimeHandle&>(*subject));
      if (step.on.kind == HandleKind::kTensor) Read(static_cast<TensorHandle&>(*subject));
      if (step.on.kind == HandleKind::kResult)
        Report(CheckUnchanged(static_cast<ResultHandle&>(*subject)));
      break;
    case Action::kOverwrite:
      Overwrite(static_cast<ResultHandle&>(*subject));
      break;
    case Action::kCancel:
      Cancel(static_cast<FutureHandle&>(*subject));
      break;
    case Action::kClose:
      Close(step, *subject);
      break;
    case Action::kThread:
      workload_.threading()
          .Spawn("client", [&] { Client(workload_, place_).Run(step.steps); })
          .value()
          .reset();
      break;
    case Action::kFork:
      Fork(step);
      break;
    case Action::kExit:
      Exit();
      break;
    case Action::kDrop:
      break;
  }
  return nullptr;
}

std::shared_ptr<RuntimeHandle> Client::CreateRuntime(const CaseRuntime& settings) {
  auto handle = std::make_shared<RuntimeHandle>();
  handle->history = std::make_shared<History>(settings);
  absl::StatusOr<std::shared_ptr<Runtime>> runtime = workload_.NewRuntime(*handle->history);
  if (!runtime.ok()) {
    if (!IsExcused(runtime.status(), *handle->history))
      Report(Finding{"unexpected-error: create", runtime.status().ToString()});
    return nullptr;
  }
  handle->runtime = *std::move(runtime);
  workload_.test_case().ForEachStep([&](const Step& step) {
    for (const std::vector<std::string>* names : {&step.reads, &step.writes}) {
      for (const std::string& name : *names) {
        if (!handle->variables.contains(name))
          handle->variables[name] =
              std::make_shared<Variable>(handle->runtime->engine().NewResource());
      }
    }
    if (step.action != Action::kEager) return;
    const int opset = workload_.test_case().graphs.at(step.graph).graph.opset;
    if (!handle->eager.contains(opset))
      handle->eager[opset] =
          Eager::Create(handle->runtime, {.opset = opset, .kernels = settings.kernels}).value();
  });
  return handle;
}

void Client::TrainAndNote(const Step& step, const TrainerHandle& trainer) {
  const auto batches_taken = [&] {
    int64_t count = 0;
    workload_.journal().UnderLock([&] { count = std::ssize(trainer.record->taken); });
    return count;
  };
  const int64_t before = batches_taken();
  Train(step, trainer);
  const int64_t taken = batches_taken() - before;
  if (taken > 0) NoteStep(step, StepEvent::kSucceeded);
  // The one loss that a step states is that of its last batch, and the queue may end before that.
  if (taken >= step.count && step.expect.size() == 1 &&
      step.expect.begin()->second.literal.present())
    NoteStep(step, StepEvent::kOutputsCompared);
}

void Client::Drop(const Step& step) {
  if (own_) {
    own_->erase(step.on.name);
  } else {
    workload_.table().Take(step.on.name);
  }
}

void Client::Fork(const Step& step) {
  for (const std::string& name : NamesUsed(step)) Find(name);
  pid_t child = -1;
  workload_.journal().UnderLock([&] { child = fork(); });
  TEMPER_CHECK(child >= 0);
  if (child == 0) {
    alarm(kChildSeconds);
    workload_.forked().Set();
    if (workload_.scheduler() != nullptr) workload_.scheduler()->ForgetOtherThreads();
    Client heir(workload_, place_ + ", forked", workload_.table().TakeAllWithoutLocks());
    heir.Run(step.steps);
    heir.own_->clear();
    heir.Exit();
    _exit(0);  // The parent was exiting already.
  }
  if (int status = 0; waitpid(child, &status, 0) != child || status != 0)
    Report(Finding{"forked-child-failed", absl::StrCat("its wait status is ", status)});
}

void Client::Exit() {
  if (workload_.exiting().Set()) return;
  ExitUnlessClean(workload_.VerifyInFlight());
  std::exit(0);
}

bool Client::IsExcused(const absl::Status& status, History& history) const {
  const auto says = [&](std::string_view text) {
    return absl::StrContains(status.message(), text);
  };
  const bool ending = workload_.exiting() || history.Has(&History::closing);
  if (FaultInjector::Caused(status))
    return !after_faults_ || FaultInjector::Caused(status, Fault::At::kDevice);
  if (absl::IsCancelled(status)) return workload_.exiting() || history.Has(&History::cancelling);
  if (absl::IsResourceExhausted(status)) {
    // Whoever writes a case with one thread and no fault can tell which steps will be short of
    // memory.
    const Case& c = workload_.test_case();
    const bool foreseeable = !c.valid && c.threads.size() == 1 && c.faults.empty();
    return !foreseeable && history.settings.is_tight() && says("requested") && says("memory_limit");
  }
  return absl::IsFailedPrecondition(status) &&
         ((ending && (says("is closed") || says("is exiting"))) ||
          (workload_.forked() && says("fork")) || (TaskScope::InAny() && says("may not wait")));
}

}  // namespace temper

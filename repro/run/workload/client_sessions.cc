// The steps that compile and run graphs.
#include <set>
#include <utility>

#include "absl/strings/match.h"

#include "repro/oracles/skips.h"
#include "repro/run/workload/client.h"
#include "runtime/base/process.h"

namespace temper {
namespace {

absl::StatusOr<std::vector<Tensor>> RunSerially(const RunRequest& run, const CaseRuntime& settings,
                                                SerialRunner& serial) {
  ABSL_ASSIGN_OR_RETURN(const auto session, serial.Compile(run.source, settings));
  return session->Run(run.inputs);
}

Verdict CompareWithSerial(const RunRequest& run, const TensorMap& outputs,
                          const CaseRuntime& settings, SerialRunner& serial) {
  const absl::StatusOr<std::vector<Tensor>> expected = RunSerially(run, settings, serial);
  if (!expected.ok())
    return Finding{"error-lost", absl::StrCat("it succeeded, but serial execution gives ",
                                              expected.status().ToString())};
  for (const auto& [name, tensor] : ByPort(run.source.SessionOutputs(), *expected)) {
    const std::string what = absl::StrCat("output '", name, "'");
    if (!outputs.contains(name)) return Finding{"differs-from-serial: run", what + " is missing"};
    if (auto finding = CheckSameBits("differs-from-serial: run", what, tensor, outputs.at(name)))
      return finding;
  }
  NoteStep(run.step, StepEvent::kOutputsCompared);
  return CheckExpected(run.expected, outputs);
}

std::shared_ptr<ResultHandle> ResultOf(const RunRequest& run, const std::vector<Tensor>& outputs) {
  auto result = std::make_shared<ResultHandle>();
  result->tensors = ByPort(run.source.SessionOutputs(), outputs);
  result->snapshot = Snapshot(result->tensors);
  return result;
}

}  // namespace

Client::Defined Client::Compile(const Step& step, const RuntimeHandle& runtime) {
  auto handle = std::make_shared<SessionHandle>();
  const CaseRuntime& settings = runtime.history->settings;
  const CaseGraph& source = workload_.test_case().graphs.at(step.graph);
  handle->history = std::make_shared<History>(settings, runtime.history);
  handle->source = &source;
  ABSL_ASSIGN_OR_RETURN(Graph graph,
                        CaseData(workload_.test_case(), {})
                            .ForSession(source, runtime.runtime->environment().registry));
  // As loading does, so that the weights count in the budget and get guard pages.
  for (Value& value : graph.values) {
    absl::StatusOr<Tensor> weight = value.constant.Clone(runtime.runtime->allocator().get());
    if (!weight.ok()) {
      SettleError(step, weight.status(), *runtime.history,
                  [](SerialRunner&) { return absl::OkStatus(); });
      return nullptr;
    }
    value.constant = *std::move(weight);
  }
  const bool must_be_refused = runtime.history->IsEnded();
  auto session = Session::Compile(runtime.runtime, std::move(graph), {.kernels = settings.kernels});
  if (!session.ok()) {
    SettleError(step, session.status(), *runtime.history,
                [&](SerialRunner& serial) { return serial.Compile(source, settings).status(); });
    return nullptr;
  }
  if (must_be_refused) Report(Finding{"use-after-close", "a closed runtime compiled a graph"});
  if (step.error && step.action == Step::Action::kCompile)
    Report(CheckStatedError(*step.error, session.status()));
  handle->session = *std::move(session);
  return handle;
}

std::optional<ByName<TensorMap>> Client::ResultsFor(const Step& step) {
  ByName<TensorMap> results;
  for (const ByName<CaseTensor>* tensors : {&step.inputs, &step.expect}) {
    for (const auto& [name, tensor] : *tensors) {
      if (tensor.from.empty()) continue;
      const auto result = FindAs<ResultHandle>(tensor.from_result());
      if (result == nullptr) return std::nullopt;
      results[tensor.from_result()] = result->tensors;
    }
  }
  return results;
}

Client::Defined Client::RunOrSubmit(const Step& step, const SessionHandle& session) {
  const std::optional<ByName<TensorMap>> results = ResultsFor(step);
  if (!results) return nullptr;
  const CaseData data(workload_.test_case(), *results);
  ABSL_ASSIGN_OR_RETURN(const TensorMap inputs, data.Inputs(step, *session.source));
  ABSL_ASSIGN_OR_RETURN(const TensorMap expected, data.Expected(step));
  auto run = std::make_shared<const RunRequest>(step, *session.source, Snapshot(inputs),
                                                Snapshot(expected), session.history->IsEnded());
  if (step.action == Step::Action::kRun)
    return SettleRun(std::move(run), *session.history, session.session->Run(inputs));
  auto handle = std::make_shared<FutureHandle>(session.session->Submit(inputs));
  handle->history = std::make_shared<History>(session.history->settings, session.history);
  handle->run = std::move(run);
  return handle;
}

std::shared_ptr<Handle> Client::SettleRun(std::shared_ptr<const RunRequest> run, History& history,
                                          const absl::StatusOr<std::vector<Tensor>>& outputs) {
  const CaseRuntime& settings = history.settings;
  if (!outputs.ok()) {
    SettleError(run->step, outputs.status(), history, [run, &settings](SerialRunner& serial) {
      return RunSerially(*run, settings, serial).status();
    });
    return nullptr;
  }
  NoteStep(run->step, StepEvent::kSucceeded);
  if (run->must_be_refused)
    Report(Finding{"use-after-close", "a run succeeded after its session or runtime was closed"});
  if (run->step.error) Report(CheckStatedError(*run->step.error, outputs.status()));
  std::shared_ptr<ResultHandle> result = ResultOf(*run, *outputs);
  CheckLater(Journal::kAnyTime,
             [request = std::move(run), seen = result->snapshot, &settings](SerialRunner& serial) {
               return CompareWithSerial(*request, seen, settings, serial);
             });
  return result;
}

void Client::CheckStated(const Step& step, const absl::Status& status, History& history) {
  NoteIfStated(step, status);
  // Another error may come first if a fault, a shortage or another thread can cause one.
  const bool may_differ = FaultInjector::Caused(status) || absl::IsResourceExhausted(status) ||
                          workload_.exiting() || workload_.test_case().threads.size() > 1;
  if (!step.error) return;
  if (may_differ && IsExcused(status, history))
    return CountSkip("stated error: a fault, a shortage or another thread caused an earlier one");
  Report(CheckStatedError(*step.error, status));
}

void Client::SettleError(const Step& step, const absl::Status& status, History& history,
                         std::function<absl::Status(SerialRunner&)> serially) {
  CheckStated(step, status, history);
  if (step.error) return;
  if (IsExcused(status, history))
    return CountSkip("result: the step met a fault, a shortage, a cancellation or a close");
  NoteRefusal(step, status);
  CheckLater(
      Journal::kAnyTime,
      [&step, failure = Failure(status), redo = std::move(serially),
       valid = workload_.test_case().valid || after_faults_](SerialRunner& serial) -> Verdict {
        if (absl::IsInternal(failure.status())) return InternalError(failure.status());
        if (!IsBadInput(failure.status()) || redo(serial).ok()) {
          return Finding{absl::StrCat("unexpected-error: ",
                                      Step::kActionNames[static_cast<size_t>(step.action)]),
                         failure.status().ToString()};
        }
        if (!valid) return failure.status();
        CountSkip("result: serial execution refuses the step too");
        return std::nullopt;
      });
}

std::shared_ptr<Handle> Client::Wait(const Step& step, FutureHandle& future) {
  const absl::Duration timeout =
      step.timeout_us ? absl::Microseconds(*step.timeout_us) : absl::InfiniteDuration();
  if (future.history->runtime().quiet && !future.future.ready())
    Report(Finding{"unfinished-future", "it is not ready although its runtime has been closed"});
  const absl::Duration start = workload_.threading().Now();
  const absl::Status status = future.future.Wait(timeout);
  if (absl::IsDeadlineExceeded(status)) {
    if (workload_.threading().Now() - start < timeout)
      Report(Finding{"early-timeout", status.ToString()});
    return nullptr;
  }
  const bool refused = absl::StrContains(status.message(), "fork") ||
                       absl::StrContains(status.message(), "may not wait");
  if (refused && IsExcused(status, *future.history)) {
    CheckStated(step, status, *future.history);
    return nullptr;
  }

  std::optional<Finding> changed;
  bool first = false;
  workload_.journal().UnderLock([&] {
    first = !future.first_outcome;
    if (first) future.first_outcome = status.ToString();
    if (*future.first_outcome != status.ToString())
      changed = {"completed-twice",
                 absl::StrCat("first ", *future.first_outcome, ", then ", status.ToString())};
  });
  Report(changed);
  CheckStated(step, status, *future.history);
  if (future.run != nullptr) NoteIfStated(future.run->step, status);
  if (future.task != nullptr) SettleTask(future, status);
  if (future.saved_file) SettleSave(future, status);
  if (future.run == nullptr || (!status.ok() && (step.error || !first))) return nullptr;
  // By a later wait, the owner of an earlier result may have changed the elements.
  return first ? SettleRun(future.run, *future.history, future.future.Get())
               : ResultOf(*future.run, *future.future.Get());
}

void Client::RunAgain() {
  after_faults_ = true;
  std::shared_ptr<RuntimeHandle> runtime = FindAs<RuntimeHandle>(kMainRuntime);
  if (runtime == nullptr) runtime = CreateRuntime(workload_.test_case().runtime);
  ByName<const Step*> compiles;
  std::set<std::string> repeated;
  for (const Steps& steps : workload_.test_case().threads) {
    for (const Step& step : steps) {
      if (step.action == Step::Action::kCompile) compiles[step.as] = &step;
    }
  }
  for (const Steps& steps : workload_.test_case().threads) {
    for (const Step& step : steps) {
      const bool runs = step.action == Step::Action::kRun || step.action == Step::Action::kSubmit;
      // Results and tensors that a step uses may have changed since.
      if (NamesUsed(step).size() > 1) continue;
      if (step.action == Step::Action::kEager && !step.error && runtime != nullptr &&
          repeated.insert("eager " + step.graph).second) {
        if (const auto tensor = IssueGraph(step, *runtime).value_or(nullptr))
          Read(static_cast<TensorHandle&>(*tensor));
      }
      if (!runs || (step.graph.empty() && !compiles.contains(step.on.name))) continue;
      if (step.error || !repeated.insert(step.graph + step.on.name).second) continue;
      // The session itself if it has survived, or else a new one.
      Defined session = step.graph.empty() ? Find(step.on.name) : nullptr;
      if (*session == nullptr && runtime != nullptr)
        session = Compile(step.graph.empty() ? *compiles[step.on.name] : step, *runtime);
      if (!session.ok() || *session == nullptr) continue;
      const auto outcome =
          RunOrSubmit(step, static_cast<SessionHandle&>(**session)).value_or(nullptr);
      if (const auto future = std::dynamic_pointer_cast<FutureHandle>(outcome)) Wait({}, *future);
    }
  }
}

}  // namespace temper

#include "repro/run/steps/sessions.h"

#include <algorithm>
#include <utility>

#include "repro/run/fresh_comparison.h"
#include "repro/run/steps/futures.h"
#include "repro/run/workload/kernel_tracker.h"
#include "runtime/op/dispatch.h"

namespace temper {
namespace {

// All that is needed to repeat a run serially. Its tensors are copies on the heap.
struct RunRequest {
  const Step& step;
  const CaseGraph& source;
  TensorMap inputs;
  TensorMap expected;
  bool must_be_refused;  // The session or its runtime was closed before the run began.
};

absl::StatusOr<std::vector<Tensor>> RunSerially(const RunRequest& run, const CaseRuntime& settings,
                                                SerialRunner& serial) {
  return serial.Run(run.source, run.inputs, settings);
}

Verdict CompareWithSerial(const RunRequest& run, const TensorMap& outputs,
                          const CaseRuntime& settings, SerialRunner& serial) {
  const absl::StatusOr<std::vector<Tensor>> expected = RunSerially(run, settings, serial);
  if (!expected.ok())
    return Finding{"error-lost", absl::StrCat("it succeeded, but serial execution gives ",
                                              StatusText(expected.status()))};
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

// Judges a run that has ended, and returns its result. `context` is that of the run's own step.
std::shared_ptr<Handle> CheckRun(const StepContext& context, std::shared_ptr<const RunRequest> run,
                                 History& history,
                                 const absl::StatusOr<std::vector<Tensor>>& outputs) {
  const CaseRuntime& settings = history.settings;
  if (!outputs.ok()) {
    context.CheckFailure(outputs.status(), history, [run, &settings](SerialRunner& serial) {
      return RunSerially(*run, settings, serial).status();
    });
    return nullptr;
  }
  context.Note(StepEvent::kSucceeded);
  if (run->must_be_refused)
    context.Report(
        Finding{"use-after-close", "a run succeeded after its session or runtime was closed"});
  context.CheckStatedError(absl::OkStatus(), history);
  std::shared_ptr<ResultHandle> result = ResultOf(*run, *outputs);
  context.CheckLater(Journal::kAnyTime, [request = std::move(run), seen = result->snapshot,
                                         &settings](SerialRunner& serial) {
    return CompareWithSerial(*request, seen, settings, serial);
  });
  return result;
}

struct RunFuture final : FutureHandle {
  using FutureHandle::FutureHandle;

  std::shared_ptr<Handle> CheckOutcome(const StepContext& wait, const absl::Status& status,
                                       bool is_first_wait) override {
    NoteIfStated(run->step, status);
    if (!status.ok() && (wait.step().error() || !is_first_wait)) return nullptr;
    // Only the first wait checks the outputs, since their owner may change them afterwards.
    return is_first_wait ? CheckRun(wait.For(run->step), run, *history, future.Get())
                         : ResultOf(*run, *future.Get());
  }

  std::shared_ptr<const RunRequest> run;
};

// These two lend the inputs to the run, and take them back as soon as it is seen to be over.
absl::StatusOr<std::vector<Tensor>> WatchedRun(const StepContext& context,
                                               const SessionHandle& session, TensorMap inputs) {
  EngineWatch& watch = context.watch();
  JobRecord& job = watch.AddJob(session.history, /*is_run=*/true);
  const TensorMap lent = LendInputs(std::move(inputs), watch, job);
  absl::StatusOr<std::vector<Tensor>> outputs = session.session->Run(lent);
  watch.NoteReturn(job);
  watch.NoteOutcome(job, outputs.status());
  return outputs;
}

std::shared_ptr<RunFuture> WatchedSubmit(const StepContext& context, const SessionHandle& session,
                                         TensorMap inputs) {
  EngineWatch& watch = context.watch();
  const std::shared_ptr<History> history = History::OwnedBy(session.history);
  JobRecord& job = watch.AddJob(history, /*is_run=*/false);
  std::shared_ptr<RunFuture> handle;
  const auto submit = [&] {
    handle = std::make_shared<RunFuture>(
        session.session->Submit(LendInputs(std::move(inputs), watch, job)));
  };
  const bool is_inline = history->settings.engine == Placement::kInline;
  is_inline ? submit() : watch.ExpectNoWait("submit", submit);
  watch.NoteReturn(job);
  if (is_inline) watch.NoteReady(job);
  handle->history = history;
  handle->job = &job;
  return handle;
}

}  // namespace

void SessionHandle::Close(bool /*drain*/) {
  history->cancelling.Set();  // A session cannot drain.
  session->Close();
}

void ResultHandle::Read(const StepContext& context) const {
  for (const auto& [name, tensor] : tensors)
    context.Report(CheckSameBits("changed-result", name, snapshot.at(name), tensor));
}

std::optional<ByName<TensorMap>> FindResults(const StepContext& context) {
  ByName<TensorMap> results;
  for (const ByName<CaseTensor>* tensors : {&context.step().inputs(), &context.step().expect()}) {
    for (const auto& [name, tensor] : *tensors) {
      if (tensor.from.empty()) continue;
      const auto result = context.Find<ResultHandle>(tensor.from_result());
      if (result == nullptr) return std::nullopt;
      results[tensor.from_result()] = result->tensors;
    }
  }
  return results;
}

HandleOr CompileGraph(const StepContext& context, const RuntimeHandle& runtime) {
  auto handle = std::make_shared<SessionHandle>();
  const CaseRuntime& settings = runtime.history->settings;
  const CaseGraph& source = context.test_case().graphs.at(context.step().graph());
  handle->history = History::OwnedBy(runtime.history);
  handle->source = &source;
  ABSL_ASSIGN_OR_RETURN(Graph graph,
                        CaseData(context.test_case(), {})
                            .ForSession(source, runtime.runtime->environment().registry));
  // The weights go into the runtime's memory, as a loaded model's do. There they count in the
  // budget and get guard pages.
  for (Value& value : graph.values) {
    absl::StatusOr<Tensor> weight = value.constant.Clone(runtime.runtime->allocator().get());
    if (!weight.ok()) {
      context.CheckFailure(weight.status(), *runtime.history,
                           [](SerialRunner&) { return absl::OkStatus(); });
      return nullptr;
    }
    value.constant = *std::move(weight);
  }
  TrackWeights(graph, context.watch(), handle->history);
  const bool must_be_refused = runtime.history->MustRefuseWork();
  auto session = Session::Compile(runtime.runtime, std::move(graph), SessionOptionsOf(settings));
  if (!session.ok()) {
    context.CheckFailure(session.status(), *runtime.history, [&](SerialRunner& serial) {
      return serial.Compile(source, settings).status();
    });
    return nullptr;
  }
  if (must_be_refused)
    context.Report(Finding{"use-after-close", "a closed runtime compiled a graph"});
  // The error that a run states may still come from the run itself.
  if (!context.step().is_run()) context.CheckStatedError(absl::OkStatus(), *runtime.history);
  handle->session = *std::move(session);
  return handle;
}

HandleOr RunOrSubmit(const StepContext& context, const SessionHandle& session) {
  const Step& step = context.step();
  const std::optional<ByName<TensorMap>> results = FindResults(context);
  if (!results) return nullptr;
  const CaseData data(context.test_case(), *results);
  ABSL_ASSIGN_OR_RETURN(TensorMap inputs, data.Inputs(step, *session.source));
  ABSL_ASSIGN_OR_RETURN(const TensorMap expected, data.Expected(step));
  auto run =
      std::make_shared<const RunRequest>(step, *session.source, Snapshot(inputs),
                                         Snapshot(expected), session.history->MustRefuseWork());
  if (!step.Is<SubmitStep>())
    return CheckRun(context, std::move(run), *session.history,
                    WatchedRun(context, session, std::move(inputs)));
  std::shared_ptr<RunFuture> handle = WatchedSubmit(context, session, std::move(inputs));
  handle->run = std::move(run);
  return handle;
}

HandleOr Take(const StepContext& context, const CompileStep& /*step*/) {
  return CompileGraph(context, context.subject<RuntimeHandle>());
}

HandleOr Take(const StepContext& context, const RunStep& /*step*/) {
  return RunOrSubmit(context, context.subject<SessionHandle>());
}

HandleOr Take(const StepContext& context, const RunGraphStep& /*step*/) {
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<Handle> session,
                        CompileGraph(context, context.subject<RuntimeHandle>()));
  if (session == nullptr) return nullptr;
  return RunOrSubmit(context, static_cast<SessionHandle&>(*session));
}

HandleOr Take(const StepContext& context, const SubmitStep& /*step*/) {
  return RunOrSubmit(context, context.subject<SessionHandle>());
}

HandleOr Take(const StepContext& context, const OverwriteStep& /*step*/) {
  auto& result = context.subject<ResultHandle>();
  for (auto& [name, tensor] : result.tensors)
    std::ranges::fill(tensor.mutable_bytes(), std::byte{1});
  result.snapshot = Snapshot(result.tensors);
  return nullptr;
}

}  // namespace temper

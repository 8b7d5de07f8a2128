#include "runtime/session/session.h"

#include <utility>

#include "runtime/session/run.h"

namespace temper {
namespace {

using Outputs = std::shared_ptr<std::vector<Tensor>>;

auto RunWork(std::shared_ptr<const Executable> executable, std::vector<Tensor> inputs,
             Outputs outputs) {
  return [program = std::move(executable), values = std::move(inputs),
          results = std::move(outputs)](TaskContext& context) mutable {
    return RunAsJob(std::move(program), std::move(values), std::move(results), context);
  };
}

}  // namespace

Session::Session(std::shared_ptr<Runtime> runtime, const Graph& graph)
    : runtime_(std::move(runtime)),
      inputs_(graph.inputs),
      outputs_(graph.outputs),
      monitor_(runtime_->facilities()->threading->NewMonitor()) {}

Session::~Session() = default;

absl::StatusOr<std::shared_ptr<Session>> Session::Compile(std::shared_ptr<Runtime> runtime,
                                                          Graph graph, SessionOptions options) {
  if (runtime == nullptr) return Invalid("a session needs a runtime");
  std::shared_ptr<Session> session(new Session(std::move(runtime), graph));
  // As a job, so that closing the runtime, or exit, waits for it. No other thread has the session.
  ABSL_RETURN_IF_ERROR(session->runtime_->engine().Run(
      [&](TaskContext&) ABSL_NO_THREAD_SAFETY_ANALYSIS -> absl::Status {
        ABSL_ASSIGN_OR_RETURN(session->executable_,
                              Executable::Compile(session->runtime_->facilities(), std::move(graph),
                                                  options.kernels, options.max_plans));
        return absl::OkStatus();
      }));
  // Weights that were folded or packed are garbage now, and runs need blocks of other sizes.
  session->runtime_->allocator()->Trim();
  return session;
}

absl::StatusOr<std::shared_ptr<const Executable>> Session::Acquire() const {
  ABSL_RETURN_IF_ERROR(runtime_->engine().fork_status());
  const MonitorLock lock(*monitor_);
  if (executable_ == nullptr) return absl::FailedPreconditionError("the session is closed");
  return executable_;
}

absl::StatusOr<std::vector<Tensor>> Session::Run(const TensorMap& inputs) const {
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<const Executable> executable, Acquire());
  ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> values, BindInputs(inputs_, inputs));
  const auto outputs = std::make_shared<std::vector<Tensor>>();
  ABSL_RETURN_IF_ERROR(
      runtime_->engine().Run(RunWork(std::move(executable), std::move(values), outputs), runs_));
  return std::move(*outputs);
}

Future<std::vector<Tensor>> Session::Submit(const TensorMap& inputs) const {
  absl::StatusOr<std::shared_ptr<const Executable>> executable = Acquire();
  if (!executable.ok()) return Future<std::vector<Tensor>>(executable.status());
  absl::StatusOr<std::vector<Tensor>> values = BindInputs(inputs_, inputs);
  if (!values.ok()) return Future<std::vector<Tensor>>(values.status());
  const auto outputs = std::make_shared<std::vector<Tensor>>();
  Task task{.work = RunWork(*std::move(executable), *std::move(values), outputs)};
  return {runtime_->engine().Submit(std::move(task), runs_), outputs};
}

void Session::Close() {
  if (!runtime_->engine().fork_status().ok()) return;
  runtime_->engine().CloseGroup(*runs_);
  std::shared_ptr<const Executable> dropped;  // After the lock is released.
  const MonitorLock lock(*monitor_);
  dropped = std::move(executable_);
}

}  // namespace temper

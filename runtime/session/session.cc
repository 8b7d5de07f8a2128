#include "runtime/session/session.h"

#include <utility>

#include "runtime/base/status.h"
#include "runtime/graph/optional_inputs.h"
#include "runtime/session/inputs.h"
#include "runtime/session/optional_input_compiler.h"
#include "runtime/session/run.h"

namespace temper {
namespace {

absl::Status Closed() {
  return WithReason(absl::FailedPreconditionError("the session is closed"), reasons::kClosed);
}

}  // namespace

// The checked inputs of one run.
struct Session::Arguments {
  auto IntoWork(std::shared_ptr<const Executable> executable,
                std::shared_ptr<std::vector<Tensor>> outputs) && {
    return [program = std::move(executable), own = std::move(*this),
            results = std::move(outputs)](TaskContext& context) mutable -> absl::Status {
      if (own.compiler != nullptr) {
        ABSL_ASSIGN_OR_RETURN(program, own.compiler->CompileFor(own.optional_names));
      }
      return RunAsJob(std::move(program), std::move(own.values), std::move(results), context);
    };
  }

  std::vector<Tensor> values;  // The required inputs, then the optional ones that are given.
  std::vector<std::string> optional_names;
  std::shared_ptr<const OptionalInputCompiler> compiler;  // Set if there are such names.
};

Session::Session(std::shared_ptr<Runtime> runtime, const Graph& graph)
    : runtime_(std::move(runtime)),
      inputs_(graph.inputs),
      optional_inputs_(OptionalInputsOf(graph)),
      outputs_(graph.outputs),
      monitor_(runtime_->shared_environment()->threading->NewMonitor()) {}

Session::~Session() = default;

absl::StatusOr<std::shared_ptr<Session>> Session::Compile(std::shared_ptr<Runtime> runtime,
                                                          Graph graph, SessionOptions options) {
  if (runtime == nullptr) return Invalid("a session needs a runtime");
  std::shared_ptr<Session> session(new Session(std::move(runtime), graph));
  // Compiling is a job of the engine, so that closing the runtime, or exit, waits for it. It needs
  // no lock, since no other thread has the session yet.
  ABSL_RETURN_IF_ERROR(session->runtime_->engine().Run(
      [&](TaskContext&) ABSL_NO_THREAD_SAFETY_ANALYSIS -> absl::Status {
        if (!session->optional_inputs_.empty()) {
          session->compiler_ = std::make_shared<OptionalInputCompiler>(
              session->runtime_->shared_environment(), graph, options.kernels, options.max_plans);
        }
        ABSL_ASSIGN_OR_RETURN(
            session->executable_,
            Executable::Compile(session->runtime_->shared_environment(), std::move(graph),
                                options.kernels, options.max_plans));
        return absl::OkStatus();
      }));
  // The inputs of folding and packing have been freed, and runs need blocks of other sizes.
  session->runtime_->allocator()->Trim();
  return session;
}

absl::StatusOr<std::shared_ptr<const Executable>> Session::Acquire() const {
  ABSL_RETURN_IF_ERROR(runtime_->engine().fork_status());
  const MonitorLock lock(*monitor_);
  if (executable_ == nullptr) return Closed();
  return executable_;
}

absl::StatusOr<Session::Arguments> Session::Bind(const TensorMap& inputs) const {
  Arguments arguments;
  std::vector<Port> extended;
  for (const Port& port : optional_inputs_) {
    if (!inputs.contains(port.name)) continue;
    if (extended.empty()) extended = inputs_;
    extended.push_back(port);
    arguments.optional_names.push_back(port.name);
  }
  ABSL_ASSIGN_OR_RETURN(arguments.values,
                        BindInputs(extended.empty() ? inputs_ : extended, inputs));
  if (extended.empty()) return arguments;
  const MonitorLock lock(*monitor_);
  if (compiler_ == nullptr) return Closed();
  arguments.compiler = compiler_;
  return arguments;
}

absl::StatusOr<std::vector<Tensor>> Session::Run(const TensorMap& inputs) const {
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<const Executable> executable, Acquire());
  ABSL_ASSIGN_OR_RETURN(Arguments arguments, Bind(inputs));
  const auto outputs = std::make_shared<std::vector<Tensor>>();
  ABSL_RETURN_IF_ERROR(
      runtime_->engine().Run(std::move(arguments).IntoWork(std::move(executable), outputs), runs_));
  return std::move(*outputs);
}

Future<std::vector<Tensor>> Session::Submit(const TensorMap& inputs) const {
  absl::StatusOr<std::shared_ptr<const Executable>> executable = Acquire();
  if (!executable.ok()) return Future<std::vector<Tensor>>(executable.status());
  absl::StatusOr<Arguments> arguments = Bind(inputs);
  if (!arguments.ok()) return Future<std::vector<Tensor>>(arguments.status());
  const auto outputs = std::make_shared<std::vector<Tensor>>();
  Task task{.work = std::move(*arguments).IntoWork(*std::move(executable), outputs)};
  return {runtime_->engine().Submit(std::move(task), runs_), outputs};
}

void Session::Close() {
  if (!runtime_->engine().fork_status().ok()) return;
  runtime_->engine().CloseGroup(*runs_);
  std::shared_ptr<const Executable> dropped;  // Destroyed after the lock is released.
  std::shared_ptr<const OptionalInputCompiler> dropped_compiler;
  const MonitorLock lock(*monitor_);
  dropped = std::move(executable_);
  dropped_compiler = std::move(compiler_);
}

}  // namespace temper

#include "runtime/session/session.h"

#include <algorithm>
#include <utility>

#include "runtime/base/status.h"
#include "runtime/graph/optional_inputs.h"
#include "runtime/session/bound_outputs.h"
#include "runtime/session/inputs.h"
#include "runtime/session/optional_input_compiler.h"
#include "runtime/session/run.h"
#include "runtime/session/state_store.h"

namespace temper {
namespace {

absl::Status Closed() {
  return WithReason(absl::FailedPreconditionError("the session is closed"), reasons::kClosed);
}

}  // namespace

// What one run takes and gives, once it has been checked.
struct Session::Arguments {
  auto IntoWork(std::shared_ptr<const Executable> executable) {
    return [program = std::move(executable), inputs = std::move(values), own = targets,
            names = std::move(optional_names),
            optional = std::move(compiler)](TaskContext& context) mutable -> absl::Status {
      if (optional != nullptr) {
        ABSL_ASSIGN_OR_RETURN(program, optional->CompileFor(names));
      }
      return RunAsJob(std::move(program), std::move(inputs), std::move(own), context);
    };
  }

  // The state, the required inputs, and then the optional ones that are given.
  std::vector<Tensor> values;
  std::vector<std::string> optional_names;
  std::shared_ptr<const OptionalInputCompiler> compiler;  // Set if there are such names.
  RunTargets targets = {std::make_shared<std::vector<Tensor>>()};
  std::shared_ptr<StateStore> state;  // If not null, the run has begun to use it.
};

Session::Session(std::shared_ptr<Runtime> runtime, const Graph& graph, std::vector<StateSlot> state)
    : runtime_(std::move(runtime)),
      inputs_(graph.inputs.begin() + std::ssize(state), graph.inputs.end()),
      optional_inputs_(OptionalInputsOf(graph)),
      outputs_(graph.outputs.begin(), graph.outputs.end() - std::ssize(state)),
      state_slots_(std::make_shared<const std::vector<StateSlot>>(std::move(state))),
      monitor_(runtime_->shared_environment()->threading->NewMonitor()),
      state_(NewState()) {}

Session::~Session() = default;

absl::StatusOr<std::shared_ptr<Session>> Session::Compile(std::shared_ptr<Runtime> runtime,
                                                          Graph graph, SessionOptions options) {
  if (runtime == nullptr) return Invalid("a session needs a runtime");
  ABSL_ASSIGN_OR_RETURN(std::vector<StateSlot> state, ArrangeState(graph, options.state));
  std::shared_ptr<Session> session(new Session(std::move(runtime), graph, std::move(state)));
  // Compiling is a job of the engine, so that closing the runtime, or exit, waits for it. It needs
  // no lock, since no other thread has the session yet.
  ABSL_RETURN_IF_ERROR(session->runtime_->engine().Run(
      [&](TaskContext&) ABSL_NO_THREAD_SAFETY_ANALYSIS -> absl::Status {
        const auto compilation = std::make_shared<const Compilation>(
            session->runtime_->shared_environment(), options.kernels, options.max_plans);
        if (!session->optional_inputs_.empty())
          session->compiler_ = std::make_shared<OptionalInputCompiler>(compilation, graph);
        ABSL_ASSIGN_OR_RETURN(session->executable_,
                              Executable::Compile(compilation, std::move(graph)));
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

std::shared_ptr<SessionState> Session::NewState() const {
  return state_slots_->empty() ? nullptr : std::make_shared<StateStore>(runtime_, state_slots_);
}

std::shared_ptr<SessionState> Session::state() const {
  if (!runtime_->engine().fork_status().ok()) return nullptr;
  const MonitorLock lock(*monitor_);
  return state_;
}

absl::StatusOr<Session::Arguments> Session::Bind(const TensorMap& inputs,
                                                 const RunOptions& options) const {
  if (options.outputs_on_gpu && runtime_->gpu() == nullptr)
    return Invalid("the outputs are wanted on a GPU, but the runtime has none");
  Arguments arguments;
  if (options.outputs_on_gpu) arguments.targets.residence = Residence::kGpu;
  std::vector<Port> extended;
  for (const Port& port : optional_inputs_) {
    if (!inputs.contains(port.name)) continue;
    if (extended.empty()) extended = inputs_;
    extended.push_back(port);
    arguments.optional_names.push_back(port.name);
  }
  ABSL_ASSIGN_OR_RETURN(arguments.values,
                        BindInputs(extended.empty() ? inputs_ : extended, inputs));
  ABSL_ASSIGN_OR_RETURN(arguments.targets.destinations,
                        BindOutputs(outputs_, options.outputs, arguments.values));
  if (!extended.empty()) {
    const MonitorLock lock(*monitor_);
    if (compiler_ == nullptr) return Closed();
    arguments.compiler = compiler_;
  }
  if (options.state != nullptr || !state_slots_->empty())
    ABSL_RETURN_IF_ERROR(BindState(options.state != nullptr ? options.state : state(), arguments));
  return arguments;
}

absl::Status Session::BindState(const std::shared_ptr<SessionState>& state,
                                Arguments& arguments) const {
  if (state == nullptr) return Closed();
  const std::shared_ptr<StateStore> store = std::dynamic_pointer_cast<StateStore>(state);
  if (store == nullptr || !store->Has(state_slots_.get()))
    return Invalid("the state belongs to another session");
  ABSL_ASSIGN_OR_RETURN(StateStore::Claim claim, store->Begin(inputs_, arguments.values));
  arguments.state = store;
  arguments.values.insert(arguments.values.begin(), claim.inputs.begin(), claim.inputs.end());
  std::vector<Destination>& destinations = arguments.targets.destinations;
  destinations.resize(outputs_.size());
  destinations.insert(destinations.end(), claim.destinations.begin(), claim.destinations.end());
  arguments.targets.state = std::move(claim.results);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> Session::Run(const TensorMap& inputs,
                                                 const RunOptions& options) const {
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<const Executable> executable, Acquire());
  ABSL_ASSIGN_OR_RETURN(Arguments arguments, Bind(inputs, options));
  const absl::Status status =
      runtime_->engine().Run(arguments.IntoWork(std::move(executable)), runs_, options.timeout);
  if (arguments.state != nullptr) arguments.state->End(Completion(status), arguments.targets.state);
  ABSL_RETURN_IF_ERROR(status);
  return std::move(*arguments.targets.outputs);
}

Future<std::vector<Tensor>> Session::Submit(const TensorMap& inputs,
                                            const RunOptions& options) const {
  absl::StatusOr<std::shared_ptr<const Executable>> executable = Acquire();
  if (!executable.ok()) return Future<std::vector<Tensor>>(executable.status());
  absl::StatusOr<Arguments> arguments = Bind(inputs, options);
  if (!arguments.ok()) return Future<std::vector<Tensor>>(arguments.status());
  Completion run = runtime_->engine().Submit({.work = arguments->IntoWork(*std::move(executable))},
                                             runs_, options.timeout);
  if (arguments->state != nullptr) arguments->state->End(run, arguments->targets.state);
  return {std::move(run), arguments->targets.outputs};
}

void Session::Close() {
  if (!runtime_->engine().fork_status().ok()) return;
  // The callback of a cancelled run may drop the session, so no member is used after that.
  const std::shared_ptr<Runtime> runtime = runtime_;
  const std::shared_ptr<JobGroup> runs = runs_;
  std::shared_ptr<const Executable> dropped;  // Destroyed after the runs have ended.
  std::shared_ptr<const OptionalInputCompiler> dropped_compiler;
  std::shared_ptr<SessionState> dropped_state;
  {
    const MonitorLock lock(*monitor_);
    dropped = std::move(executable_);
    dropped_compiler = std::move(compiler_);
    dropped_state = std::move(state_);
  }
  runtime->engine().CloseGroup(*runs);
}

}  // namespace temper

// The classes Session and State.
#include "runtime/session/session.h"

#include <nanobind/stl/optional.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "bindings/common/setup.h"
#include "bindings/python/errors.h"
#include "bindings/python/module.h"
#include "bindings/python/values.h"

#include "runtime/graph/subgraph.h"

namespace temper::python {
namespace {

using StateHandle = DroppedWithoutGil<std::shared_ptr<SessionState>>;
using Outputs = absl::StatusOr<std::vector<Tensor>>;

RunOptions OptionsOf(const StateHandle* state, std::optional<double> timeout) {
  return {.state = state != nullptr ? state->get() : nullptr, .timeout = TimeoutOf(timeout)};
}

int64_t TotalElements(const TensorMap& inputs) {
  int64_t total = 0;
  for (const auto& [name, value] : inputs) {
    total += value.elements();
    for (const Tensor& item : value.items()) total += item.elements();
  }
  return total;
}

class SessionHandle {
 public:
  // Takes the graph out of `model`, so that each weight is freed once it has been packed.
  static SessionHandle Compile(const RuntimeHandle& runtime, ModelHandle& model,
                               const nb::dict& state, bool keeps_past, bool uses_reference) {
    Graph graph = std::exchange(model.graph, {});
    SessionOptions options{.kernels = uses_reference ? KernelTier::kReference : KernelTier::kTuned};
    if (keeps_past) options.state = ValueOrRaise(RequirePastAndPresent(graph));
    for (const auto [input, output] : state)
      options.state.push_back({FromStr(input), FromStr(output)});
    const bool has_control_flow = std::ranges::any_of(
        graph.nodes, [](const Node& node) { return !SubgraphsOf(node).empty(); });
    return {ValueOrRaise(WithoutGil(
                [&] { return Session::Compile(runtime.get(), std::move(graph), options); })),
            has_control_flow};
  }

  Session& session() const { return *session_.get(); }

  // Only the main thread runs Python's signal handlers, and it cannot while it computes. So it
  // leaves a run to the workers, unless that is known to be too short for the handover to pay.
  nb::list Run(const nb::dict& feed, const StateHandle* state, std::optional<double> timeout,
               bool outputs_on_gpu) {
    const GiveBackOnReturn give_back;
    const TensorMap inputs = ToTensors(feed);
    RunOptions options = OptionsOf(state, timeout);
    options.outputs_on_gpu = outputs_on_gpu;
    const int64_t elements = TotalElements(inputs);
    const bool is_short = !has_control_flow_ && elements <= most_elements_of_short_run_;
    const auto start = std::chrono::steady_clock::now();
    const std::vector<Tensor> outputs =
        ValueOrRaise(is_short || gettid() != getpid()
                         ? WithoutGil([&] { return session().Run(inputs, options); })
                         : RunInterruptibly(inputs, options));
    most_elements_of_short_run_ =
        absl::FromChrono(std::chrono::steady_clock::now() - start) < kSignalLatency
            ? std::max(most_elements_of_short_run_, elements)
            : std::min(most_elements_of_short_run_, elements - 1);
    return ToPython(outputs);
  }

  FutureHandle Submit(const nb::dict& feed, const StateHandle* state,
                      std::optional<double> timeout) const {
    const GiveBackOnReturn give_back;
    const TensorMap inputs = ToTensors(feed);
    return FutureHandle(
        WithoutGil([&] { return session().Submit(inputs, OptionsOf(state, timeout)); }));
  }

 private:
  SessionHandle(std::shared_ptr<Session> session, bool has_control_flow)
      : session_(std::move(session)), has_control_flow_(has_control_flow) {}

  Outputs RunInterruptibly(const TensorMap& inputs, const RunOptions& options) const {
    const Future<std::vector<Tensor>> run =
        WithoutGil([&] { return session().Submit(inputs, options); });
    try {
      WaitFor(run);
    } catch (const nb::python_error&) {
      // The caller may change the inputs and use the state as soon as it gets the exception.
      run.Cancel();
      WithoutGil([&] { run.Wait().IgnoreError(); });
      throw;
    }
    return run.Get();
  }

  DroppedWithoutGil<std::shared_ptr<Session>> session_;
  bool has_control_flow_;  // The time of a run then does not follow from its inputs' sizes.
  int64_t most_elements_of_short_run_ = -1;  // The GIL guards it.
};

nb::object GetState(const StateHandle& state, nb::handle input) {
  const std::string name = FromStr(input);
  return ToPython(ValueOrRaise(WithoutGil([&] { return state.get()->Get(name); })));
}

void SetState(const StateHandle& state, nb::handle input, nb::handle value) {
  const GiveBackOnReturn give_back;
  const std::string name = FromStr(input);
  const Tensor tensor = ValueOrRaise(ToTensor(value));
  RaiseIfError(WithoutGil([&] { return state.get()->Set(name, tensor); }));
}

}  // namespace

void DefineSession(nb::module_& module) {
  nb::class_<StateHandle>(module, "State")
      .def("get", GetState)
      .def("set", SetState)
      .def("reset", [](const StateHandle& self) {
        RaiseIfError(WithoutGil([&] { return self.get()->Reset(); }));
      });
  using Self = const SessionHandle&;
  nb::class_<SessionHandle>(module, "Session")
      .def_static("compile", &SessionHandle::Compile)
      .def("run", &SessionHandle::Run, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg())
      .def("submit", &SessionHandle::Submit, nb::arg(), nb::arg().none(), nb::arg().none())
      .def("inputs", [](Self self) { return PortList(self.session().inputs()); })
      .def("optional_inputs", [](Self self) { return PortList(self.session().optional_inputs()); })
      .def("outputs", [](Self self) { return PortList(self.session().outputs()); })
      .def(
          "state",
          [](Self self) { return StateHandle(ValueOrRaise(RequireState(self.session().state()))); })
      .def("new_state",
           [](Self self) {
             return StateHandle(ValueOrRaise(RequireState(self.session().NewState())));
           })
      .def("close", [](Self self) { WithoutGil([&] { self.session().Close(); }); });
}

}  // namespace temper::python

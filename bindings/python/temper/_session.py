"""Sessions, with the interface of ONNX Runtime's, and their state."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal, Self

from temper import _native
from temper._errors import InvalidArgumentError
from temper._future import Future
from temper._model import Model, NodeArg, describe, input_ports, load
from temper._options import Provider, ProviderOptions, RunOptions, SessionOptions, runtime_for
from temper._runtime import PROVIDERS, Runtime
from temper._values import Array, to_feed, to_native, with_gpu_tensor


def _select(positions: list[int] | None, outputs: list[Any]) -> list[Any]:
    return outputs if positions is None else [outputs[position] for position in positions]


class State:
    """The tensors that a session carries from run to run. Only a run that succeeds changes them.

    While one call or run uses a state, any other fails with the reason "state_in_use".
    """

    def __init__(self, native: _native.State, runtime: Runtime) -> None:
        self._native = native
        self._runtime = runtime

    def __getitem__(self, name: str) -> Array | None:
        """Returns a copy of what the next run gets as that input, or None before it has a value."""
        return self._native.get(name)

    def __setitem__(self, name: str, value: object) -> None:
        self._native.set(name, to_native(value, runtime=self._runtime))

    def reset(self) -> None:
        """Takes away all values, so that the next run starts from zeros or from an empty past."""
        self._native.reset()


class InferenceSession:
    """A compiled model. Any number of threads may run it at once."""

    def __init__(
        self,
        path_or_bytes: Model,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
        *,
        device: str | None = None,
        runtime: Runtime | None = None,
        state: Mapping[str, str] | Literal["past"] | None = None,
        kernels: Literal["tuned", "reference"] = "tuned",
    ) -> None:
        """Loads and compiles a model, on the CPU unless one of three arguments says otherwise.

        `state` maps inputs to the outputs of the previous run that feed them. "past" selects the
        pairs that exporters name "past" and "present". They are then none of the session's inputs
        and outputs. The "reference" kernels are the slow ones that define the right result.
        """
        options = sess_options or SessionOptions()
        options._check()
        threads = options.intra_op_num_threads
        if bool(providers) + (device is not None) + (runtime is not None) > 1:
            raise InvalidArgumentError("give only one of providers, device and runtime")
        if threads and runtime is not None:
            raise InvalidArgumentError("the runtime has its threads; leave intra_op_num_threads 0")
        if kernels not in ("tuned", "reference"):
            raise InvalidArgumentError(f"kernels is {kernels!r}; expected 'tuned' or 'reference'")
        if isinstance(state, str) and state != "past":
            raise InvalidArgumentError(f"state is {state!r}; expected 'past' or a mapping")
        if providers:
            runtime = runtime_for(providers, provider_options, threads)
        elif any(provider_options or ()):
            raise InvalidArgumentError("provider_options needs providers")
        self._runtime = runtime or Runtime(device=device or "cpu", threads=threads)
        self._native = _native.Session.compile(
            self._runtime._native,
            load(path_or_bytes, self._runtime),
            {} if state is None or isinstance(state, str) else dict(state),
            state == "past",
            kernels == "reference",
        )
        self._inputs = input_ports(self._native)
        self._outputs = {port.name(): at for at, port in enumerate(self._native.outputs())}

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        run_options: RunOptions | None = None,
        *,
        state: State | None = None,
        timeout: float | None = None,
        outputs_on_gpu: bool = False,
    ) -> list[Any]:
        """Returns the named outputs, or all. It releases the GIL, and Ctrl-C cancels it.

        The inputs are only read, and the outputs are the caller's own. A sequence is a list, and an
        empty optional is None. After `timeout` seconds, the run stops before its next kernel. With
        `outputs_on_gpu`, each output that has numbers is a Tensor on the session's GPU.
        """
        if run_options is not None and (outputs_on_gpu or not isinstance(run_options, RunOptions)):
            raise InvalidArgumentError("run_options must be a RunOptions, without outputs_on_gpu")
        positions = self._positions(output_names) if output_names else None
        feed = to_feed(input_feed, self._inputs, self._runtime)
        native_state = None if state is None else state._native
        if run_options is None:
            outputs = self._native.run(feed, native_state, timeout, outputs_on_gpu)
        else:
            submit = partial(self._native.submit, feed, native_state, timeout)
            outputs = run_options._run(submit, self._runtime)
        if outputs_on_gpu:
            outputs = [with_gpu_tensor(output, self._runtime) for output in outputs]
        return _select(positions, outputs)

    def submit(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        *,
        state: State | None = None,
        timeout: float | None = None,
    ) -> Future[list[Any]]:
        """Starts such a run, and returns at once. Do not change the inputs until it is done."""
        positions = self._positions(output_names) if output_names else None
        feed = to_feed(input_feed, self._inputs, self._runtime)
        native = self._native.submit(feed, None if state is None else state._native, timeout)
        return Future(native, partial(_select, positions))

    def get_inputs(self) -> list[NodeArg]:
        return describe(self._native.inputs())

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Returns the inputs that have an initializer, which a run may leave out."""
        return describe(self._native.optional_inputs())

    def get_outputs(self) -> list[NodeArg]:
        return describe(self._native.outputs())

    def get_providers(self) -> list[str]:
        return [PROVIDERS["cpu"]] if self._runtime.gpu is None else list(PROVIDERS.values())

    @property
    def runtime(self) -> Runtime:
        return self._runtime

    @property
    def state(self) -> State:
        """The state that runs use unless they are given another."""
        return State(self._native.state(), self._runtime)

    def new_state(self) -> State:
        """Returns a further state, for another sequence."""
        return State(self._native.new_state(), self._runtime)

    def close(self) -> None:
        """Cancels the session's runs, refuses later ones, and frees the weights."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _positions(self, names: Sequence[str]) -> list[int]:
        if isinstance(names, str):
            raise InvalidArgumentError(f"expected a list of output names, such as [{names!r}]")
        try:
            return [self._outputs[name] for name in names]
        except KeyError as error:
            known = ", ".join(map(repr, self._outputs))
            raise InvalidArgumentError(f"there is no output {error}; expected {known}") from None

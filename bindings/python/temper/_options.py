"""ONNX Runtime's options and providers, and what each of them means in Temper.

A hint is a setting of speed, memory or logging that Temper has no counterpart for. It is accepted
and has no effect. A setting that is neither mapped nor a hint is refused.
"""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, TypeAlias

from temper import _native
from temper._errors import CancelledError, InvalidArgumentError, UnavailableError, UnsupportedError
from temper._runtime import PROVIDERS, Runtime

ProviderOptions: TypeAlias = Mapping[str, Any]
Provider: TypeAlias = str | tuple[str, ProviderOptions]

_SESSION_HINTS = (
    "session.disable_prepacking",
    "session.dynamic_block_base",
    "session.force_spinning_stop",
    "session.inter_op.allow_spinning",
    "session.intra_op.allow_spinning",
    "session.use_device_allocator_for_initializers",
    "session.use_env_allocators",
)
_PROVIDER_OPTIONS = {
    "cpu": ("arena_extend_strategy", "device_id", "use_arena"),  # All are hints.
    "cuda": (
        "device_id",
        "gpu_mem_limit",
        # The others are hints. Temper's fp32 is at least as accurate as what use_tf32 permits.
        "arena_extend_strategy",
        "cudnn_conv1d_pad_to_nc1d",
        "cudnn_conv_algo_search",
        "cudnn_conv_use_max_workspace",
        "do_copy_in_default_stream",
        "enable_cuda_graph",
        "prefer_nhwc",
        "use_tf32",
    ),
}
_SHRINK_ARENA = "memory.enable_memory_arena_shrinkage"
_INFO = 1  # ONNX Runtime's severities go from 0, for verbose, to 4, for fatal.


class GraphOptimizationLevel(Enum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_ALL = 99


class ExecutionMode(Enum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


def _check_known(key: str, known: Collection[str], what: str) -> None:
    if key not in known:
        raise UnsupportedError(f"Temper has no {what} {key!r}; it takes only {', '.join(known)}")


@dataclass(slots=True)
class SessionOptions:
    """The settings of ONNX Runtime's class that scripts commonly make."""

    intra_op_num_threads: int = 0
    """The threads of the session's runtime. With 0, there is one for each available core."""

    # A session refuses other values of these two, since it would not write their files.
    enable_profiling: bool = False
    optimized_model_filepath: str = ""

    # These are hints.
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    log_severity_level: int = 2
    log_verbosity_level: int = 0
    logid: str = ""

    _entries: dict[str, str] = field(default_factory=dict, init=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Takes the entries that are hints, and raises UnsupportedError for any other."""
        _check_known(key, _SESSION_HINTS, "session entry")
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]

    def _check(self) -> None:
        if self.enable_profiling:
            raise UnsupportedError("Temper has no enable_profiling; `temper bench` times a model")
        if self.optimized_model_filepath:
            raise UnsupportedError("Temper has no optimized_model_filepath; leave it empty")


class RunOptions:
    """ONNX Runtime's options for runs. Any number of runs and threads may share one object."""

    __slots__ = (
        "_entries",
        "_runs",
        "_terminate",
        "log_severity_level",
        "log_verbosity_level",
        "logid",
        "only_execute_path_to_fetches",
    )

    def __init__(self) -> None:
        self._entries: dict[str, str] = {}
        self._runs: set[_native.Future] = set()
        self._terminate = False
        # These are hints.
        self.log_severity_level = 2
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False

    @property
    def terminate(self) -> bool:
        """While it is true, the runs that have these options are canceled."""
        return self._terminate

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._terminate = value
        if value:
            for run in self._runs.copy():
                run.cancel()

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Takes the entry that shrinks the arena, which calls `Runtime.trim` after each run."""
        _check_known(key, [_SHRINK_ARENA], "run entry")
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return self._entries[key]

    def _run(self, submit: Callable[[], _native.Future], runtime: Runtime) -> list[Any]:
        """Submits a run, and returns its outputs. However this call ends, the run has ended too."""
        if self._terminate:
            raise CancelledError("the run's options have `terminate` set")
        run = submit()
        try:
            self._runs.add(run)
            if self.terminate:  # Another thread may have set it before the run was listed.
                run.cancel()
            outputs: list[Any] = run.result()
        finally:
            self._runs.discard(run)
            run.cancel()
            run.wait(None)
        if self._entries.get(_SHRINK_ARENA):
            runtime.trim()
        return outputs


def set_default_logger_severity(severity: int) -> None:
    """With 0 or 1, the process logs why nodes do not run on the fastest kind of kernel."""
    if severity not in range(5):
        raise InvalidArgumentError(f"the severity is {severity!r}; expected 0 to 4")
    _native.set_verbose_logging(severity <= _INFO)


def _with_options(
    providers: Sequence[Provider], options: Sequence[ProviderOptions] | None
) -> list[tuple[str, ProviderOptions]]:
    if isinstance(providers, str):
        raise InvalidArgumentError(f"expected a list of providers, such as [{providers!r}]")
    if not options:
        return [(entry, {}) if isinstance(entry, str) else entry for entry in providers]
    names = [entry for entry in providers if isinstance(entry, str)]
    if isinstance(options, Mapping) or not len(names) == len(providers) == len(options):
        raise InvalidArgumentError("provider_options must list one dict for each name in providers")
    return list(zip(names, options, strict=True))


def _whole_number(options: ProviderOptions, key: str) -> int:
    text = str(options.get(key, 0))  # ONNX Runtime takes each value as a string too.
    if not text.isdecimal():
        raise InvalidArgumentError(f"{key} is {text!r}; expected a whole number from 0 on")
    return int(text)


def runtime_for(
    providers: Sequence[Provider], provider_options: Sequence[ProviderOptions] | None, threads: int
) -> Runtime:
    """Returns a runtime on the first of the providers that works here, or else on the CPU."""
    devices = {name: device for device, name in PROVIDERS.items()}
    problems = []
    for name, options in [*_with_options(providers, provider_options), (PROVIDERS["cpu"], {})]:
        if name not in devices:
            problems.append(f"Temper has no {name}")
            continue
        for key in options:
            _check_known(key, _PROVIDER_OPTIONS[devices[name]], f"{name} option")
        device = "cpu" if devices[name] == "cpu" else f"cuda:{_whole_number(options, 'device_id')}"
        limit = _whole_number(options, "gpu_mem_limit")
        try:
            runtime = Runtime(device=device, threads=threads, memory_limit=limit)
        except UnavailableError as error:
            problems.append(f"{name}: {error}")
            continue
        if problems:
            warnings.warn(f"{'; '.join(problems)}; using {name}", stacklevel=3)
        return runtime
    raise UnavailableError("; ".join(problems))

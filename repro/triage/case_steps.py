"""A case of Temper's, written by `temper export`. It exits with 1 if a step goes wrong.

The case is at the end of this file. What comes before that takes its steps.
"""

import os
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import numpy as np

import temper

Steps = list[partial[None]]
Values = dict[str, Any]


@dataclass
class Rules:
    accepts_interruptions: bool = False  # Another step may close, cancel or use up the memory.
    accepts_refusals: bool = False  # The graphs may be invalid.
    compares_with_reference: bool = False  # Far less strictly than the harness does.


rules = Rules()
models: dict[str, temper.ModelText | bytes] = {}
handles: Values = {}  # None stands for a handle that was dropped, or whose step has failed.
changed = threading.Condition()
is_child = False
REFUSALS = (temper.InvalidArgumentError, temper.UnsupportedError, temper.ResourceExhaustedError)
INTERRUPTIONS = (
    temper.CancelledError,
    temper.DeadlineExceededError,
    temper.FailedPreconditionError,
    temper.ResourceExhaustedError,
)


class Skipped(Exception):
    """The step lacks a handle."""


def fail(message: str) -> NoReturn:
    print(message, file=sys.stderr, flush=True)
    os._exit(1)


def text(encoded: bytes) -> str:
    return encoded.decode(errors="surrogateescape")


def model(*lines: str) -> temper.ModelText:
    return temper.ModelText("\n".join(lines))


def array(name: str, shape: list[int], elements: str | list[str]) -> object:
    if isinstance(elements, list):
        return np.array(elements, dtype=object).reshape(shape)
    return np.frombuffer(bytes.fromhex(elements), temper.DTYPES[name]).reshape(shape)


def use(name: str) -> Any:  # noqa: ANN401
    with changed:
        # A child has no other thread that could still define the name.
        changed.wait_for(lambda: name in handles or is_child)
        handle = handles.get(name)
    if handle is None:
        raise Skipped
    return handle


def define(name: str, handle: object) -> None:
    with changed:
        replaced = handles.get(name)
        handles[name] = handle
        changed.notify_all()
    del replaced  # Dropping a runtime waits for its threads, so this is done without the lock.


def drop(name: str) -> None:
    use(name)
    define(name, None)


def checked(call: Callable[[], object], error: str | None) -> object:
    """Returns what `call` does, or None if it fails as the case allows."""
    try:
        result = call()
    except temper.Error as failure:
        is_excused = (rules.accepts_interruptions and isinstance(failure, INTERRUPTIONS)) or (
            rules.accepts_refusals and isinstance(failure, REFUSALS)
        )
        if not is_excused and (error is None or error not in str(failure)):
            raise
        return None
    if error is not None:
        fail(f"expected an error with {error!r}, but the step succeeded")
    return result


def step(call: Callable[[], object], name: str | None = None, error: str | None = None) -> None:
    handle = None
    try:
        handle = checked(call, error)
    except Skipped:
        pass
    except Exception:
        fail(traceback.format_exc())
    if name is not None:
        define(name, handle)


def take(steps: Steps) -> None:
    for one in steps:
        one()


def concurrently(own: Steps, *others: Steps) -> None:
    threads = [threading.Thread(target=take, args=[steps], daemon=True) for steps in others]
    for thread in threads:
        thread.start()
    take(own)
    for thread in threads:
        thread.join()


def in_child(steps: Steps) -> None:
    global changed, is_child
    child = os.fork()
    if child == 0:
        changed, is_child = threading.Condition(), True
        take(steps)
        handles.clear()
        os._exit(0)
    if os.waitpid(child, 0)[1] != 0:
        fail("a forked child has failed")


def exit_now() -> NoReturn:
    """Only the main thread can have Python finalize the interpreter."""
    if threading.current_thread() is threading.main_thread():
        sys.exit(0)
    os._exit(0)


@dataclass
class Runtime:
    own: temper.Runtime
    kernels: Any


def create(device: Any, threads: int, memory_limit: int, kernels: str) -> Runtime:  # noqa: ANN401
    # Equal seeds let a session and its reference draw the same random numbers.
    own = temper.Runtime(device=device, threads=threads, memory_limit=memory_limit, seed=0)
    return Runtime(own, kernels)


@dataclass
class Session:
    own: temper.InferenceSession
    reference: temper.InferenceSession | None
    outputs: list[str]


def compile_graph(runtime: Runtime, graph: str) -> Session:
    own = temper.InferenceSession(models[graph], runtime=runtime.own, kernels=runtime.kernels)
    reference = None
    if rules.compares_with_reference:
        apart = temper.Runtime(threads=1, seed=0)
        reference = temper.InferenceSession(models[graph], runtime=apart, kernels="reference")
    return Session(own, reference, [output.name for output in own.get_outputs()])


def compare(name: str, actual: Any, expected: Any, is_stated: bool) -> None:  # noqa: ANN401
    if not isinstance(expected, np.ndarray):  # A sequence, or an empty optional.
        assert type(actual) is type(expected), f"output {name!r} is another kind of value"
        for pair in zip(actual or [], expected or [], strict=True):
            compare(name, pair[0], pair[1], is_stated)
        return
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), f"output {name!r}"
    if "float" not in expected.dtype.name:
        np.testing.assert_array_equal(actual, expected, err_msg=f"output {name!r}")
        return
    wide = expected.astype(np.float64)
    relative = 2e-2 if expected.itemsize < 4 else 1e-5 if is_stated else 1e-3
    absolute = 0 if is_stated else relative * np.abs(wide[np.isfinite(wide)]).max(initial=0)
    np.testing.assert_allclose(
        actual.astype(np.float64), wide, relative, absolute, err_msg=f"output {name!r}"
    )


def result_of(names: list[str], outputs: list[Any], expected: Values) -> Values:
    result = dict(zip(names, outputs, strict=True))
    for name, value in expected.items():
        compare(name, result[name], value, is_stated=True)
    return result


def run(session: Session, inputs: Values, expected: Values) -> Values:
    result = result_of(session.outputs, session.own.run(None, inputs), expected)
    if session.reference is not None:
        for name, value in zip(session.outputs, session.reference.run(None, inputs), strict=True):
            compare(name, result[name], value, is_stated=False)
    return result


def doubtful(call: Callable[[], Values]) -> Values:
    with suppress(*REFUSALS):
        return call()
    raise Skipped


@dataclass
class Submitted:
    future: temper.Future[Any]
    outputs: list[str]
    expected: Values
    error: str | None


def submit(session: Session, inputs: Values, expected: Values, error: str | None) -> Submitted:
    return Submitted(session.own.submit(None, inputs), session.outputs, expected, error)


def wait(work: Submitted, timeout: float | None) -> object:
    def finish() -> Values:
        outputs = work.future.result(timeout)
        return result_of(work.outputs, outputs if work.outputs else [], work.expected)

    return finish() if work.error is None else checked(finish, work.error)


def issue(
    runtime: Runtime,
    opset: int,
    values: dict[int, object],
    nodes: list[tuple[str, list[int], list[int], Values]],
    result: int,
    into: temper.EagerTensor | None,
) -> object:
    """Issues a graph's nodes as eager operators. Values go by their ids, and -1 is none."""
    eager = temper.Eager(runtime.own, opset=opset)
    for op, inputs, outputs, attributes in nodes:
        operands = [None if input == -1 else values[input] for input in inputs]
        targets = [into if output == result else None for output in outputs]
        values.update(zip(outputs, eager.issue(op, operands, attributes, targets), strict=True))
    value = values[result]
    return value if isinstance(value, temper.EagerTensor) else eager.tensor(value)


def fetch(tensor: temper.EagerTensor) -> Submitted:
    return Submitted(tensor.fetch(), [], {}, None)


def update(
    runtime: Runtime, tensor: temper.EagerTensor, other: temper.EagerTensor | None
) -> object:
    eager = temper.Eager(runtime.own)
    fits = other is not None and (other.dtype, other.shape) == (tensor.dtype, tensor.shape)
    if tensor.dtype in (np.float32, np.int64):
        minuend = other if fits and tensor.dtype == np.float32 else np.array(5, tensor.dtype)
        eager.issue("Sub", [minuend, tensor], outputs=[tensor])
    else:
        eager.issue("Identity", [tensor], outputs=[tensor])
    return fetch(tensor)


def arrays_in(result: object) -> list[Any]:
    values = result.values() if isinstance(result, dict) else []
    return [value for value in values if isinstance(value, np.ndarray) and value.dtype != object]


def read(handle: object) -> None:
    if isinstance(handle, temper.EagerTensor):
        handle.numpy()
    for elements in arrays_in(handle):
        elements.tobytes()


def overwrite(result: Values) -> None:
    for elements in arrays_in(result):
        elements[...] = 1

"""Uses Temper from Python in an unruly order, and checks what it can.

Each call below these definitions takes one step: an action, in a place such as a daemon thread, a
finalizer or a forked child. A wrong result prints a finding and ends the process.
"""

import atexit
import gc
import multiprocessing
import multiprocessing.popen_fork
import os
import signal
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import methodcaller
from typing import Any, NoReturn, TypeVar

import numpy as np

# Exit handlers run newest first, so this one runs after Temper's own.
after_tempers_exit: list[Callable[[], object]] = []
atexit.register(lambda: [call() for call in after_tempers_exit])

import temper  # noqa: E402

SLOTS = 3
T = TypeVar("T")


@dataclass(frozen=True)
class Step:
    action: Callable[["Step"], None]
    a: int  # Chooses the objects.
    b: int  # Chooses the variant.
    patience: float | None = 0.003  # How long to let endless work go on.

    def __call__(self, *ignored: object) -> None:
        try:
            self.action(self)
        except (temper.CancelledError, temper.DeadlineExceededError):
            pass
        except temper.FailedPreconditionError as error:
            require(error.reason in ("closed", "forked", "state_in_use"), f"refusal: {error}")
        except Exception as error:
            # Finalization takes the modules apart, so only a crash counts there.
            if not is_finalizing():
                fail(f"{type(error).__name__} in {self.action.__name__}", traceback.format_exc())


def place(function: T) -> T:
    """Marks a place for the fuzzer."""
    return function


def action(function: T) -> T:
    """Marks an action for the fuzzer."""
    return function


is_finalizing = sys.is_finalizing


def fail(what: str, details: str = "") -> NoReturn:
    # This takes no lock of sys.stderr, which a lost thread may hold.
    os.write(2, f"\nTEMPER FINDING: python: {what}\n{details}\n".encode(errors="replace"))
    os._exit(1)


def require(condition: object, what: str) -> None:
    if not condition:
        fail(what, "".join(traceback.format_stack()))


class OnPurpose(Exception):
    """What a callback raises on purpose."""


def on_unraisable(report: Any) -> None:  # noqa: ANN401
    if not is_finalizing() and report.exc_type not in (OnPurpose, KeyboardInterrupt):
        lines = traceback.format_exception(report.exc_value)
        fail(f"unraisable {report.exc_type.__name__}", "".join(lines))


sys.unraisablehook = on_unraisable

# ---- Models and data. Each of the first five doubles x.


def model(signature: str, body: str, weights: str = "") -> temper.ModelText:
    header = '<ir_version: 11, opset_import: ["" : 23]>'
    return temper.ModelText(f"{header} g {signature} {weights} {{ {body} }}")


DOUBLES = "(float[N,2] x) => (float[N,2] y)"
LOOP = "Loop <body = b (int64 i, bool c, float[N,2] v) => (bool d, float[N,2] w) { %s }>"
DOUBLING = LOOP % "d = Identity (c) w = Add (v, v)"
LINEAR = model(DOUBLES, "y = MatMul (x, w)", "<float[2,2] w = {2, 0, 0, 2}>")
DECODES = "(float[N,2] x, float[P,2] past) => (float[N,2] y, float[Q,2] present)"
APPENDS = "present = Concat <axis = 0> (past, x)"
DECODER = model(DECODES, f"y = Add (x, x) {APPENDS}")
MODELS = [
    model(DOUBLES, "y = Add (x, x)"),
    LINEAR,
    model(DOUBLES, "p = Relu (x) n = Neg (x) q = Relu (n) d = Sub (p, q) y = Add (d, x)"),
    model(DOUBLES, f'y = {DOUBLING} (one, "", x)', "<int64 one = {1}>"),
    DECODER,
]
NEVER_ENDS = f'y = {LOOP % "d = Identity (c) w = Neg (v)"} ("", go, x)'
ENDLESS = model(DOUBLES, NEVER_ENDS, "<bool go = {1}>")
ENDLESS_DECODER = model(DECODES, f"{NEVER_ENDS} {APPENDS}", "<bool go = {1}>")
TYPES = list(temper.DTYPES)


class OnlyDLPack:
    """Hides an array behind DLPack, in its present form or in the older one."""

    def __init__(self, source: Any, is_old: bool) -> None:  # noqa: ANN401
        self.source = source
        self.is_old = is_old

    def __dlpack__(self, **request: object) -> object:
        if self.is_old and request:
            raise TypeError("this producer takes no arguments")
        return self.source.__dlpack__(**request)


def in_layout(array: Any, variant: int) -> Any:  # noqa: ANN401
    """Returns a new array with the same elements, in one of several layouts."""
    variant %= 6
    if variant == 0:
        return np.array(array, order="F")
    if variant == 1:
        return array[::-1].copy()[::-1]
    if variant == 2 and array.dtype != object:
        misaligned = np.zeros(array.nbytes + 1, np.uint8)[1:]
        misaligned[:] = array.reshape(-1).view(np.uint8)
        return misaligned.view(array.dtype).reshape(array.shape)
    copy = array.copy()
    copy.flags.writeable = variant != 3
    return copy


def numbers(variant: int) -> Any:  # noqa: ANN401
    rows = (1, 2, 0, 3, 300)[variant % 5]
    return np.arange(variant, variant + 2 * rows, dtype=np.float32).reshape(rows, 2) - 9


def new_input(variant: int) -> object:
    """Returns those numbers in an object that nothing else refers to."""
    form = variant // 30
    if form < 6:
        return in_layout(numbers(variant), variant // 5)
    if form == 6:
        return temper.Tensor(numbers(variant))
    return OnlyDLPack(numbers(variant), is_old=form == 7)


def check(actual: Any, expected: Any) -> None:  # noqa: ANN401
    # ASan cannot see into NumPy's loops, but it checks the memcpy of `tobytes`.
    contents = methodcaller("tolist" if expected.dtype == object else "tobytes")
    same_type = (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    require(same_type and contents(actual) == contents(expected), "a result has wrong elements")


# ---- The objects that steps share, by kind and slot. An action makes those that it lacks.

KINDS = ["runtime", "session", "future", "result", "eager", "tensor", "state", "trainer"]
objects: dict[tuple[str, int], Any] = {}


def keep(kind: str, step: Step, value: T) -> T:
    objects[kind, step.a % SLOTS] = value
    return value


def find(kind: str, step: Step, make: Callable[[], Any]) -> Any:  # noqa: ANN401
    found = objects.get((kind, step.a % SLOTS))
    return keep(kind, step, make()) if found is None else found


def the_runtime(step: Step) -> Any:  # noqa: ANN401
    return find("runtime", step, lambda: temper.Runtime(threads=1 + step.b % 2))


def make_session(step: Step) -> temper.InferenceSession:
    chosen = MODELS[step.b % len(MODELS)]
    runtime = the_runtime(step) if step.b % 3 else temper.Runtime(threads=1)
    return temper.InferenceSession(
        chosen, runtime=runtime, state="past" if chosen is DECODER else None
    )


def the_session(step: Step) -> Any:  # noqa: ANN401
    return find("session", step, lambda: make_session(step))


def make_future(step: Step) -> tuple[temper.Future[Any], Any]:
    """Returns a future with what it must give, which is None if it never ends by itself."""
    if step.b % 4 == 3:
        # It has a runtime of its own, since it would keep others' work from a shared one.
        endless = temper.InferenceSession(ENDLESS, runtime=temper.Runtime(threads=1))
        return endless.submit(None, {"x": new_input(step.b)}), None
    return the_session(step).submit(None, {"x": new_input(step.b)}), 2 * numbers(step.b)


def the_future(step: Step) -> Any:  # noqa: ANN401
    return find("future", step, lambda: make_future(step))


def keep_result(step: Step, actual: object, expected: object) -> None:
    check(actual, expected)
    keep("result", step, (actual, expected))


def the_result(step: Step) -> Any:  # noqa: ANN401
    def make() -> tuple[object, object]:
        return the_session(step).run(None, {"x": new_input(step.b)})[0], 2 * numbers(step.b)

    return find("result", step, make)


def the_eager(step: Step) -> Any:  # noqa: ANN401
    return find("eager", step, lambda: temper.Eager(the_runtime(step)))


def the_tensor(step: Step) -> Any:  # noqa: ANN401
    """Returns an eager tensor with its elements, and the Eager that may use it."""
    eager = the_eager(step)
    return find("tensor", step, lambda: (eager.tensor(new_input(step.b)), numbers(step.b), eager))


def the_trainer(step: Step) -> Any:  # noqa: ANN401
    def make() -> temper.Trainer:
        return temper.Trainer(LINEAR, runtime=the_runtime(step), learning_rate=1e-6)

    return find("trainer", step, make)


# ---- Actions


@action
def new_session(step: Step) -> None:
    keep("session", step, make_session(step))


@action
def run(step: Step) -> None:
    [y] = the_session(step).run(["y"], {"x": new_input(step.b)})
    keep_result(step, y, 2 * numbers(step.b))


@action
def run_endless(step: Step) -> None:
    """However the call ends, its run has ended too, and has left the state as it was."""
    runtime = temper.Runtime(threads=1 + step.b % 2)
    session = temper.InferenceSession(ENDLESS_DECODER, runtime=runtime, state="past")
    state = session.state
    try:
        session.run(None, {"x": new_input(step.b)}, timeout=step.patience)
    finally:
        try:
            require(state["past"] is None, "a run that failed has changed the state")
        except temper.FailedPreconditionError as error:
            require(error.reason != "state_in_use", "a run goes on after its call has ended")
    fail("an endless run has ended")


@action
def convolve(step: Step) -> None:
    """oneDNN makes a primitive for each of these shapes, in a cache of the whole process."""
    chain = " ".join(f"v{i + 1} = Conv (v{i}, w)" for i in range(4))
    convolutions = model("(float[1,2,N,9] v0, float[2,2,3,3] w) => (v4)", chain)
    session = temper.InferenceSession(convolutions, runtime=temper.Runtime(threads=1))
    rows = 1 + step.b % 2
    feed = {"v0": np.ones((1, 2, 8 + rows, 9), "f"), "w": np.ones((2, 2, 3, 3), "f")}
    if step.b % 3 == 0:
        keep("future", step, (session.submit(None, feed), np.full((1, 2, rows, 1), 18**4, "f")))
    else:
        keep_result(step, session.run(None, feed)[0], np.full((1, 2, rows, 1), 18**4, "f"))


@action
def submit(step: Step) -> None:
    keep("future", step, make_future(step))


@action
def wait(step: Step) -> None:
    future, expected = the_future(step)
    [y] = future.result(step.patience if expected is None else None)
    require(future.done() and future.exception() is None, "a future has changed its outcome")
    keep_result(step, y, expected)


@action
def cancel(step: Step) -> None:
    future, _ = the_future(step)
    future.cancel()
    future.exception()


calls_of_callbacks: list[list[object]] = []
os.register_at_fork(after_in_child=calls_of_callbacks.clear)


def add_callback(future: temper.Future[Any], body: Callable[[], object]) -> None:
    calls: list[object] = []

    def callback(done: temper.Future[Any]) -> None:
        calls.append(None)
        require(done.done(), "a callback came before the end of its work")
        body()

    future.add_done_callback(callback)
    calls_of_callbacks.append(calls)


def check_callbacks() -> None:
    counts = {len(calls) for calls in list(calls_of_callbacks)}
    require(counts <= {1}, "a callback was not called exactly once")


after_tempers_exit.append(check_callbacks)


@action
def raise_in_callback(step: Step) -> None:
    def body() -> None:
        raise OnPurpose

    add_callback(the_future(step)[0], body)


@action
def read(step: Step) -> None:
    check(*the_result(step))


@action
def view(step: Step) -> None:
    """Replaces a result by another object that shares its elements."""
    actual, expected = the_result(step)
    if step.b % 4 == 0 or actual.dtype != np.float32:
        keep_result(step, actual[::-1], expected[::-1])
    elif step.b % 4 == 1:
        keep_result(step, np.from_dlpack(temper.Tensor(actual)), expected)
    elif step.b % 4 == 2:
        keep_result(step, temper.Tensor(OnlyDLPack(actual, is_old=False)).numpy(), expected)
    else:
        temper.Tensor(actual).__dlpack__(max_version=(1, 0))  # No consumer takes this one.


@action
def echo(step: Step) -> None:
    """Passes any element type through a model, as a tensor or in a sequence."""
    name = TYPES[step.b % len(TYPES)]
    x = np.array([[1, 0, 1], [0, 1, 1]])[: step.a % 3 + 1]
    x = x.astype(str).astype(object) if name == "string" else x.astype(temper.DTYPES[name])
    is_sequence = step.b > 200 and name in ("float", "int64", "string", "bool")
    kind = f"seq({name}[N,3])" if is_sequence else f"{name}[N,3]"
    identity = model(f"({kind} x) => ({kind} x)", "")
    given = in_layout(x, step.b // len(TYPES))
    session = temper.InferenceSession(identity, runtime=the_runtime(step))
    [y] = session.run(None, {"x": [given, given] if is_sequence else given})
    keep_result(step, y[1] if is_sequence else y, x)


def hand_over(step: Step, given: object) -> Callable[[], Any]:
    """Makes one of the calls that take an array. The result reads back what the call was given."""
    way = step.b // 2 % 6
    if way == 0:
        [doubled] = the_session(step).run(None, {"x": given})
        return lambda: doubled / 2
    if way == 1:
        state = temper.InferenceSession(DECODER, runtime=the_runtime(step), state="past").state
        state["past"] = given
        return lambda: state["past"]
    if way == 2:
        the_trainer(step).step({"x": given})
        return lambda: numbers(step.b)
    eager = the_eager(step)
    if way == 3:
        tensor = eager.tensor(given)
    else:
        tensor = eager.Identity(given) if way == 4 else eager.Constant(value=given)
    return lambda: np.asarray(tensor)


@action
def lend(step: Step) -> None:
    """Once a call has returned, the caller may change its array, and Temper must let it go."""
    x = numbers(step.b)
    lent = weakref.ref(x)
    read_back = hand_over(step, OnlyDLPack(x, is_old=False) if step.b % 2 else x)
    x.fill(np.nan)
    del x
    check(read_back(), numbers(step.b))
    deadline = time.monotonic() + 5  # Another thread may be about to give it back.
    # During finalization, NumPy's own deleter for DLPack does nothing.
    while lent() is not None and not is_finalizing():
        require(time.monotonic() < deadline, "an array was kept after its call")
        time.sleep(0.001)


@action
def misuse(step: Step) -> None:
    x = numbers(1)
    bad = [x.T[:1].T, x.astype(np.int8), x.astype(np.complex64), None, [[1], [1, 2]], "x", object()]
    feeds = [{}, {"z": x}, {"x": x, "z": x}, *({"x": value} for value in bad)]
    with suppress(temper.InvalidArgumentError, temper.UnsupportedError):
        the_session(step).run(None, feeds[step.b % len(feeds)])
        fail("a bad input was accepted")


@action
def apply(step: Step) -> None:
    tensor, elements, eager = the_tensor(step)
    if step.b % 3 == 0:
        keep("tensor", step, (eager.Neg(tensor), -elements, eager))
    elif step.b % 3 == 1:
        eager.issue("Max", [tensor, elements], outputs=[tensor])
    else:
        keep("tensor", step, (tensor.snapshot(), elements, eager))


@action
def fetch(step: Step) -> None:
    tensor, elements, _ = the_tensor(step)
    if step.b % 2:
        add_callback(tensor.fetch(), lambda: None)
    keep_result(step, np.from_dlpack(tensor) if step.b % 3 else tensor.numpy(), elements)


@action
def use_state(step: Step) -> None:
    def make() -> tuple[temper.State, temper.InferenceSession | None]:
        session = temper.InferenceSession(DECODER, runtime=the_runtime(step), state="past")
        return session.new_state(), session if step.b % 2 else None

    state, session = find("state", step, make)
    if step.b % 4 == 0:
        state.reset()
    elif step.b % 4 == 1:
        state["past"] = new_input(step.b)
    elif session is not None:
        session.submit(None, {"x": new_input(step.b)}, state=state)
    past = state["past"]
    if past is not None:
        keep_result(step, past, past.copy())


@action
def train(step: Step) -> None:
    trainer = the_trainer(step)
    trainer.step({"x": new_input(step.b)})
    weight = trainer.weights()["w"]
    keep_result(step, weight, weight.copy())


@action
def close(step: Step) -> None:
    if step.b % 3 == 0:
        the_runtime(step).trim()
    else:
        (the_session if step.b % 3 == 1 else the_runtime)(step).close()


@action
def drop(step: Step) -> None:
    objects.pop((KINDS[step.b % len(KINDS)], step.a % SLOTS), None)


@action
def leave_in_cycle(step: Step) -> None:
    """Leaves all objects of a slot to the garbage collector."""
    cycle = [objects.pop((kind, step.a % SLOTS), None) for kind in KINDS]
    cycle.append(cycle)


@action
def collect(step: Step) -> None:
    if step.b % 2:
        gc.collect()
    else:
        gc.set_threshold(1 + step.b // 8, 2, 2)


@action
def pause(step: Step) -> None:
    sys.setswitchinterval((1 + step.b) * 1e-5)
    time.sleep(step.b * 1e-5)


# ---- Places. Each gets a number of its own.


@place
def main(step: Step, number: int) -> None:
    step()


@place
def thread(step: Step, number: int) -> None:
    other = threading.Thread(target=step)
    other.start()
    if number % 2:
        other.join()


@place
def daemon(step: Step, number: int) -> None:
    """The thread is still there at exit: in endless work, or taking its step again and again."""

    def repeat() -> None:
        for _ in range(20):
            replace(step, patience=None)()
            time.sleep(number % 4 * 1e-4)

    threading.Thread(target=repeat, daemon=True).start()
    time.sleep(number // 4 * 1e-4)


@place
def callback(step: Step, number: int) -> None:
    Step(lambda own: add_callback(the_future(own)[0], step), step.a, number)()


class Finalizer:
    def __init__(self, step: Step) -> None:
        self.step = step
        self.cycle: object = None

    def __del__(self) -> None:
        self.step()


@place
def finalizer(step: Step, number: int) -> None:
    """The collector takes the step on any thread, or else the interpreter's finalization does."""
    garbage = Finalizer(step)
    garbage.cycle = garbage if number % 3 else None
    if number % 3 < 2:
        keep(KINDS[number % len(KINDS)] + " finalizer", step, garbage)


@place
def at_exit(step: Step, number: int) -> None:
    if number % 2:
        atexit.register(step)
    else:
        after_tempers_exit.append(step)


@place
def forked(step: Step, number: int) -> None:
    """The child ends at once, or else finalizes its interpreter with all that it has inherited."""
    child = os.fork()
    if child == 0:
        step()
        if number % 2:
            sys.exit(0)
        os._exit(0)
    require(os.waitpid(child, 0)[1] == 0, "a forked child has failed")


@place
def process(step: Step, number: int) -> None:
    child = multiprocessing.get_context("fork").Process(target=step)
    child.start()
    child.join()
    require(child.exitcode == 0, "a child process has failed")


@place
def interrupted(step: Step, number: int) -> None:
    """KeyboardInterrupt comes again and again, since a finalizer may swallow it."""
    is_armed = False

    def interrupt(*ignored: object) -> None:
        if is_armed:
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, (1 + number) * 4e-5, 0.01)
    with suppress(KeyboardInterrupt):
        try:
            is_armed = True
            replace(step, patience=None)()
        finally:
            is_armed = False
    signal.setitimer(signal.ITIMER_REAL, 0)


@place
def signal_handler(step: Step, number: int) -> None:
    """The step comes in the middle of whatever the main thread does by then."""
    signal.signal(signal.SIGUSR1, step)
    sender = threading.Timer(number * 4e-5, os.kill, [os.getpid(), signal.SIGUSR1])
    sender.start()


def warm_up() -> None:
    """Does what is slow the first time, and leaves no object or thread behind."""
    for variant in range(len(MODELS)):
        for warming in (new_session, run, echo, apply, train):
            Step(warming, 0, variant)()
    objects.clear()

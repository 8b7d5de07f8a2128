"""The results of work that runs in the background."""

from collections.abc import Callable, Generator
from contextlib import suppress
from functools import partial
from typing import Any, Generic, Self, TypeVar

from temper import _native
from temper._errors import CancelledError, DeadlineExceededError, Error

T = TypeVar("T")


class Future(Generic[T]):
    """Work that completes exactly once. Any thread may use it, and a coroutine may await it.

    Dropping a future cancels nothing, unless it was the last thing that kept its runtime alive.
    """

    def __init__(self, native: _native.Future, finish: Callable[[Any], T]) -> None:
        self._native = native
        self._finish = finish

    def done(self) -> bool:
        return self._native.ready()

    def cancel(self) -> None:
        """Stops the work before its next kernel, unless it has ended. It does not wait."""
        self._native.cancel()

    def cancelled(self) -> bool:
        return self.done() and isinstance(self.exception(), CancelledError)

    def result(self, timeout: float | None = None) -> T:
        """Waits for the work, and returns its result or raises its error.

        Neither Ctrl-C nor the end of `timeout` stops the work. The arrays of two calls share their
        elements.
        """
        self._wait(timeout)
        return self._finish(self._native.result())

    def exception(self, timeout: float | None = None) -> Error | None:
        """Waits as `result` does, and returns the error that it would raise."""
        self._wait(timeout)
        try:
            self._native.result()
        except Error as error:
            return error
        return None

    def add_done_callback(self, callback: Callable[[Self], object]) -> None:
        """Has `callback(self)` called exactly once after the work has ended.

        One thread calls all callbacks in turn. An exception goes to `sys.unraisablehook`. At exit,
        work with a callback is canceled, and the callback is called.
        """
        self._native.call_when_ready(partial(callback, self))

    def __await__(self) -> Generator[Any, None, T]:
        """Canceling the coroutine cancels the work."""
        import asyncio  # It is slow to import, and a caller that awaits has it already.

        loop = asyncio.get_running_loop()
        ended = asyncio.Event()

        def wake(_: Self) -> None:
            with suppress(RuntimeError):  # The loop is closed, so nothing waits any more.
                loop.call_soon_threadsafe(ended.set)

        self.add_done_callback(wake)
        try:
            yield from ended.wait().__await__()
        except asyncio.CancelledError:
            self.cancel()
            raise
        return self.result()

    def _wait(self, timeout: float | None) -> None:
        if not self._native.wait(timeout):
            raise DeadlineExceededError(f"the work is still unfinished after {timeout} s")

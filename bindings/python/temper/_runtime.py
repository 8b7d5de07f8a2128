"""Runtimes, and ONNX Runtime's names for their devices."""

from typing import Self

from temper import _native
from temper._errors import InvalidArgumentError, UnavailableError

PROVIDERS = {"cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}


def check_range(name: str, number: int, bits: int) -> None:
    if not 0 <= number < 2**bits:
        raise InvalidArgumentError(f"{name} is {number}; expected 0 to 2**{bits} - 1")


class Runtime:
    """The threads and the memory that sessions, eager operators and trainers may share.

    Each of those makes a runtime of its own unless it is given one. It keeps its runtime alive.
    """

    def __init__(
        self,
        *,
        device: str = "cpu",
        threads: int = 0,
        memory_limit: int = 0,
        seed: int | None = None,
    ) -> None:
        """Starts the threads. `device` is "cpu", "cuda", or "cuda:1" for the second GPU.

        With 0 `threads`, there is one for each available core. `memory_limit` bounds the bytes of
        weights, tensors and scratch memory, and 0 means most of what is free. `seed` is for the
        random operators that have none of their own.
        """
        check_range("threads", threads, 31)
        check_range("memory_limit", memory_limit, 64)
        check_range("seed", seed or 0, 64)
        self._native = _native.Runtime.create(device, threads, memory_limit, seed)
        self._device = device
        self._gpu = None if device == "cpu" else int(device.partition(":")[2] or 0)

    @property
    def device(self) -> str:
        return self._device

    @property
    def gpu(self) -> int | None:
        """The number of the GPU, or None on the CPU."""
        return self._gpu

    @property
    def threads(self) -> int:
        return self._native.threads()

    @property
    def live_bytes(self) -> int:
        """The host memory that weights and tensors use now, including the arrays of outputs."""
        return self._native.live_bytes()

    @property
    def reserved_bytes(self) -> int:
        """That memory, and what is cached for later runs."""
        return self._native.reserved_bytes()

    def trim(self) -> None:
        """Gives the cached memory back."""
        self._native.trim()

    def close(self) -> None:
        """Cancels the work in flight and ends the threads. Earlier results stay valid."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def get_available_providers() -> list[str]:
    """Returns ONNX Runtime's names of the devices that work here. It opens the GPU to find out."""
    try:
        Runtime(device="cuda", threads=1).close()
    except UnavailableError:
        return [PROVIDERS["cpu"]]
    return list(PROVIDERS.values())


def get_device() -> str:
    """Returns "GPU" if one works here, and otherwise "CPU"."""
    return "GPU" if PROVIDERS["cuda"] in get_available_providers() else "CPU"

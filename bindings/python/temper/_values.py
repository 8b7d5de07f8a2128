"""Brings what users pass as tensors into the two forms that the extension module takes."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from temper import _native
from temper._errors import Error, InvalidArgumentError, UnsupportedError
from temper._runtime import Runtime

Array: TypeAlias = NDArray[Any]
NativeValue: TypeAlias = Array | _native.Value

_SAME_NAMES = "float16 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool"
_IN_ML_DTYPES = (
    "bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz int4 uint4 int2 uint2"
)
DTYPES: Mapping[str, np.dtype[Any]] = MappingProxyType(
    {
        "float": np.dtype(np.float32),
        "double": np.dtype(np.float64),
        "string": np.dtype(object),
        "float8e8m0": np.dtype(ml_dtypes.float8_e8m0fnu),
        "float4e2m1": np.dtype(ml_dtypes.float4_e2m1fn),
        **{name: np.dtype(name) for name in _SAME_NAMES.split()},
        **{
            name.replace("_", ""): np.dtype(getattr(ml_dtypes, name))
            for name in _IN_ML_DTYPES.split()
        },
    }
)
"""NumPy's dtype for each of ONNX's element types."""

# These two equal int64 and uint64 as dtypes, but NumPy gives them other numbers.
_native.set_dtypes(
    [*DTYPES.items(), ("int64", np.dtype(np.longlong)), ("uint64", np.dtype(np.ulonglong))]
)
_NUMERIC = frozenset(DTYPES.values()) - {DTYPES["string"]}
_DLPACK_VERSION = (1, 3)
_CPU, _CUDA = 1, 2  # As DLPack numbers the types of device.


class Tensor:
    """A tensor that shares the elements of an array or of any object with `__dlpack__`.

    It passes them on to either, also for types such as bfloat16 that NumPy's own DLPack lacks.
    Elements that are not dense and row-major are copied. A tensor on a GPU comes only from Temper
    itself, and passes on to CUDA's libraries through DLPack.
    """

    _gpu: int | None = None
    _is_exported = False

    def __init__(self, value: object) -> None:
        native = to_native(value)
        self._native: _native.Value = (
            native if isinstance(native, _native.Value) else _native.Value.from_array(native)
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._native.shape())

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self._native.dtype()]

    @property
    def device(self) -> str:
        return "cpu" if self._gpu is None else f"cuda:{self._gpu}"

    def numpy(self) -> Array:
        """Shares the elements, or copies them from the GPU."""
        array: Array = self._native.to_python()
        return array

    def __array__(self, dtype: np.dtype[Any] | None = None, copy: bool | None = None) -> Array:
        if copy is False and self._gpu is not None:
            raise ValueError("a tensor on a GPU can only be read through a copy")
        return np.array(self.numpy(), dtype=dtype, copy=copy)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:  # noqa: ANN401
        device = self.__dlpack_device__()
        wanted = device if dl_device is None else tuple(dl_device)
        if wanted == (_CPU, 0) and stream is not None:
            raise BufferError("the CPU has no streams")
        if wanted == device and not copy:
            source = self
        elif wanted == (_CPU, 0) and copy is not False:
            source = Tensor(self.numpy().copy())
        else:
            raise BufferError(
                f"the tensor lies on {self.device}, and can be copied only to the CPU"
            )
        source._is_exported = True
        is_versioned = max_version is not None and max_version[0] >= 1
        return source._native.to_dlpack(is_versioned, source._gpu or 0)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack_device(self._gpu)

    def __repr__(self) -> str:
        return f"temper.Tensor({self.numpy()!r})"


def dlpack_device(gpu: int | None) -> tuple[int, int]:
    return (_CPU, 0) if gpu is None else (_CUDA, gpu)


def with_gpu_tensor(output: object, runtime: Runtime) -> Any:  # noqa: ANN401
    """Returns a Tensor for a result of numbers, and any other as it is."""
    if isinstance(output, np.ndarray) and output.dtype in _NUMERIC:
        return Tensor(output)
    if not isinstance(output, _native.Value):
        return output
    tensor = Tensor(output)
    tensor._gpu = runtime.gpu
    return tensor


def _from_dlpack(value: Any, runtime: Runtime | None) -> _native.Value:  # noqa: ANN401
    kind, gpu = value.__dlpack_device__() if hasattr(value, "__dlpack_device__") else (_CPU, 0)
    if kind == _CUDA and (runtime is None or runtime.gpu != gpu):
        raise InvalidArgumentError(
            f"the tensor lies on cuda:{gpu}, and only a session, an Eager or a trainer on that "
            "device takes it, and not in a sequence or an attribute; copy it to the CPU"
        )
    try:
        capsule = value.__dlpack__(max_version=_DLPACK_VERSION)
    except TypeError:  # The protocol's way to tell a producer from before version 1.
        capsule = value.__dlpack__()
    return _native.Value.from_dlpack(capsule, runtime._native if runtime else None)


def _encoded(text: object) -> bytes:
    if isinstance(text, str):
        return text.encode(errors="surrogateescape")
    if isinstance(text, bytes):
        return bytes(text)
    raise InvalidArgumentError(f"expected numbers or strings, got {type(text).__name__}")


def is_literal(value: object) -> bool:
    """Tells Python's own numbers, strings and lists, which have no element type."""
    return type(value) in (bool, int, float, str, bytes, list, tuple)


def _array_of_literal(value: object, dtype: np.dtype[Any] | None) -> Array:
    """Gives Python's own numbers, and lists of them, the declared type if that loses no digits."""
    if dtype is not None and dtype.kind == "O":
        return np.array(value, dtype=object)
    array = np.asarray(value)
    if dtype is None or array.dtype.kind not in "biuf":
        return array
    converted = array.astype(dtype)
    if (dtype.kind in "biu" or "int" in dtype.name) and not np.array_equal(converted, array):
        raise InvalidArgumentError(f"the numbers do not fit the declared type {dtype}")
    return converted


def literal_operand(value: object, dtype: np.dtype[Any] | None) -> object:
    """Gives numbers the type `dtype`. They may be rounded, but not to zero or out of its range."""
    given = np.asarray(value)
    if dtype is None or dtype not in _NUMERIC or given.dtype.kind not in "biuf":
        return value
    with np.errstate(all="ignore"):
        converted = _array_of_literal(given, dtype)
    kept = converted.astype(np.float64)
    if np.any((np.isfinite(kept) != np.isfinite(given)) | ((kept == 0) != (given == 0))):
        raise InvalidArgumentError(f"the numbers are out of the range of {dtype}")
    return converted


def to_native(
    value: object, dtype: np.dtype[Any] | None = None, runtime: Runtime | None = None
) -> NativeValue:
    """Converts one tensor. Only a value without a type of its own gets `dtype`.

    A tensor on a GPU needs `runtime`. Dropping the result waits until Temper has read it.
    """
    if isinstance(value, _native.Value):
        return value
    # Another library may have queued work on a tensor that it has got, and DLPack waits for that.
    if isinstance(value, Tensor) and (
        value._gpu is None or (runtime and runtime.gpu == value._gpu and not value._is_exported)
    ):
        return value._native
    if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__"):
        return _from_dlpack(value, runtime)
    array = _array_of_literal(value, dtype) if is_literal(value) else np.asarray(value)
    if array.dtype.kind in "OSUT":
        strings = [_encoded(text) for text in array.ravel().tolist()]
        return _native.Value.from_strings(list(array.shape), strings)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if array.dtype not in _NUMERIC:
        raise UnsupportedError(f"Temper has no element type for {array.dtype}")
    return array


def _for_port(value: object, port: _native.Port | None, runtime: Runtime | None) -> NativeValue:
    if port is None:  # The runtime's error lists the inputs that there are.
        return to_native(value, runtime=runtime)
    if value is None and port.is_optional():
        return _native.Value.empty_optional(port.dtype(), port.is_sequence())
    dtype = DTYPES[port.dtype()] if port.dtype() else None
    if port.is_sequence() and isinstance(value, list | tuple):
        return _native.Value.from_items(port.dtype(), [to_native(item, dtype) for item in value])
    return to_native(value, dtype, runtime)


def _named_input(
    name: str, value: object, ports: Mapping[str, _native.Port], runtime: Runtime | None
) -> NativeValue:
    try:
        return _for_port(value, ports.get(name), runtime)
    except Error as error:
        error.args = (f"input {name!r}: {error}",)
        raise
    except (ValueError, BufferError) as error:
        raise InvalidArgumentError(f"input {name!r}: {error}") from error


def to_feed(
    feed: Mapping[str, object], ports: Mapping[str, _native.Port], runtime: Runtime | None = None
) -> dict[str, NativeValue]:
    """Converts the inputs of a run. An error names its input."""
    converted: dict[str, NativeValue] = {}
    for name, value in feed.items():
        if type(value) is np.ndarray and value.dtype in _NUMERIC:
            converted[name] = value
        else:
            converted[name] = _named_input(name, value, ports, runtime)
    return converted

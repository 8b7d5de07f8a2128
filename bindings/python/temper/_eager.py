"""Operators that run one at a time, without a model."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from temper import _native
from temper._errors import InvalidArgumentError
from temper._future import Future
from temper._runtime import Runtime, check_range
from temper._values import (
    DTYPES,
    Array,
    Tensor,
    dlpack_device,
    is_literal,
    literal_operand,
    to_native,
    with_gpu_tensor,
)

_FIXED_TYPES = {f"tensor({name})": dtype for name, dtype in DTYPES.items()}


class EagerTensor:
    """A value that an operator may still be computing. An error shows when it is read."""

    def __init__(self, native: _native.EagerTensor, runtime: Runtime) -> None:
        self._native = native
        self._runtime = runtime

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._native.shape())

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self._native.dtype()]

    def fetch(self) -> Future[Array]:
        """Starts to copy the elements, as they are after all operators that have been issued."""
        return Future(self._native.fetch(), lambda array: array)

    def numpy(self) -> Array:
        """Waits for such a copy."""
        return self.fetch().result()

    def tensor(self) -> Tensor:
        """Waits for a copy that lies where the value does, on the host or on the GPU."""
        copy = with_gpu_tensor(self._native.fetch_where_it_lies().result(), self._runtime)
        return copy if isinstance(copy, Tensor) else Tensor(copy)

    def snapshot(self) -> "EagerTensor":
        """Returns a value with the same elements, which later updates of this one do not reach."""
        return EagerTensor(self._native.snapshot(), self._runtime)

    def __array__(self, dtype: np.dtype[Any] | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("an eager tensor can only be read through a copy")
        return np.asarray(self.numpy(), dtype=dtype)

    def __dlpack__(self, **request: Any) -> Any:  # noqa: ANN401
        if request.pop("copy", None) is False:
            raise BufferError("an eager tensor can only be read through a copy")
        return Tensor(self.numpy()).__dlpack__(**request)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack_device(None)

    def __repr__(self) -> str:
        return f"<temper.EagerTensor {self._native.dtype()}{list(self.shape)}>"


def _attribute(name: str, value: object) -> object:
    """Returns an int, a float, a str, a list of one of those, or a tensor."""
    if isinstance(value, list | tuple):
        items = [_attribute(name, item) for item in value]
        kinds = set(map(type, items))
        if kinds in ({int}, {float}, {str}, {int, float}, set()):
            return [float(item) for item in value] if len(kinds) > 1 else items
        raise InvalidArgumentError(f"attribute {name!r} must list only numbers or only strings")
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    if isinstance(value, float | np.floating):
        return float(value)
    if isinstance(value, str):
        return str(value)
    if hasattr(value, "__dlpack__"):
        return to_native(value)
    raise InvalidArgumentError(f"attribute {name!r} cannot be a {type(value).__name__}")


class Eager:
    """Issues ONNX's operators. Each is checked at once, and computed in the background.

    `eager.Softmax(x, axis=0)` is short for `eager.apply("Softmax", x, axis=0)`.
    """

    def __init__(self, runtime: Runtime | None = None, *, opset: int | None = None) -> None:
        """By default, `opset` is the latest that Temper supports."""
        check_range("opset", opset or 0, 31)
        self._runtime = runtime or Runtime()
        self._native = _native.Eager.create(self._runtime._native, opset)

    def tensor(self, value: object) -> EagerTensor:
        """Copies an array, or anything else that a session takes as a tensor."""
        native = self._native.upload(to_native(value, runtime=self._runtime))
        return EagerTensor(native, self._runtime)

    def apply(self, op: str, /, *inputs: object, **attributes: object) -> EagerTensor:
        """Issues an operator with one new output. None leaves out an optional input."""
        return self.issue(op, inputs, attributes)[0]

    def issue(
        self,
        op: str,
        inputs: Sequence[object],
        attributes: dict[str, object] | None = None,
        outputs: Sequence[EagerTensor | None] = (None,),
    ) -> list[EagerTensor]:
        """Issues any operator. An output that is None is new, and any other is updated in place."""
        issued = self._native.issue(
            op,
            [None if tensor is None else tensor._native for tensor in self._operands(op, inputs)],
            {name: _attribute(name, value) for name, value in (attributes or {}).items()},
            [None if output is None else output._native for output in outputs],
        )
        return [EagerTensor(output, self._runtime) for output in issued]

    def __getattr__(self, op: str) -> Callable[..., EagerTensor]:
        if not op[:1].isupper():
            raise AttributeError(f"Eager has no attribute {op!r}")
        return partial(self.apply, op)

    def _operands(self, op: str, inputs: Sequence[object]) -> list[EagerTensor | None]:
        """Uploads the inputs. Python's own numbers get the type that `op` ties them to."""
        tensors = [None if is_literal(value) else self._operand(value) for value in inputs]
        if not any(map(is_literal, inputs)):
            return tensors
        names = self._native.input_type_names(op, len(inputs))
        dtypes = _FIXED_TYPES | {
            name: tensor.dtype
            for name, tensor in zip(names, tensors, strict=True)
            if name and tensor is not None
        }
        for at, value in enumerate(inputs):
            if is_literal(value):
                tensors[at] = self.tensor(literal_operand(value, dtypes.get(names[at])))
        return tensors

    def _operand(self, value: object) -> EagerTensor | None:
        return value if value is None or isinstance(value, EagerTensor) else self.tensor(value)

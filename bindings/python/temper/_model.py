"""The forms in which a model may be given, and what it declares of its inputs and outputs."""

import os
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from temper import _native
from temper._errors import InvalidArgumentError, ModelNotFoundError
from temper._runtime import Runtime


class ModelText(str):
    """A model in ONNX's text syntax. A plain `str` is the path of a file."""


class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


FilePath: TypeAlias = str | os.PathLike[str]
Model: TypeAlias = FilePath | bytes | bytearray | memoryview | ModelProto


def contents_of(model: Model) -> bytes | None:
    """Returns what a file with the model would hold, or None if `model` is the path of one."""
    if isinstance(model, ModelText):
        return model.encode(errors="surrogateescape")
    if isinstance(model, str | os.PathLike):
        return None
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if hasattr(model, "SerializeToString"):
        return model.SerializeToString()
    raise TypeError(f"expected a path, bytes, a ModelProto or a ModelText, got {type(model)}")


def _is_missing(path: FilePath) -> bool:
    """Unlike os.path.exists, it tells a missing file from a forbidden or malformed path."""
    try:
        os.stat(path)
    except (OSError, ValueError) as error:
        return isinstance(error, FileNotFoundError)
    return False


def load(model: Model, runtime: Runtime | None = None) -> _native.Model:
    """With a runtime, the weights count in its memory."""
    pool = None if runtime is None else runtime._native
    contents = contents_of(model)
    if contents is not None:
        return _native.Model.parse(contents, isinstance(model, ModelText), pool)
    assert isinstance(model, str | os.PathLike)
    try:
        return _native.Model.load(os.fsencode(model), pool)
    except InvalidArgumentError as error:
        if _is_missing(model):
            raise ModelNotFoundError(*error.args) from None
        raise


def input_ports(source: _native.Model | _native.Session) -> dict[str, _native.Port]:
    return {port.name(): port for port in source.inputs() + source.optional_inputs()}


@dataclass(frozen=True)
class NodeArg:
    """An input or output, as ONNX Runtime describes it."""

    name: str
    type: str
    """Such as "tensor(float)" or "seq(tensor(int64))"."""
    shape: list[int | str | None]
    """An open dimension is its name, or None. The list is empty if the rank is open."""


def describe(ports: list[_native.Port]) -> list[NodeArg]:
    described = []
    for port in ports:
        kind = f"tensor({port.dtype() or 'undefined'})"
        kind = f"seq({kind})" if port.is_sequence() else kind
        kind = f"optional({kind})" if port.is_optional() else kind
        described.append(NodeArg(port.name(), kind, port.shape() or []))
    return described

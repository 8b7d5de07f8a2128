"""ONNX's Backend API. It needs the `onnx` package.

outputs = temper.backend.prepare(model).run([image])
tests = onnx.backend.test.BackendTest(temper.backend, __name__)
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from temper._errors import InvalidArgumentError, UnavailableError
from temper._model import Model
from temper._runtime import PROVIDERS, get_available_providers
from temper._session import InferenceSession
from temper._values import DTYPES, Tensor

__all__ = ["Backend", "BackendRep", "prepare", "run_model", "run_node", "supports_device"]

# Temper uses only the first GPU that is visible.
_DEVICES = {"CPU": "cpu", "CPU:0": "cpu", "CUDA": "cuda", "CUDA:0": "cuda"}


class BackendRep(base.BackendRep):
    """A compiled model."""

    def __init__(self, session: InferenceSession) -> None:
        self.session = session
        self._names = [port.name for port in session.get_inputs()]

    def run(self, inputs: object, **kwargs: object) -> tuple[Any, ...]:
        """`inputs` is a mapping, a list in the order of the model's inputs, or a single array."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) != len(self._names):
                raise InvalidArgumentError(f"expected {self._names}, got {len(values)} inputs")
            inputs = dict(zip(self._names, values, strict=True))
        return tuple(self.session.run(None, inputs))


class Backend(base.Backend):
    """Further keyword arguments, such as the tolerances of ONNX's test runner, are ignored."""

    @classmethod
    def prepare(cls, model: Model, device: str = "CPU", **kwargs: object) -> BackendRep:
        if device not in _DEVICES:
            raise UnavailableError(f"the device is {device!r}; expected one of {list(_DEVICES)}")
        return BackendRep(InferenceSession(model, device=_DEVICES[device]))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Sequence[object],
        device: str = "CPU",
        outputs_info: object = None,
        **kwargs: Any,  # noqa: ANN401
    ) -> tuple[Any, ...]:
        """`inputs` has a tensor for each named input. `opset_version` is by default the latest."""
        names = [name for name in node.input if name]
        if len(inputs) != len(names):
            raise InvalidArgumentError(f"expected {names}, got {len(inputs)} inputs")
        feed = {name: Tensor(value) for name, value in zip(names, inputs, strict=True)}
        ports = [
            helper.make_tensor_value_info(name, _element_type(tensor.dtype), tensor.shape)
            for name, tensor in feed.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opsets = {node.domain: 1, "": kwargs.get("opset_version", onnx.defs.onnx_opset_version())}
        model = helper.make_model(
            helper.make_graph([node], node.op_type, ports, outputs),
            opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items()],
        )
        return cls.prepare(model, device).run(feed)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        kind = _DEVICES.get(device)
        return kind == "cpu" or (kind == "cuda" and _has_gpu())


@cache  # The test runner asks for each of its tests.
def _has_gpu() -> bool:
    return PROVIDERS["cuda"] in get_available_providers()


def _element_type(dtype: np.dtype[Any]) -> int:
    name = next(name for name, known in DTYPES.items() if known == dtype)
    return int(getattr(onnx.TensorProto, name.upper()))


prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device

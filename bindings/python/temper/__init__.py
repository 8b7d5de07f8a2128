"""Temper runs and trains ONNX models.

    session = temper.InferenceSession("resnet50.onnx")
    [scores] = session.run(None, {"image": image})

docs/python.md in Temper's repository is the manual.
"""

import atexit
import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from temper import _native
from temper._eager import Eager, EagerTensor
from temper._errors import (
    CancelledError,
    DeadlineExceededError,
    Error,
    FailedPreconditionError,
    InvalidArgumentError,
    ModelNotFoundError,
    NotFoundError,
    ResourceExhaustedError,
    UnavailableError,
    UnsupportedError,
)
from temper._future import Future
from temper._harness import Finding, ReplayResult, replay, reproduce
from temper._model import ModelText, NodeArg
from temper._options import (
    ExecutionMode,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    set_default_logger_severity,
)
from temper._runtime import Runtime, get_available_providers, get_device
from temper._session import InferenceSession, State
from temper._trainer import Trainer
from temper._values import DTYPES, Tensor

__all__ = [
    "DTYPES",
    "CancelledError",
    "DeadlineExceededError",
    "Eager",
    "EagerTensor",
    "Error",
    "ExecutionMode",
    "FailedPreconditionError",
    "Finding",
    "Future",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidArgumentError",
    "ModelNotFoundError",
    "ModelText",
    "NodeArg",
    "NotFoundError",
    "ReplayResult",
    "ResourceExhaustedError",
    "RunOptions",
    "Runtime",
    "SessionOptions",
    "State",
    "Tensor",
    "Trainer",
    "UnavailableError",
    "UnsupportedError",
    "get_available_providers",
    "get_device",
    "replay",
    "reproduce",
    "set_default_logger_severity",
]
__version__ = _native.version

atexit.register(_native.stop_callbacks)

# `backend` is imported on first use, since only it needs the package onnx.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> ModuleType:
        if name != "backend":
            raise AttributeError(f"module 'temper' has no attribute {name!r}")
        return importlib.import_module("temper.backend")

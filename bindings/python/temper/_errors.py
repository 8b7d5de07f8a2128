"""The exceptions. The extension module makes them, so none may define a method in Python."""

from temper import _native


class Error(Exception):
    """A failure in Temper. Each attribute is empty where it does not apply."""

    reason: str = ""
    """A word that tells causes apart, such as "closed", "forked" or "memory_limit"."""
    node: str = ""
    """The name of the node that failed, or else of its first output."""
    op: str = ""
    """That node's operator."""


class InvalidArgumentError(Error, ValueError):
    """A file, a model, an input or an option breaks a rule."""


class UnsupportedError(Error, NotImplementedError):
    """The input may be valid, but Temper does not handle it."""


class ResourceExhaustedError(Error, MemoryError):
    """Memory or threads ran out. The runtime stays usable."""


class FailedPreconditionError(Error, RuntimeError):
    """The object cannot be used now: it is closed, in use, or was inherited through fork."""


class CancelledError(Error):
    """The work was canceled, or its session or runtime was closed while it was in flight."""


class DeadlineExceededError(Error, TimeoutError):
    """A wait timed out. With the reason "timeout", the run's own timeout has stopped it."""


class NotFoundError(Error, FileNotFoundError):
    """A checkpoint or a model does not exist."""


class ModelNotFoundError(NotFoundError, InvalidArgumentError):
    """A model's file does not exist. In C and C++, that has the code InvalidArgument."""


class UnavailableError(Error, RuntimeError):
    """A GPU or the harness is missing, or a disk is full or broken."""


_native.set_error_classes(
    {
        "UNKNOWN": Error,
        "INVALID_ARGUMENT": InvalidArgumentError,
        "UNIMPLEMENTED": UnsupportedError,
        "RESOURCE_EXHAUSTED": ResourceExhaustedError,
        "FAILED_PRECONDITION": FailedPreconditionError,
        "CANCELLED": CancelledError,
        "DEADLINE_EXCEEDED": DeadlineExceededError,
        "NOT_FOUND": NotFoundError,
        "UNAVAILABLE": UnavailableError,
    }
)

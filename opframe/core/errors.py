"""opframe's errors. Each is an `OpError`, and also the builtin that a Python user would catch."""

import difflib
from collections.abc import Iterable


class OpError(Exception):
    """The base of every error that opframe raises."""


class OpValueError(OpError, ValueError):
    """A bad attribute, shape or place."""


class DataError(OpValueError):
    """A bad value inside an input, found by a kernel."""


class RegistryError(OpValueError):
    """A bad declaration or registration."""


class OpTypeError(OpError, TypeError):
    """A bad dtype, or a missing, unknown or wrong kind of argument."""


class UnknownOpError(OpError, LookupError):
    """No op has this name."""


class OpNotImplementedError(OpError, NotImplementedError):
    """The op lacks something that the call needs."""


class NoKernelError(OpNotImplementedError, OpTypeError):
    """The op has no kernel for this backend and dtype."""


class OpMemoryError(OpError, MemoryError):
    """A result or scratch does not fit in memory."""


class BackendError(OpError, RuntimeError):
    """A backend is missing or refused the work, or a kernel broke its contract."""


class CompileError(BackendError):
    """A `.cu` file does not compile."""


# Meta functions and kernels raise these builtins, and `as_op_error` adds the op's name.
OP_ERROR_OF: dict[type[BaseException], type[OpError]] = {
    ValueError: OpValueError,
    TypeError: OpTypeError,
    NotImplementedError: OpNotImplementedError,
    MemoryError: OpMemoryError,
}


def is_plain(error: Exception) -> bool:
    """Whether an error is one of those builtins. Any other passes through an op as it is."""
    out_of_memory = isinstance(error, MemoryError) and not isinstance(error, OpError)
    return out_of_memory or type(error) in OP_ERROR_OF


def as_op_error(op_name: str, error: Exception) -> Exception:
    """The `OpError` that stands for a builtin raised in an op."""
    if not is_plain(error):
        return error
    kind = OP_ERROR_OF.get(type(error), OpMemoryError)
    return kind(f"{op_name}: {error}").with_traceback(error.__traceback__)


def did_you_mean(name: object, known: Iterable[str]) -> str:
    """A suggestion to end a message with, or nothing if no known name is close."""
    close = difflib.get_close_matches(str(name), list(known), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""

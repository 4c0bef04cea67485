"""Every op as a function with Paddle's signature: `opframe.ops.bincount(x, minlength=5)`."""

# An op may have any name that starts with a letter, so nothing else here does.
from typing import Any as _Any

from . import errors as _errors
from . import functions as _functions
from . import registry as _registry


class _NoSuchOp(_errors.UnknownOpError, AttributeError):
    """An `AttributeError` too, so that `hasattr` works."""


def __getattr__(name: str) -> _Any:
    if name == "__all__":
        return _registry.list_ops()
    if name.startswith("_") or name not in _registry.all_ops():
        hint = _errors.did_you_mean(name, _registry.OPS)
        raise _NoSuchOp(f"there is no op {name!r}{hint}")
    return globals().setdefault(name, _functions.as_function(_registry.OPS[name]))


def __dir__() -> list[str]:
    return _registry.list_ops()


def _forget(op: _Any) -> None:
    globals().pop(op.name, None)


_registry.LISTENERS.append(_forget)

"""Every op as a function with Paddle's signature: `opframe.ops.bincount(x, minlength=5)`."""

# An op may have any name that starts with a letter, so nothing else here does.
from typing import Any as _Any

from .core import errors as _errors
from .interop.paddle import functions as _functions
from .registry import lookup as _lookup
from .registry import table as _table


class _NoSuchOp(_errors.UnknownOpError, AttributeError):
    """An `AttributeError` too, so that `hasattr` works."""


def __getattr__(name: str) -> _Any:
    if name == "__all__":
        return _lookup.list_ops()
    if name.startswith("_") or name not in _lookup.all_ops():
        hint = _errors.did_you_mean(name, _table.OPS)
        raise _NoSuchOp(f"there is no op {name!r}{hint}")
    return globals().setdefault(name, _functions.as_function(_table.OPS[name]))


def __dir__() -> list[str]:
    return _lookup.list_ops()


def _forget(op: _Any) -> None:
    globals().pop(op.name, None)


_table.LISTENERS.append(_forget)

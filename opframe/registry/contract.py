"""Whether a meta function or a kernel takes the arguments that its op declares."""

import inspect
import reprlib
from collections.abc import Callable
from typing import Any

from ..core.errors import RegistryError

Names = tuple[str, ...]


def positional(
    function: Any, what: str, first: Names, inputs: Names, attrs: Names
) -> Callable[..., Any]:
    """A checked function, made to take its attributes by position, which is twice as quick."""
    check_parameters(function, what, first, inputs, attrs)
    count = len(first) + len(inputs)
    code = function.__code__ if inspect.isfunction(function) else None
    if not attrs or (code and code.co_varnames[count : code.co_argcount] == attrs):
        return function
    return lambda *args: function(*args[:count], **dict(zip(attrs, args[count:], strict=True)))


def check_parameters(function: Any, what: str, first: Names, inputs: Names, attrs: Names) -> None:
    """Raise unless `function` takes `first` and the inputs in order, then attributes by name."""
    by_position = [*first, *inputs]
    rule = f"{what} must take ({', '.join([*by_position, *attrs])})"
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except TypeError:
        raise RegistryError(f"{rule}, but {reprlib.repr(function)} is no function") from None
    except ValueError:  # Some functions that are written in C do not say.
        return
    try:
        bound = signature.bind(*by_position, **dict.fromkeys(attrs)).arguments
    except TypeError as error:
        raise RegistryError(f"{rule}: {error}") from None
    # Inputs may be renamed, but one that arrives under another's name is a slip.
    for parameter, given in bound.items():
        if parameter in inputs and given in by_position and given != parameter:
            raise RegistryError(f"{rule} in that order, but has {parameter} in place of {given}")

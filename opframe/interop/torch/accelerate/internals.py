"""The private names of torch's that taking over its operators needs. It has no public ones for it.

They are tried first, so a torch that lacks one gets a clear error and is left as it was.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ....core.errors import BackendError

OLDEST = "2.10"


def schema_of(overload: Any) -> Any:
    return overload._schema


def redispatcher(overload: Any) -> Callable[..., Any]:
    """`overload.redispatch`, less a Python call. torch's kernel runs without the GIL."""
    return overload._handle.redispatch_boxed


def has_kernel(overload: Any, key: str) -> bool:
    return torch._C._dispatch_has_kernel_for_dispatch_key(overload.name(), key)


def keys_below(key: Any) -> Any:
    return torch._C._dispatch_keyset_full_after(key)


@contextlib.contextmanager
def with_autograd() -> Iterator[None]:
    """Undo autograd's stepping aside for a kernel: only then can a tangent be looked for."""
    exclude, keys = torch._C._SetExcludeDispatchKeyGuard, torch.DispatchKey
    with exclude(keys.AutogradFunctionality, False), exclude(keys.ADInplaceOrView, False):
        yield


def hide_from_dynamo(function: Any) -> None:
    """torch.compile would trace a kernel that a graph break leads to, and all that it calls."""
    frames = torch._C._dynamo.eval_frame  # `torch._dynamo` has these too, but takes seconds.
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


def require_support() -> None:
    try:
        overload = torch.ops.aten.nonzero.default
        torch.library.get_kernel(overload, "CPU")
        schema_of(overload), redispatcher(overload), has_kernel(overload, "CPU")
        (keys_below(torch.DispatchKey.BackendSelect) & keys_below(torch.DispatchKey.CPU)).raw_repr()
        with with_autograd():
            hide_from_dynamo(require_support)
    except (AttributeError, TypeError) as error:
        raise BackendError(
            f"accelerate needs torch {OLDEST} or later, and cannot use torch {torch.__version__}: "
            f"{error}"
        ) from None

"""Every private name of torch's that opframe uses, each with the public way to do the same.

Most are what torch.compile's generated code calls; the public ones cost 1 to 5 µs more. They are
tried at import. If one fails, or OPFRAME_PRIVATE_APIS is 0, the public ones serve. The functions
at the end ask what is watching torch's calls, for which it has no public way.
"""

import contextlib
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad, profiler
from torch.utils import _python_dispatch

from ...core.errors import BackendError

OLDEST = (2, 7)


def require_version(version: str) -> None:
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST:
        oldest = ".".join(map(str, OLDEST))
        raise BackendError(f"opframe needs torch {oldest} or later, and this is torch {version}")


class Public:
    def allocator(self, device: Any) -> Callable[[Any, Any, Any], Any]:
        """A function of sizes, strides and dtype that makes a tensor on the device."""
        return lambda sizes, strides, dtype: torch.empty(sizes, dtype=dtype, device=device)

    def start_of(self, tensor: Any, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
        """The first elements of a tensor, which autograd does not take for a view."""
        return tensor.new_empty(0).set_(tensor.untyped_storage(), 0, shape, strides)

    def stream_getter(self) -> Callable[[int], int]:
        """A function from a GPU's index to its current stream's handle."""
        return lambda index: torch.cuda.current_stream(index).cuda_stream

    def guard(self, tensors: Sequence[Any], any_shape: bool = False) -> Callable[..., bool] | None:
        """A quick test that other tensors, all distinct and none nested, differ only in address.

        With `any_shape` they may differ in sizes and strides too.
        """
        return None

    def may_be_dual(self) -> bool:
        """Whether forward-mode autograd may be in use."""
        return True

    def hidden_from_guards(self) -> bool:
        """Whether forward mode, the profiler or a dispatch mode may be on: a guard misses these."""
        return True

    def apply_of(self, function: Any) -> Callable[..., Any]:
        """The `apply` of an `autograd.Function` that does not support `torch.func`."""
        return function.apply

    def below_autograd(self) -> contextlib.AbstractContextManager[Any]:
        """Operators that are called inside it may skip their autograd kernels."""
        return contextlib.nullcontext()

    def destroy(self, library: Any) -> None:
        """Undo a `torch.library.Library`'s registrations. Dropping it does so too."""

    def never_compile(self, function: Any) -> None:
        """Keep torch.compile from starting at this function, which only costs it time."""


class Private(Public):
    def __init__(self) -> None:
        self.guards = guards = torch._C._dynamo.guards
        self._cuda_allocator = guards._empty_strided_cuda
        tensor = self.start_of(
            self.allocator(torch.device("cpu"))((3,), (1,), torch.float), (2,), (1,)
        )
        check = self.guard([tensor])
        with torch.no_grad():
            tells_tracked = not check(tensor.detach().requires_grad_())
        with self.below_autograd():
            self.may_be_dual()
        tells_sizes = not check(tensor[1:]) and self.guard([tensor], any_shape=True)(tensor[1:])
        if not (tensor.shape == (2,) and check(tensor) and tells_tracked and tells_sizes):
            raise RuntimeError("torch's private functions have changed")
        self.destroy(torch.library.Library("opframe", "FRAGMENT"))
        if torch.backends.cuda.is_built():
            self.stream_getter()

    def allocator(self, device: Any) -> Callable[[Any, Any, Any], Any]:
        if device.type == "cpu":
            return self.guards._empty_strided_cpu
        # It takes no device, and uses the current one.
        if torch.cuda.device_count() == 1:
            return self._cuda_allocator
        quick, general, index = self._cuda_allocator, super().allocator(device), device.index
        return lambda *spec: (quick if torch.cuda.current_device() == index else general)(*spec)

    def start_of(self, tensor: Any, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
        return self.guards._reinterpret_tensor(tensor, shape, strides, 0)

    def stream_getter(self) -> Callable[[int], int]:
        return torch._C._cuda_getCurrentRawStream

    def guard(self, tensors: Sequence[Any], any_shape: bool = False) -> Callable[..., bool]:
        # It compares class, dtype, device, sizes, strides, `requires_grad` and dispatch keys.
        free = [[None] * tensor.ndim for tensor in tensors] if any_shape else None
        made = self.guards.TensorGuards(
            *tensors, dynamic_dims_sizes=free, dynamic_dims_strides=free
        )
        return made.check

    def may_be_dual(self) -> bool:
        return forward_ad._current_level >= 0

    def hidden_from_guards(self) -> bool:
        return (
            forward_ad._current_level >= 0
            or profiler._is_profiler_enabled
            or _python_dispatch._is_in_torch_dispatch_mode
        )

    def apply_of(self, function: Any) -> Callable[..., Any]:
        return super(torch.autograd.Function, function).apply  # type: ignore[misc]

    def below_autograd(self) -> contextlib.AbstractContextManager[Any]:
        return torch._C._AutoDispatchBelowAutograd()

    def destroy(self, library: Any) -> None:
        library._destroy()

    def never_compile(self, function: Any) -> None:
        with contextlib.suppress(ImportError):  # Dynamo is too slow an import to try earlier.
            from torch._dynamo.eval_frame import set_code_exec_strategy
            from torch._dynamo.types import FrameAction, FrameExecStrategy

            skip = FrameExecStrategy(FrameAction.SKIP, FrameAction.SKIP)
            set_code_exec_strategy(function.__code__, skip)


def choose() -> Public:
    require_version(torch.__version__)
    if os.environ.get("OPFRAME_PRIVATE_APIS") != "0":
        with contextlib.suppress(AttributeError, TypeError, RuntimeError):
            return Private()
    return Public()


TORCH = choose()

in_transform = torch._C._are_functorch_transforms_active
in_any_autocast = torch._C._is_any_autocast_enabled
# Where `torch.func` hands an operator to its innermost transform.
TRANSFORM_KEY = "FuncTorchDynamicLayerFrontMode"


def may_be_watched() -> bool:
    """Whether any thread profiles or has a dispatch mode, or this one is inside `torch.func`."""
    return (
        profiler._is_profiler_enabled
        or _python_dispatch._is_in_torch_dispatch_mode
        or in_transform()
    )


def in_profiler() -> bool:
    return profiler._is_profiler_enabled


def in_dispatch_mode() -> bool:
    """Whether a mode such as `make_fx`'s would see an operator that is called now."""
    early = torch._C._dispatch_tls_is_dispatch_key_included(torch.DispatchKey.PreDispatch)
    return early or torch._C._len_torch_dispatch_stack() > 0


def is_dual(tensor: Any) -> bool:
    """Whether a tensor has a tangent. Below autograd none has, and it is an error to ask."""
    below = torch._C._dispatch_tls_is_dispatch_key_excluded(torch.DispatchKey.AutogradFunctionality)
    return not below and forward_ad.unpack_dual(tensor).tangent is not None


def has_storage(tensor: Any) -> bool:
    """The tensors of `torch.func`, and the batches of `torch.autograd`, have none."""
    return torch._C._has_storage(tensor)


def profiled(name: str) -> contextlib.AbstractContextManager[Any]:
    """A span that the profiler shows as an operator's, with the kernels that it launches."""
    return torch._C._profiler._RecordFunctionFast(name)


def with_tangents() -> contextlib.AbstractContextManager[Any]:
    """Forward mode, which torch turns off in a `jvp` method, though outer transforms need it."""
    return forward_ad._set_fwd_grad_enabled(True)


def past_functionalize(operator: Any, args: tuple[Any, ...]) -> Any:
    """Call an operator if the innermost transform is `functionalize`; else give NotImplemented."""
    from torch._functorch import pyfunctorch
    from torch._subclasses.functional_tensor import FunctorchFunctionalizeAPI

    transform = pyfunctorch.retrieve_current_functorch_interpreter()
    if not isinstance(transform, pyfunctorch.FunctionalizeInterpreter):
        return NotImplemented
    api = FunctorchFunctionalizeAPI(transform)
    inner = api.unwrap_tensors(args)
    with api.redispatch_to_next():
        return api.wrap_tensors(operator(*inner))

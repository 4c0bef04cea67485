"""The other libraries: where each runs, how it gets the inputs, and how its call is made."""

import importlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .data import map_arrays, to_torch
from .machine import Machine
from .timing import Contender
from .workload import Peer, Workload

Function = Callable[..., Any]


@dataclass(frozen=True)
class Library:
    module: str
    backends: tuple[str, ...]
    adopt: Callable[[Any, Any], Any] = lambda module, x: x
    compile: Callable[[Function], Function] | None = None  # None for an eager library
    wait: Callable[[Any], Any] | None = None  # where waiting for the device is not enough
    caches: bool = False  # whether it keeps compiled kernels on disk


def adopt_torch(torch: Any, x: Any) -> Any:
    return to_torch(x)


def adopt_jax(jnp: Any, x: Any) -> Any:
    import jax

    jax.config.update("jax_enable_x64", True)  # or int64 inputs would be narrowed
    return jnp.asarray(x) if isinstance(x, np.ndarray) else jnp.from_dlpack(x)


def adopt_paddle(paddle: Any, x: np.ndarray) -> Any:
    bits = x.view(np.uint16) if x.dtype.name == "bfloat16" else x  # how Paddle takes bfloat16
    return paddle.to_tensor(bits, place="cpu")


def compile_torch(function: Function) -> Function:
    import torch

    torch.compiler.reset()  # after a few variants of one function, torch would fall back to eager
    # Choices that were tuned during a rehearsal, on a busy card, must not be kept.
    options = {"autotune_local_cache": False}
    return torch.compile(lambda *inputs: function(*inputs), dynamic=False, options=options)


def compile_jax(function: Function) -> Function:
    import jax

    return jax.jit(function)


def wait_jax(result: Any) -> None:
    import jax

    jax.block_until_ready(result)


LIBRARIES = {
    "numpy": Library("numpy", ("cpu",)),
    "scipy": Library("scipy", ("cpu",)),
    "torch": Library("torch", ("cpu", "cuda"), adopt_torch),
    "paddle": Library("paddle", ("cpu",), adopt_paddle),
    "compile": Library("torch", ("cuda",), adopt_torch, compile_torch, caches=True),
    "cupy": Library("cupy", ("cuda",), lambda cupy, x: cupy.from_dlpack(x), caches=True),
    "jax": Library("jax.numpy", ("cuda",), adopt_jax, compile_jax, wait_jax),
}
PACKAGES = {library.module.partition(".")[0] for library in LIBRARIES.values()}


def keep_libraries_modest() -> None:
    """Call before they are imported."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX takes the card
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")  # no workers beside the timings


def runs_on(peer: Peer, backend: str) -> bool:
    return backend in (peer.backends or LIBRARIES[peer.library].backends)


def prepare(
    peer: Peer, workload: Workload, copies: Sequence[Sequence[Any]], machine: Machine
) -> Contender:
    """The peer's call on its own kind of array. Conversions are not timed."""
    library = LIBRARIES[peer.library]
    module = importlib.import_module(library.module)
    function: Function = partial(peer.function, module, **workload.attrs)
    if library.compile and peer.compiled:
        function = library.compile(function)
    adopted = map_arrays(partial(library.adopt, module), copies)
    machine.wait()
    return Contender(function, workload.turns(adopted), library.wait or machine.wait)

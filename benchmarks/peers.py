"""The other libraries: where each runs, how it gets the inputs, and how its call is made."""

import importlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .data import map_arrays, to_torch
from .machine import Machine
from .timing import Contender
from .workload import Peer

Function = Callable[..., Any]


@dataclass(frozen=True)
class Library:
    module: str
    backends: tuple[str, ...]
    adopt: Callable[[Any, Any], Any] = lambda module, x: x
    compile: Callable[[Function], Function] | None = None  # None for an eager library
    wait: Callable[[Any], Any] | None = None  # where waiting for the device is not enough


def adopt_jax(jnp: Any, x: Any) -> Any:
    import jax

    jax.config.update("jax_enable_x64", True)  # or int64 inputs would be narrowed
    return jnp.from_dlpack(x)


def adopt_paddle(paddle: Any, x: np.ndarray) -> Any:
    bits = x.view(np.uint16) if x.dtype.name == "bfloat16" else x  # how Paddle takes bfloat16
    return paddle.to_tensor(bits, place="cpu")


def compile_torch(function: Function) -> Function:
    import torch

    torch.compiler.reset()  # after a few variants of one function, torch would fall back to eager
    return torch.compile(lambda *inputs: function(*inputs), dynamic=False)


def compile_jax(function: Function) -> Function:
    import jax

    return jax.jit(function)


def wait_jax(result: Any) -> None:
    import jax

    jax.block_until_ready(result)


LIBRARIES = {
    "numpy": Library("numpy", ("cpu",)),
    "scipy": Library("scipy", ("cpu",)),
    "torch": Library("torch", ("cpu", "cuda"), lambda torch, x: to_torch(x)),
    "paddle": Library("paddle", ("cpu",), adopt_paddle),
    "compile": Library("torch", ("cuda",), compile=compile_torch),
    "cupy": Library("cupy", ("cuda",), lambda cupy, x: cupy.from_dlpack(x)),
    "jax": Library("jax.numpy", ("cuda",), adopt_jax, compile_jax, wait_jax),
}


def keep_libraries_modest() -> None:
    """Call before they are imported."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX takes the card
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")  # no workers beside the timings


def runs_on(peer: Peer, backend: str) -> bool:
    return backend in LIBRARIES[peer.library].backends and peer.backend in (None, backend)


def prepare(
    peer: Peer, copies: Sequence[Sequence[Any]], attrs: Mapping[str, Any], machine: Machine
) -> Contender:
    """The peer's call on its own kind of array. Conversions are not timed."""
    library = LIBRARIES[peer.library]
    module = importlib.import_module(library.module)
    function: Function = partial(peer.function, module, **attrs)
    if library.compile:
        function = library.compile(function)
    adopted = map_arrays(partial(library.adopt, module), copies)
    machine.wait()
    calls = [partial(function, *inputs) for inputs in adopted]
    return Contender(calls, library.wait or machine.wait)

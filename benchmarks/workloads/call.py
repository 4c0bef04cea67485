"""The cost of a call, by each way of making one. The inputs are tiny, so all of it is host time."""

import functools
import importlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import opframe

from ..checking import reference
from ..data import Data, to_torch
from ..targets import Micros
from ..workload import Peer, Workload
from .number_count import bincount

EXPERTS = 256
TOKENS, K = 4096, 8
ANYWHERE = ("cpu", "cuda")


def host(us: float) -> Micros:
    return Micros(us, scaled=False)


def ids(data: Data) -> list[Any]:
    return [data.integers((TOKENS, K), EXPERTS)]


def ids_for_torch_ops(data: Data) -> list[Any]:
    importlib.import_module("opframe.torch")
    return ids(data)


def unseen_lengths(copies: Sequence[Sequence[Any]]) -> Iterator[list[Any]]:
    """Views of the input, each of a new length, in turn just over and just under half of it."""
    ((numbers,),) = copies
    half = len(numbers) // 2
    for step in range(1, half):
        yield [numbers[: half + step]]
        yield [numbers[: half - step]]


def count(module: Any, numbers: Any, upper_range: int) -> Any:
    return opframe.run("number_count", numbers, upper_range)


def count_by_operator(torch: Any, numbers: Any, upper_range: int) -> Any:
    return torch.ops.opframe.number_count(numbers, upper_range)


def count_and_wait(jnp: Any, numbers: Any, upper_range: int) -> Any:
    return opframe.run("number_count", numbers, upper_range).block_until_ready()


def histc(torch: Any, numbers: Any, upper_range: int) -> Any:
    """On the CPU it takes no integers."""
    return torch.histc(numbers if numbers.is_cuda else numbers.float(), upper_range, 0, upper_range)


@functools.cache
def jitted_bincount(jnp: Any, length: int) -> Callable[[Any], Any]:
    import jax

    return jax.jit(lambda numbers: jnp.bincount(numbers.reshape(-1), length=length))


def jax_count_and_wait(jnp: Any, numbers: Any, upper_range: int) -> Any:
    return jitted_bincount(jnp, upper_range)(numbers).block_until_ready()


def votes(data: Data) -> list[Any]:
    return [to_torch(data.cast(data.integers((64, 16), 10), "float32")).requires_grad_()]


def with_backward(mode: Callable[..., Any]) -> Peer:
    def step(torch: Any, x: Any) -> Any:
        x.grad = None
        mode(torch, x)[0].sum().backward()
        return x.grad

    return Peer("torch", step)


def gradient_of_sum(x: np.ndarray) -> Any:
    out, indices = reference("mode", x)
    return reference("mode_grad", x, indices, np.ones_like(out))


def torch_mode(torch: Any, x: Any) -> Any:
    return torch.mode(x)


HISTC = Peer("torch", histc, "histc")
COUNT = Workload(
    "call/count",
    ids,
    {"upper_range": EXPERTS},
    [HISTC, Peer("numpy", bincount, "bincount")],
    cuda=host(9),
    calls="number_count",
)

WORKLOADS = [
    Workload(
        "call/add",
        lambda data: [[data.uniform(4096)] * 2],
        peers=[Peer(name, lambda xp, xs: xs[0] + xs[1], "a + b") for name in ("torch", "numpy")],
        cuda=host(9),
        calls="add_n",
    ),
    COUNT,
    replace(
        COUNT,
        name="call/new-shape",
        inputs=lambda data: [data.integers(2 * TOKENS * K, EXPERTS)],
        turns=unseen_lengths,
        cuda=host(15),
    ),
    replace(
        COUNT,
        name="call/torch-ops",
        inputs=ids_for_torch_ops,
        route=Peer("torch", count_by_operator),
        peers=[HISTC],
        cuda=host(20),
    ),
    Workload(
        "call/recorded", votes, peers=[Peer("torch", torch_mode)], cuda=host(30), calls="mode"
    ),
    Workload(
        "call/backward",
        votes,
        peers=[with_backward(torch_mode)],
        cuda=host(180),
        calls="mode",
        route=with_backward(lambda torch, x: opframe.run("mode", x)),
        reference=gradient_of_sum,
    ),
    replace(
        COUNT,
        name="call/compiled",
        route=Peer("compile", count),
        peers=[Peer("compile", histc, "histc", backends=ANYWHERE)],
        cuda=host(70),
    ),
    replace(
        COUNT,
        name="call/cupy",
        route=Peer("cupy", count),
        peers=[Peer("cupy", lambda cupy, numbers, upper_range: numbers + numbers, "a + b")],
        cuda=host(11),
        backend="cuda",
    ),
    replace(
        COUNT,
        name="call/jax",
        route=Peer("jax", count_and_wait, compiled=False),
        peers=[Peer("jax", jax_count_and_wait, "jitted", backends=ANYWHERE, compiled=False)],
        cuda=host(170),
    ),
]

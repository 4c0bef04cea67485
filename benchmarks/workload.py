"""How a workload is written down: one call of an op, its peers and its targets."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .data import Data
from .results import Position
from .targets import Target


@dataclass(frozen=True)
class Peer:
    """The same work in another library, as `function(module, *inputs, **attrs)`.

    `library` is a key of `peers.LIBRARIES`, which also says on which backends it runs. The
    function gets that library's module and arrays; "compile" and "jax" compile it first.
    """

    library: str
    function: Callable[..., Any]
    label: str = ""  # tells two peers of one library apart, or says what this one leaves out
    backends: Sequence[str] = ()  # where it runs, if not where its library does
    compiled: bool = True  # False to keep "compile" or "jax" from compiling it
    skipped: str = ""  # a reason to leave it out, which the report shows

    @property
    def name(self) -> str:
        return f"{self.library} ({self.label})" if self.label else self.library


@dataclass(frozen=True)
class Workload:
    """`opframe.run(op, *inputs(data), **attrs)`, named "<op>" or "<op>/<case>"."""

    name: str
    inputs: Callable[[Data], Sequence[Any]]
    attrs: Mapping[str, Any] = field(default_factory=dict)
    peers: Sequence[Peer] = ()
    cuda: Target | None = None
    cpu: Target | None = None
    backend: str | None = None  # the only backend to run on
    deferred: bool = False  # run inside `opframe.deferred_checks()`
    # The op's exact meaning as `equivalent(torch, *inputs, **attrs)`. It stands in for the NumPy
    # reference on large inputs, and the tests hold it to that reference on small ones.
    equivalent: Callable[..., Any] | None = None
    tolerance: float = 0.0  # for floating-point outputs, as a share of the largest magnitude
    unread: Sequence[int] = ()  # positions of inputs that give only a shape: not in the floor
    scratch_per_input: int = 0  # scratch allowed beyond the usual limit, in sizes of the input
    calls: str = ""  # the op, if the name does not start with it
    route: Peer | None = None  # another way to call opframe, which is written as a peer is
    reference: Callable[..., Any] | None = None  # in NumPy, if the route does more than the op
    # From equal copies of the inputs to the inputs of each call.
    turns: Callable[[Sequence[Sequence[Any]]], Iterator[Sequence[Any]]] = itertools.cycle
    position: Position | None = None  # in the sweep
    elements: int = 0  # in the sweep

    @property
    def family(self) -> str:
        return self.name.partition("/")[0]

    @property
    def op(self) -> str:
        return self.calls or self.family

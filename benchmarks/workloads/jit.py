"""The large workloads of four ops inside `jax.jit`, beside JAX's own function for each."""

from dataclasses import replace
from functools import partial
from typing import Any

import opframe

from ..targets import Faster
from ..workload import Peer, Workload
from . import bincount, index_add, select
from .call import ANYWHERE

# Inside jit a count needs its length.
BINS = {name: bins for name, bins, *_ in bincount.LARGE}
OTHERS = ("topk", "median", "index_add")
SMALL = "topk/one-vocab"


def ours(op: str, jnp: Any, *inputs: Any, **attrs: Any) -> Any:
    return opframe.run(op, *inputs, **attrs)


def jitted(workload: Workload, **attrs: Any) -> Workload:
    (theirs,) = [peer for peer in workload.peers if peer.library == "jax"]
    return replace(
        workload,
        name=f"jit/{workload.name.replace('/', '-')}",
        attrs={**workload.attrs, **attrs},
        calls=workload.op,
        route=Peer("jax", partial(ours, workload.op)),
        peers=[replace(theirs, backends=ANYWHERE)],
        cuda=Faster(1),
        cpu=Faster(1),
    )


WORKLOADS = [
    *(
        jitted(workload, length=BINS[case])
        for workload in bincount.WORKLOADS
        if (case := workload.name.partition("/")[2]) in BINS
    ),
    *(
        jitted(workload)
        for workload in (*select.WORKLOADS, *index_add.WORKLOADS)
        if workload.family in OTHERS and workload.name != SMALL
    ),
]

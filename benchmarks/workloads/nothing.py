"""A kernel that does nothing, so that the time is the framework's alone."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import opframe

from ..data import Data
from ..targets import Faster
from ..workload import Peer, Workload


def inputs(data: Data) -> list[Any]:
    result = np.zeros(16, np.float32)
    opframe.define_op(
        "nothing", inputs=["x"], meta=lambda x: x, reference=np.zeros_like, override=True
    )
    opframe.register_kernel("nothing", backend="cpu", dtypes=["float32"])(lambda ctx, x: result)
    return [data.uniform(result.shape)]


@functools.cache
def define_custom_op(torch: Any) -> Callable[[Any], Any]:
    result = torch.zeros(16)
    return torch.library.custom_op(
        "benchmarks::nothing", lambda x: result, mutates_args=(), schema="(Tensor x) -> Tensor"
    )


PEER = Peer("torch", lambda torch, x: define_custom_op(torch)(x), "custom_op")

WORKLOADS = [Workload("nothing", inputs, peers=[PEER], backend="cpu", cpu=Faster(2))]

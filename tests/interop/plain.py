"""Each differentiable built-in op beside the same function in plain JAX or plain torch.

Both take an array of shape (4, 6) with distinct values. `xp` is `jax.numpy` or `torch`.
"""

import numpy as np

import opframe
from opframe import run

VALUES = np.random.default_rng(0).permutation(72).reshape(3, 4, 6) / 20 - 1.72
IDS, SLOTS, REPEATS = [0, 1, 1, 3], [[2], [0], [-1], [1]], [2, 0, 1, 3]
MASK = [True, False, True, True, False, False]
# Row i of this times an array sums the rows of id i.
POOLING = np.eye(4)[IDS].T
PERMUTATION = np.float64([[0, 1, 0, 0], [0, 0, 0, 1], [1, 0, 0, 0], [0, 0, 0, 0]])


def like(xp, values, x, dtype=None):
    placed = {"device": x.device} if xp.__name__ == "torch" else {}
    return xp.asarray(values, dtype=dtype, **placed)


def times(xp, matrix, x):
    return (like(xp, matrix, x, x.dtype)[:, :, None] * x).sum(1)


def ordered(xp, x, axis=-1):
    found = xp.sort(x, axis)
    return getattr(found, "values", found)


def between(low, high, share):
    return low + share * (high - low)


def quantiles(xp, x):
    rows = ordered(xp, x)
    return xp.stack([between(rows[:, 1], rows[:, 2], 0.25), rows[:, 5]])


def maxima(xp, x):
    return xp.stack([x[0], xp.maximum(x[1], x[2]), 0 * x[0], x[3]])


def gates(xp, x):
    weights = [
        run("moe_gate", x, k=2, scoring=scoring, renormalize=renormalize, scale=3.0).weights
        for scoring, renormalize in [("softmax", False), ("sigmoid", True)]
    ]
    return xp.stack(weights) + 0 * x[0, 0:1]


def plain_gates(xp, x):
    descending = -ordered(xp, -x)
    softmax = xp.exp(descending) / xp.exp(x).sum(1)[:, None]
    sigmoid = 1 / (1 + xp.exp(-descending[:, :2]))
    return 3 * xp.stack([softmax[:, :2], sigmoid / sigmoid.sum(1)[:, None]])


PAIRS = {
    "add_n": (lambda xp, x: run("add_n", [x, x * x, x]), lambda xp, x: 2 * x + x * x),
    "bincount": (
        lambda xp, x: run("bincount", like(xp, np.tile(IDS, (6, 1)).T, x), x, length=4, axis=0),
        lambda xp, x: times(xp, POOLING, x),
    ),
    "mode": (lambda xp, x: run("mode", x, 0).out, lambda xp, x: ordered(xp, x, 0)[0]),
    "topk": (
        lambda xp, x: opframe.ops.topk(x, 2, largest=False).out,
        lambda xp, x: ordered(xp, x)[:, :2],
    ),
    "kthvalue": (
        lambda xp, x: run("kthvalue", x, 2, 0, True).out,
        lambda xp, x: ordered(xp, x, 0)[1:2],
    ),
    "median": (
        lambda xp, x: opframe.ops.median(x),
        lambda xp, x: ordered(xp, x.reshape(-1))[11:13].mean(),
    ),
    "nanmedian": (
        lambda xp, x: run("nanmedian", x, 1, mode="min").out,
        lambda xp, x: ordered(xp, x)[:, 2],
    ),
    "quantile": (lambda xp, x: run("quantile", x, [0.25, 1.0], 1), quantiles),
    "nanquantile": (
        lambda xp, x: run("nanquantile", x, 0.25, -1),
        lambda xp, x: quantiles(xp, x)[0],
    ),
    "repeat_interleave": (
        lambda xp, x: run("repeat_interleave", x, 2),
        lambda xp, x: xp.stack([x, x], -1).reshape(-1),
    ),
    "repeat_interleave_with_tensor_index": (
        lambda xp, x: run("repeat_interleave", x, like(xp, REPEATS, x), 0, 6),
        lambda xp, x: times(xp, np.eye(4).repeat(REPEATS, 0), x),
    ),
    "segment_pool": (
        lambda xp, x: run("segment_pool", x, like(xp, IDS, x), "MAX", 4),
        maxima,
    ),
    "index_add": (
        lambda xp, x: run("index_add", x * x, like(xp, IDS, x), x, 0, 2),
        lambda xp, x: x * x + 2 * times(xp, POOLING, x),
    ),
    "moe_gate": (gates, plain_gates),
    "moe_permute": (
        lambda xp, x: run("moe_permute", x, like(xp, SLOTS, x)),
        lambda xp, x: times(xp, PERMUTATION, x),
    ),
    "moe_unpermute": (
        lambda xp, x: run("moe_unpermute", x, like(xp, SLOTS, x), x[:, :1]),
        lambda xp, x: times(xp, PERMUTATION.T, x) * x[:, :1],
    ),
}
# These have a size that depends on the data.
UNSIZED_PAIRS = {
    "masked_select": (
        lambda xp, x: run("masked_select", x, like(xp, MASK, x)),
        lambda xp, x: x[:, like(xp, MASK, x)].reshape(-1),
    ),
}


def loss(xp, function):
    """A scalar whose gradient and Hessian depend on every output."""
    return lambda x: xp.sin(function(xp, x)).sum()

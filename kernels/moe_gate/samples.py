"""Valid calls of moe_gate and its gradient, for `opframe check`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opframe.testing import MustRaise

from . import reference


def moe_gate(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    tokens, size, k = (int(n) for n in rng.integers([1, 5, 2], [40, 30, 9]))
    if dtype.kind in "biu":
        yield {"logits": rng.integers(6, size=(tokens, size)).astype(dtype), "k": 3}
        return
    # The logits' shape, k, whether there is a bias, scoring, renormalize, and the groups.
    for shape, count, biased, scoring, renormalize, groups in [
        ((tokens, 8), 2, False, "softmax", True, (1, 1)),
        ((tokens, 8 * size), k, False, "softmax", False, (4, 3)),
        ((tokens, 8 * size), k, True, "sigmoid", True, (8, 4)),
        ((tokens, 2 * size), k, True, "softmax", False, (1, 1)),
        ((2, size + 2100 * (dtype == np.float32)), min(k, 5), False, "sigmoid", False, (1, 1)),
        ((0, size), 1, False, "softmax", True, (1, 1)),
        ((2, size), 0, False, "softmax", False, (1, 1)),
    ]:
        yield {
            "logits": rng.normal(size=shape).astype(dtype),
            "bias": rng.normal(0, 0.1, shape[1]).astype(np.float32) if biased else None,
            "k": count,
            "scoring": scoring,
            "renormalize": renormalize,
            "num_groups": groups[0],
            "top_groups": groups[1],
            "scale": 2.5 if biased else 1.0,
        }


def moe_gate_grad(dtype: np.dtype, rng: np.random.Generator) -> Iterator[Any]:
    for call in moe_gate(dtype, rng):
        ids = reference.moe_gate(**call)[1]
        kept = {name: call[name] for name in ("logits", "scoring", "renormalize", "scale")}
        yield kept | {"expert_ids": ids, "weights_grad": rng.normal(size=ids.shape).astype("f4")}
    bad = {"expert_ids": np.array([[0, 4]]), "weights_grad": np.ones((1, 2), "f4")}
    yield MustRaise({"logits": np.ones((1, 4), dtype)} | bad, match="holds 4")

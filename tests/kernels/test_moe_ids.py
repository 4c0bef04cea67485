"""The routing ops take ids, slots and counts of any integer type."""

import numpy as np
import pytest

import opframe
from tests.support import assert_same

# The widest and the narrowest of each kind: the others differ from these only in width.
unusual_dtypes = pytest.mark.parametrize("dtype", ["int8", "uint8", "uint64"])
HUGE = 2**64 - 1


@pytest.mark.parametrize(("dtype", "experts"), [("int8", 40_000), ("uint8", 256), ("uint64", 256)])
def test_sorting_more_tokens_than_the_ids_type_can_count(backend, dtype, experts):
    rng, limits = np.random.default_rng(0), np.iinfo(dtype)
    ids = rng.integers(max(limits.min, -1), min(limits.max, 255), (3000, 2), dtype, endpoint=True)
    counts, *_ = backend.check("moe_route", ids, experts)
    assert counts.dtype == "int64"
    backend.check("assign_pos", ids, counts.cumsum(), ids.size)
    quotas = rng.integers(40, size=experts, dtype=dtype)
    pruned = backend.check("prune_gate_by_capacity", ids, quotas, experts, 1)
    assert pruned.dtype == ("int8" if dtype == "int8" else "int64") and pruned.min() == -1
    opframe.synchronize()


@pytest.mark.parametrize("dtype", ["uint8", "uint64"])
def test_moving_rows(backend, dtype):
    rows = min(np.iinfo(dtype).max + 1, 256)
    slots = np.random.default_rng(0).permutation(rows).astype(dtype).reshape(-1, 2)
    x, weights = np.float32(np.arange(len(slots) * 4).reshape(-1, 4)), np.float32(slots % 4)
    y = backend.check("moe_permute", x, slots)
    backend.check("moe_unpermute", y, slots, weights)
    backend.check("moe_unpermute_grad", y, slots, x % 8, weights)
    opframe.synchronize()


@unusual_dtypes
def test_the_single_steps(backend, dtype):
    ids, gates = np.array([[3, 7], [127, 100]], dtype), np.float32([[0.8, 0.2], [0.5, 0.5]])
    routed = backend.check("random_routing", np.float32([0.5, 0.5]), gates, ids)
    assert routed.tolist() == [[3, -1], [127, 100]]
    counts, capacity = np.array([100, 100, 100], dtype), np.array([250], "uint8")
    limited = backend.run("limit_by_capacity", counts, capacity, 3)
    assert_same(limited, np.array([100, 100, 50], dtype))


def test_the_largest_uint64_is_a_large_count(backend):
    huge = np.array([HUGE], "uint64")
    assert backend.run("limit_by_capacity", np.array([5]), huge, 1).tolist() == [5]
    assert backend.run("prune_gate_by_capacity", np.array([0]), huge, 1, 1).tolist() == [0]
    opframe.synchronize()


@pytest.mark.parametrize("bad", [np.uint8(255), np.uint64(HUGE)])
def test_the_largest_unsigned_id_is_no_dropped_token(backend, bad):
    ids = np.array([[0, bad]], bad.dtype)
    calls = [("moe_route", ids, 3), ("moe_permute", np.ones((1, 4), "float32"), ids)]
    for call in calls + [("moe_route", ids, 40_000)] * (
        bad.itemsize == 8 and backend.name == "cuda"
    ):
        with pytest.raises(ValueError, match=r"holds \d+, which is neither -1 nor in"):
            backend.run(*call)
            opframe.synchronize()

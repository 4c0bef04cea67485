"""The cost of counting on the CPU, as the thread count grows."""

from types import SimpleNamespace

import numpy as np
import pytest

import opframe
from opframe.kernels.common import owners
from tests.support import Backend, assert_bounded_scratch, assert_same

CPU = Backend("cpu")


@pytest.mark.parametrize("threads", [2, 64])
@pytest.mark.parametrize(
    ("op", "bins", "weights"),
    [
        ("number_count", 2**25, None),
        ("number_count", 2**22, None),
        ("bincount", 2**24, "float32"),
        ("bincount", 2**22, "int64"),
        ("histogram", 2**22, None),
        ("histogram", 2**19, "float32"),
    ],
)
def test_scratch_is_bounded(monkeypatch, threads, op, bins, weights):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", str(threads))
    x = np.random.default_rng(0).integers(0, bins, 2**23, "int32")
    weights = weights and np.ones(x.size, weights)
    arguments = {
        "number_count": (bins,),
        "bincount": (weights, bins),
        "histogram": (weights, bins, 0, bins),
    }[op]
    out = assert_bounded_scratch(op, x, *arguments)
    np.testing.assert_array_equal(out, np.bincount(x, minlength=bins))


@pytest.mark.parametrize("threads", [1, 2, 5, 64])
def test_owners_see_each_value_in_order_and_a_bounded_number_of_times(monkeypatch, threads):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", str(threads))
    monkeypatch.setattr(owners, "SLAB_BYTES", 16 * (3 * owners.PIECE + 3))
    x = np.random.default_rng(0).integers(-9, 600_000, 300_001)
    last, seen = np.full(500_000, -1), []

    def visit(ids, positions, low, table):
        seen.append(len(ids))
        ours = (low <= ids) & (ids < low + len(table))
        table[ids[ours] - low] = positions[ours]
        return int(ours.sum())

    expected = last.copy()
    inside = visit(x, np.arange(x.size), 1000, expected)
    seen.clear()
    ctx = SimpleNamespace(threads=threads, parallel_for=opframe.CPUContext.parallel_for)
    assert owners.visit_by_owner(ctx, visit, x, np.arange(x.size), 1000, last) == inside
    assert_same(last, expected)
    assert sum(seen) <= owners.MAX_READERS * x.size

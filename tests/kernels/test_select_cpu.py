"""The CPU's ways of selecting: bounds from groups, pieces, rounds, brackets and the sort."""

import numpy as np
import pytest

import opframe
from opframe.kernels.common.select.cpu import best, long_rows, ranks, sharing
from tests.kernels.selecting import DTYPES, NAN, extremes, f32, orders
from tests.support import Backend, assert_bounded_scratch, assert_same

cpu = Backend("cpu")
LENGTH = 40_001


@pytest.fixture
def short_is_long(monkeypatch):
    """Rows of `LENGTH` are treated as long ones are, in several pieces."""
    monkeypatch.setenv("OPFRAME_NUM_THREADS", "3")
    monkeypatch.setattr(ranks, "MAX_MEDIUM_ROW", 1000)
    monkeypatch.setattr(ranks, "MIN_PIECE", 1000)
    monkeypatch.setattr(long_rows, "ELEMENTS_PER_SAMPLE", 4)
    monkeypatch.setattr(best, "MIN_PIECE", 1000)


@pytest.fixture
def sorts(monkeypatch):
    """The long rows that had to be sorted."""
    rows, sort = [], long_rows.Sorted
    monkeypatch.setattr(long_rows, "Sorted", lambda *call: rows.append(call[1]) or sort(*call))
    return rows


@pytest.mark.usefixtures("short_is_long")
@pytest.mark.parametrize("row", range(len(orders(10))))
def test_a_long_row_in_any_order(row):
    x = orders(LENGTH)[row]
    cpu.check("topk", x, 70, largest=row % 3 > 0)
    cpu.check("quantile", x, [0.5, 0.0, 1.0, 0.51, 0.99])
    for k in (1, LENGTH // 3, LENGTH):
        cpu.check("kthvalue", x, k)


@pytest.mark.usefixtures("short_is_long")
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_long_columns_of_extreme_values(dtype):
    x = np.random.default_rng(0).choice(extremes(dtype), (LENGTH // 4, 2))
    cpu.check("topk", x, 33, 0)
    cpu.check("kthvalue", x, len(x) - 5, 0)
    cpu.check("median", x, 0, mode="min")
    for count in (3, 200):
        cpu.check("nanquantile", x, np.linspace(0, 1, count).tolist(), 0)


@pytest.mark.usefixtures("short_is_long")
@pytest.mark.parametrize("share", [0.0001, 0.5, 0.9995, 1])
def test_long_rows_with_nans(share):
    rng = np.random.default_rng(0)
    x = f32(np.where(rng.random(LENGTH) < share, NAN, rng.standard_normal(LENGTH)))
    for prefix in ("", "nan"):
        cpu.check(f"{prefix}quantile", x, [0.1, 0.5])
        cpu.check(f"{prefix}median", x, 0, mode="min")
        cpu.check(f"{prefix}quantile_grad", x, f32([1, 2]), [0.1, 0.5])


def test_a_sample_brackets_the_rank_in_any_order(sorts):
    x = orders(ranks.MAX_MEDIUM_ROW + 1)
    assert_same(cpu.run("median", x, 1)[0], np.median(x, 1))
    assert len(sorts) <= 1  # One in 15,000 is missed.


@pytest.mark.usefixtures("short_is_long")
@pytest.mark.parametrize("misleading", [-9, 9])
def test_a_misleading_sample_is_found_out(sorts, misleading):
    x = orders(LENGTH)[0]
    x[long_rows.sample_positions(LENGTH)] = misleading
    cpu.check("kthvalue", x, LENGTH // 2)
    assert len(sorts) == 1


@pytest.mark.parametrize("k", [700, 3000])
def test_a_k_too_large_for_the_scratch_is_found_in_rounds(monkeypatch, k):
    monkeypatch.setattr(sharing, "MAX_SCRATCH", 6000)
    monkeypatch.setattr(sharing, "MAX_SCRATCH_PER_INPUT", 0)
    for largest in (True, False):
        cpu.check("topk", orders(3000), k, largest=largest)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_a_row_that_ascends_but_for_one_step(dtype):
    length = ranks.MAX_SHORT_BYTES // 4 + 3
    ascending = np.arange(length, dtype=dtype)
    x = np.stack([np.roll(ascending, shift) for shift in range(length)])
    assert (cpu.run("kthvalue", x, 1).indices == np.arange(length)).all()
    assert (cpu.run("median", x, 1)[0] == length // 2).all()


def test_every_length_of_short_row():
    rng = np.random.default_rng(0)
    for length in range(1, ranks.MAX_SHORT_BYTES // 4 + 2):
        x = rng.permuted(np.tile(np.arange(length, dtype=np.int32), (50, 1)), axis=1)
        q = np.linspace(0, 1, length).tolist()
        assert_same(cpu.run("quantile", x, q, 1, False, "nearest").T, np.sort(x).astype(float))


@pytest.mark.parametrize("length", [2, 3, 31, best.MAX_SHORT_BYTES // 4, best.MAX_SHORT_BYTES // 2])
def test_every_k_of_a_short_row(length):
    x = f32(np.random.default_rng(0).integers(length, size=(19, length)))
    expected = np.argsort(-x, kind="stable")
    for k in range(1, length + 1):
        assert_same(cpu.run("topk", x, k).indices, expected[:, :k])


def test_the_least_integer_ends_the_search():
    cpu.check("topk", np.full(1000, -(2**63)), 3, largest=False)
    cpu.check("topk", np.full(1000, 2**31 - 1, np.int32), 3)


@pytest.mark.parametrize("threads", [2, 7])
@pytest.mark.parametrize("axis", [1, 2])
def test_threads_share_the_rows(monkeypatch, threads, axis):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", str(threads))
    x = f32(np.random.default_rng(0).permutation(5 * 301 * 211).reshape(5, 301, 211))
    ascending = np.sort(x, axis)
    assert_same(cpu.run("topk", x, 4, axis, False)[0], ascending.take(range(4), axis))
    assert_same(cpu.run("median", x, axis)[0], np.median(x, axis))


@pytest.mark.parametrize(
    ("op", "shape", "arguments"),
    [
        ("topk", (2**23,), (2**23,)),
        ("topk", (64, 2**18), (2**17,)),
        ("median", (64, 2**18), (1,)),
        ("median", (2**18, 64), (0,)),
        ("median", (2**23, 2), (1,)),
        ("quantile", (2**24,), (np.linspace(0, 1, 50).tolist(),)),
    ],
)
def test_scratch_is_bounded_at_any_thread_count(monkeypatch, op, shape, arguments):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", "64")
    assert_bounded_scratch(
        op, np.random.default_rng(0).integers(256, size=shape, dtype="u1"), *arguments
    )


@pytest.mark.large
def test_one_row_of_more_than_2_to_the_31_elements():
    x = np.zeros(2**31 + 100, np.int8)
    x[[5, -7, -2]] = 1, 3, 2
    assert opframe.run("topk", x, 4).indices.tolist() == [len(x) - 7, len(x) - 2, 5, 0]
    assert opframe.run("kthvalue", x, len(x) - 1) == (2, len(x) - 2)
    assert opframe.run("quantile", x, [0.5, 1]).tolist() == [0, 3]

"""Each path of the selecting blocks on the GPU, and both sides of each hand-over between them."""

import gc

import ml_dtypes
import numpy as np
import pytest

import opframe
from opframe.backends.cuda.context import CUDAContext
from opframe.dispatch import replay
from opframe.kernels.common.dtypes import ORDERED
from opframe.kernels.common.select.cuda import batches, ranks, ranks_in_grid, teams
from opframe.kernels.common.select.cuda.top_k_in_teams import (
    MAX_SHORT_KEY_K,
    MAX_TEAM_K,
    MAX_TEAM_ROW,
)
from tests.support import MAX_SCRATCH, assert_same

FRACTIONS = [0.0, 0.003, 0.25, 0.5, 0.77, 1.0]
MANY_FRACTIONS = np.linspace(0, 1, ranks.MAX_FRACTIONS + 3).tolist()


@pytest.fixture
def smallest_teams(monkeypatch):
    """A few rows get the teams that rows get when they fill the GPU."""
    monkeypatch.setattr(teams, "MIN_KEYS_PER_THREAD", 2**40)


@pytest.fixture
def launched(monkeypatch):
    """The kernels that calls have launched, with their template arguments."""
    names, launch = [], CUDAContext.launch

    def noting(ctx, kernel, *args, **kwargs):
        names.append(getattr(kernel, "expression", ""))
        launch(ctx, kernel, *args, **kwargs)

    monkeypatch.setattr(CUDAContext, "launch", noting)
    monkeypatch.setattr(replay, "period", replay.PERIODS["off"])
    return names


def varied_rows(length, dtype="float32"):
    """Rows with any bits, with few values, in order, periodic, constant, narrow and masked."""
    dtype = np.dtype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)
    rng, count = np.random.default_rng(length), np.arange(length)
    bits = rng.integers(0, 2 if dtype.kind == "b" else 256, length * dtype.itemsize, np.uint8)
    normal = rng.normal(size=length)
    rows = [rng.integers(0, 4, length), count % 32, 0 * count + 7, count * 100 // length]
    if dtype.kind in "biu":
        least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        ends = np.array([least, most, most], dtype)
        rows += [(normal * 1000).astype(np.int64), ends[count % 3], ends[count * 0]]
    else:
        rare = rng.random(length) < 0.02
        rows += [normal, -np.sort(normal), 1 + normal / 4096, np.maximum(normal, 0) * (-1) ** count]
        rows += [np.where(rare, normal, -np.inf), np.where(rare, normal, np.nan), count * np.nan]
        rows += [np.where(count == length - 1, -np.nan, normal), count * 0 - np.inf]
    return np.stack([bits.view(dtype), *(row.astype(dtype) for row in rows)])


def past_a_warp(rows):
    """Short rows over again, until they fill whole warps and a part of one."""
    return np.tile(rows, (5, 1)) if rows.shape[1] <= 64 else rows


def check_as_on_the_cpu(cuda, op, x, *args, **kwargs):
    """The CPU's kernels are held to the reference, which is too slow for these sizes."""
    got, expected = cuda.run(op, x, *args, **kwargs), opframe.run(op, x, *args, **kwargs)
    assert_same(got, expected)
    got, expected = (one[0] if isinstance(one, tuple) else one for one in (got, expected))
    assert got.tobytes() == np.asarray(expected).tobytes()


def check_ranks(cuda, x, axis=-1):
    length = x.shape[axis]
    for k in {1, length // 3 + 1, length}:
        check_as_on_the_cpu(cuda, "kthvalue", x, k, axis=axis)
    check_as_on_the_cpu(cuda, "median", x, axis=axis, mode="min")
    check_as_on_the_cpu(cuda, "median", x, axis=axis)
    check_as_on_the_cpu(cuda, "nanquantile", x, FRACTIONS, axis=axis)


def check_top_k(cuda, x, *ks, axis=-1):
    for k in ks:
        for largest in (True, False):
            check_as_on_the_cpu(cuda, "topk", x, k, axis=axis, largest=largest)


def used(launched, name):
    return any(one.startswith(name) for one in launched)


@pytest.mark.parametrize(
    ("length", "kernel"),
    [
        *((length, "ranks_in_threads") for length in (1, 3, 13, 16, 30, 64)),
        *((length, "ranks_in_teams<float, 8>") for length in (65, 256)),
        *((length, "ranks_in_teams<float, 32>") for length in (301, 1024)),
        *((length, "ranks_in_teams<float, 0>") for length in (1101, 9001)),
        *((length, "narrow_ranks") for length in (50_001, 131_072)),
    ],
)
def test_ranks_at_each_length(cuda, smallest_teams, launched, length, kernel):
    check_ranks(cuda, past_a_warp(varied_rows(length)))
    assert used(launched, kernel)


@pytest.mark.parametrize(
    ("length", "k", "kernel"),
    [
        (3, 3, "top_k_in_threads"),
        (30, 30, "top_k_in_threads"),
        (64, 8, "top_k_in_threads"),
        (33, 31, "top_k_in_teams<float, 8>"),
        (255, 8, "top_k_in_teams<float, 8>"),
        (301, 100, "top_k_in_teams<float, 32>"),
        (1023, 1, "top_k_in_teams<float, 32>"),
        (1101, 1101, "top_k_in_teams<float, 0>"),
        (5001, MAX_TEAM_K, "top_k_in_teams<float, 0>"),
        (100_003, 1, "summarize"),
        (100_003, 50, "summarize"),
        (131_072, 2048, "summarize"),
        (5001, MAX_TEAM_K + 1, "gather_spans"),
        (5001, 5001, "gather_spans"),
        (70_001, 9000, "gather_spans"),
    ],
)
def test_top_k_at_each_length_and_k(cuda, smallest_teams, launched, length, k, kernel):
    check_top_k(cuda, past_a_warp(varied_rows(length)), k)
    assert used(launched, kernel)


@pytest.mark.parametrize("past", [0, 1])
def test_short_keys_go_to_the_radix_sort_sooner(cuda, launched, past):
    check_top_k(cuda, varied_rows(9001, "uint8"), MAX_SHORT_KEY_K + past)
    assert used(launched, "gather_spans") == past


@pytest.mark.parametrize("length", [65, 700, 5003])
def test_few_rows_get_larger_teams(cuda, length):
    check_ranks(cuda, varied_rows(length))
    check_top_k(cuda, varied_rows(length), 1, 9, 65)


@pytest.mark.parametrize("length", [15, 2001, 60_001])
@pytest.mark.parametrize("dtype", [dtype for dtype in ORDERED if dtype != "float32"])
def test_each_dtype_in_each_layer(cuda, dtype, length):
    check_ranks(cuda, varied_rows(length, dtype))
    check_top_k(cuda, varied_rows(length, dtype), 11, length // 7)


@pytest.mark.parametrize("length", [33, 201, 801])
@pytest.mark.parametrize("dtype", ["float64", "int64"])
def test_wide_keys_in_warps(cuda, smallest_teams, dtype, length):
    check_ranks(cuda, varied_rows(length, dtype))
    check_top_k(cuda, varied_rows(length, dtype), 7)


@pytest.mark.parametrize("length", [30, 67, 5001, 50_001])
@pytest.mark.parametrize("inner", [2, 5, 39])
@pytest.mark.parametrize("copied", [False, True])
def test_a_middle_axis(cuda, monkeypatch, copied, length, inner):
    monkeypatch.setattr(batches, "MAX_STRIDED_SIZE", 0 if copied else 2**20)
    rows = varied_rows(length)
    x = rows[np.arange(2 * inner) * 5 % len(rows)].reshape(2, inner, length)
    x = np.ascontiguousarray(x.swapaxes(1, 2))
    check_as_on_the_cpu(cuda, "kthvalue", x, length // 2, axis=1)
    check_as_on_the_cpu(cuda, "quantile", x, [0.1, 0.6], axis=1)
    check_top_k(cuda, x, 3, min(length, 5000), axis=1)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("length", [67, 5001, 60_001])
def test_rows_go_in_batches_when_scratch_is_short(cuda, monkeypatch, length, axis):
    monkeypatch.setattr(batches, "MAX_BATCH_ROWS", 5)
    monkeypatch.setattr(batches, "MAX_STRIDED_SIZE", 0)
    x = varied_rows(length) if axis else np.ascontiguousarray(varied_rows(length).T)
    check_ranks(cuda, x, axis)
    check_as_on_the_cpu(cuda, "nanquantile", x, MANY_FRACTIONS, axis=axis)
    check_top_k(cuda, x, 3, min(length, 5000), axis=axis)


@pytest.mark.parametrize("length", [16, 67, ranks.MAX_TEAM_SORT, 1025, 50_001])
@pytest.mark.parametrize("count", [ranks.MAX_SELECTED, len(MANY_FRACTIONS)])
def test_many_fractions_and_their_gradient(cuda, count, length):
    x, q = varied_rows(length), MANY_FRACTIONS[-count:]
    for op in ("quantile", "nanquantile"):
        check_as_on_the_cpu(cuda, op, x, q, axis=1)
    out_grad = np.ones((count, len(x)), np.float32)
    expected = opframe.run("nanquantile_grad", x, out_grad, q, axis=1)
    assert_same(cuda.run("nanquantile_grad", x, out_grad, q, axis=1), expected, rtol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_a_misleading_sample_still_gives_the_right_ranks(cuda, monkeypatch, dtype):
    """With so few samples the outer ranks miss their windows, and little may be collected."""
    monkeypatch.setattr(ranks_in_grid, "MIN_SAMPLES", 4)
    monkeypatch.setattr(ranks_in_grid, "MAX_SAMPLES", 4)
    monkeypatch.setattr(ranks_in_grid, "MAX_COLLECTED_BYTES", 32)
    check_ranks(cuda, varied_rows(50_001, dtype))


def test_summaries_of_summaries(cuda, launched, low_shared_memory):
    check_top_k(cuda, varied_rows(200_003), 500)
    assert sum(name.startswith("summarize") for name in launched) >= 4


@pytest.mark.parametrize("length", [5001, 12_001])
def test_the_least_shared_memory_is_enough(cuda, low_shared_memory, length):
    for dtype in ("float32", "float64"):
        check_ranks(cuda, varied_rows(length, dtype))
        check_top_k(cuda, varied_rows(length, dtype), 5, 1000, 4000)


@pytest.mark.parametrize("k", [9, 5000])
def test_unsorted_results_are_the_same_elements_on_every_run(cuda, k):
    x = varied_rows(70_001)
    first, second = (cuda.run("topk", x, k, sorted=False) for _ in range(2))
    assert_same(first, second)
    assert_same(first[0], np.take_along_axis(x, first[1], 1))
    assert_same(np.sort(first[1]), np.sort(opframe.run("topk", x, k)[1]))


@pytest.mark.parametrize(
    ("op", "shape", "arguments", "times_input"),
    [
        ("median", (100, 400_000), {"axis": 0}, 0),
        ("quantile", (200_000, 100), {"q": MANY_FRACTIONS, "axis": 1}, 0),
        ("topk", (2000, 20_000), {"k": 1000, "axis": 0}, 0),
        ("quantile", (2**24,), {"q": MANY_FRACTIONS}, 4),
        ("topk", (2**24,), {"k": 2**24}, 4),
        ("topk", (2**22, 6), {"k": 2**22, "axis": 0}, 4),
    ],
)
def test_scratch_is_bounded(cuda, op, shape, arguments, times_input):
    torch = pytest.importorskip("torch")
    x = torch.randn(shape, device="cuda")
    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    result = opframe.run(op, x, **arguments)
    scratch = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
    assert scratch <= MAX_SCRATCH + times_input * x.nbytes
    del result


@pytest.mark.large
@pytest.mark.parametrize(("length", "axis"), [(30, 1), (30, 0), (200, 1), (200, 0), (70_001, 1)])
def test_more_than_2_to_the_31_elements_in_many_rows(cuda, length, axis):
    import cupy

    rows = 2**31 // length + 3
    x = cupy.ones((rows, length) if axis else (length, rows), np.uint8)
    by_row = x if axis else x.T
    by_row[-1, 5:], by_row[-1, -1] = 3, 9
    for op, k, last_row in [("kthvalue", 6, (3, 5)), ("topk", 1, (9, length - 1))]:
        out, indices = (result.ravel() for result in opframe.run(op, x, k, axis=axis))
        assert (out[-2::-997].get() == 1).all() and not indices[-2::-997].get().any()
        assert (out[-1].item(), indices[-1].item()) == last_row


@pytest.mark.large
@pytest.mark.parametrize("length", [MAX_TEAM_ROW, 2**31 + 9, 2**32 + 13])
def test_one_row_past_32_bit_positions(cuda, length):
    import cupy

    x = cupy.full(length, 2, np.int8)
    x[7], x[-6:-3], x[-3:] = 5, -1, 5
    assert [one.item() for one in opframe.run("kthvalue", x, 3)] == [-1, length - 6]
    assert [one.item() for one in opframe.run("kthvalue", x, length - 4)] == [2, 0]
    assert [one.item() for one in opframe.run("kthvalue", x, length - 3)] == [5, 7]
    assert opframe.run("quantile", x, [0, 0.5, 1]).tolist() == [-1, 2, 5]
    out, indices = opframe.run("topk", x, 6)
    assert out.tolist() == [5, 5, 5, 5, 2, 2]
    assert indices.tolist() == [7, length - 3, length - 2, length - 1, 0, 1]

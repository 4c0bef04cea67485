"""The CPU kernels for experts, segments and runs: results and scratch at any thread count."""

import numpy as np
import pytest

from opframe.kernels.common.moe.sort import cpu as sort_cpu
from opframe.kernels.repeat_interleave_with_tensor_index import cpu as repeat_cpu
from tests.kernels.arrangements import periodic
from tests.support import Backend, assert_bounded_scratch

BY_TENSOR = "repeat_interleave_with_tensor_index"
check = Backend("cpu").check


@pytest.fixture(autouse=True, params=[1, 3, 64])
def threads(request, monkeypatch):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", str(request.param))


@pytest.mark.parametrize("lengths", [[2**20], [1, 2**20, 1], [2**18, 0, 2**18, 2**18]])
def test_segments_and_runs_that_span_several_threads(lengths):
    ids = np.repeat(np.arange(len(lengths)), lengths)
    x = (np.arange(ids.size) % 7).astype("float32")
    out = check("segment_pool", x, ids, "MEAN")
    check("segment_pool_grad", x, ids, out, out, "MEAN")
    check("unique_consecutive", ids, True, True)


@pytest.mark.parametrize("shape", [(300, 2000, 1), (100, 700, 7), (1, 70_000, 7), (9, 2, 40_000)])
def test_slices_are_compared_across_the_threads_ranges(shape):
    x = np.zeros(shape, "float32")
    x.flat[np.random.default_rng(0).integers(0, x.size, shape[1] // 4)] = 1
    check("unique_consecutive", x, True, True, 1)


@pytest.fixture
def always_crowded(monkeypatch):
    monkeypatch.setattr(sort_cpu, "CACHE_SETS", 1)
    monkeypatch.setattr(sort_cpu, "CROWDING", 0)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("experts", [16, 256, 1024])
def test_equal_counts_take_bursts_and_random_ones_do_not(experts, dtype):
    random = np.random.default_rng(0).integers(experts, size=2**18)
    for ids, crowded in (periodic(2**18, experts), True), (random, False):
        offsets = check("moe_route", ids.astype(dtype).reshape(-1, 2), experts)[1]
        assert sort_cpu.crowded(offsets, offsets.itemsize) == crowded


@pytest.mark.usefixtures("always_crowded")
@pytest.mark.parametrize("capacity", [None, sort_cpu.BURST, 3 * sort_cpu.BURST + 1, 2500])
def test_an_expert_may_fill_up_anywhere_in_a_burst(capacity):
    check("moe_route", periodic(2**18 + 6, 100).reshape(-1, 2), 100, capacity)


@pytest.mark.usefixtures("always_crowded")
@pytest.mark.parametrize("length", [sort_cpu.MIN_BURST_IDS + 5, 2**19])
def test_bursts_stop_at_the_end_of_the_order(length):
    ids = periodic(2**18, 100)
    check("assign_pos", ids, np.bincount(ids).cumsum(), length)


@pytest.mark.parametrize("shape", [(9000, 2), (3, 9000, 1), (2, 9000, 30)])
def test_sources_are_listed_a_part_at_a_time(monkeypatch, shape):
    monkeypatch.setattr(repeat_cpu, "MAX_LISTED_ROWS", 5003)
    rng = np.random.default_rng(0)
    counts = rng.integers(4, size=9000)
    counts[4500] = 12_000
    check(BY_TENSOR, rng.random(shape, "float32"), counts, -2)


def test_costly_items_in_one_stretch():
    counts = np.ones(2**19, np.int64)
    counts[2**17 : 2**18], counts[-300:] = 0, 2000
    x = np.arange(counts.size, dtype="float32")
    out = check(BY_TENSOR, x, counts)
    check(BY_TENSOR + "_grad", x, counts, out % 7)
    slots = np.arange(2**14).reshape(-1, 4)
    slots[1000:] = -1
    y = (np.arange(2**21, dtype="float32") % 7).reshape(slots.size, -1)
    weights = np.ones(slots.shape, "float32")
    out = check("moe_unpermute", y, slots, weights)
    check("moe_unpermute_grad", y, slots, out, weights)
    check("moe_permute", out, slots)


def test_the_scratch_of_repeated_slices():
    x, counts = np.zeros((2, 2), "uint8"), np.array([2**23, 2**20])
    assert_bounded_scratch(BY_TENSOR, x, counts, 0)


@pytest.mark.parametrize(("n", "experts"), [(2**22, 2**12), (2**22, 2**17), (2**10, 2**24)])
def test_the_scratch_of_routing(n, experts):
    ids = periodic(n, experts).astype("int32").reshape(-1, 2)
    assert_bounded_scratch("moe_route", ids, experts)

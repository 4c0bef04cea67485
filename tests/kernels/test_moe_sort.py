"""moe_route, assign_pos and prune_gate_by_capacity: the ops that share the sort by expert."""

import numpy as np
import pytest

import opframe
from opframe.backends.cuda import device
from opframe.kernels.common.moe.sort import cpu as sort_cpu
from opframe.kernels.common.moe.sort import cuda as sort_cuda
from opframe.kernels.common.moe.sort import cuda_many as sort_many_cuda
from opframe.kernels.common.sort import cuda as radix_sort
from tests.kernels.arrangements import ARRANGEMENTS
from tests.support import assert_same, reference

both_dtypes = pytest.mark.parametrize("dtype", ["int32", "int64"])
# More experts than any GPU has shared memory for, so that they take the radix sort.
MANY = 40_000


def check_all_three(backend, ids, experts):
    rng = np.random.default_rng(0)
    counts = np.bincount(ids[ids >= 0], minlength=experts)
    backend.check("moe_route", ids, experts, capacity=ids.size // experts + 1)
    backend.check("assign_pos", ids, counts.cumsum(), ids.size)
    backend.check("prune_gate_by_capacity", ids, rng.integers(counts + 2), experts, 1)
    opframe.synchronize()


@both_dtypes
def test_moe_route_example(backend, dtype):
    got = backend.run("moe_route", np.array([[1, 0], [1, -1], [0, 1]], dtype), 2, capacity=2)
    expected = [2, 2], [0, 2, 4], [1, 4, 0, 2, -1, -1], [[2, 0], [3, -1], [1, -1]]
    assert_same(got, [np.array(values, dtype) for values in expected])


@both_dtypes
def test_align_starts_each_expert_at_a_multiple(backend, dtype):
    got = backend.run("moe_route", np.array([[2, 0], [2, -1], [0, 2]], dtype), 3, align=2)
    expected = [2, 0, 3], [0, 2, 2, 6], [1, 4, 0, 2, 5, -1, -1, -1, -1], [[2, 0], [3, -1], [1, 4]]
    assert_same(got, [np.array(values, dtype) for values in expected])


@pytest.mark.parametrize(
    ("n", "experts", "align"),
    [
        (0, 5, 4),
        (9, 2, 70_000),
        (512, 256, 128),
        (2**17 + 9, 64, 24),
        (70_000, 3000, 3),
        (9000, MANY, 8),
    ],
)
@pytest.mark.usefixtures("low_shared_memory")
def test_any_alignment_with_and_without_a_capacity(backend, n, experts, align):
    ids = np.random.default_rng(0).integers(-1, experts, (n, 1))
    for capacity in (None, n // experts + 1):
        backend.check("moe_route", ids, experts, capacity, align)


def test_padding_that_int32_cannot_count_is_refused():
    with pytest.raises(ValueError, match="places with align = 1073741824, more than int32 can"):
        opframe.run("moe_route", np.zeros((9, 1), "int32"), 2, align=2**30)


@both_dtypes
@pytest.mark.parametrize(
    ("length", "expected"),
    [(4, [1, 4, 0, 3]), (6, [1, 4, 0, 3, -1, -1]), (3, [1, 4, 0]), (0, [])],
)
def test_assign_pos_gives_eff_num_len_positions(backend, dtype, length, expected):
    x, cum_count = np.array([1, 0, -1, 1, 0], dtype), np.array([2, 4])
    assert_same(backend.run("assign_pos", x, cum_count, length), np.array(expected, dtype))
    opframe.synchronize()


def test_eff_num_len_may_be_the_last_cum_count(backend):
    x, cum_count = np.array([1, 0, -1, 1, 0]), np.array([2, 4])
    assert backend.run("assign_pos", x, cum_count, cum_count[-1:]).tolist() == [1, 4, 0, 3]


@both_dtypes
@pytest.mark.parametrize(("n_expert", "n_worker"), [(8, 1), (4, 2)])
def test_prune_gate_by_capacity_example(backend, dtype, n_expert, n_worker):
    ids, counts = np.array([[1, 3, 3, 3, 3, 2, 1, 1], [0, 3, 1, 3, 0, 0, 0, 0]], dtype)
    got = backend.run("prune_gate_by_capacity", ids, counts, n_expert, n_worker)
    assert_same(got, np.array([1, 3, 3, 3, -1, 2, 1, 1], dtype))


@pytest.mark.parametrize(
    "experts", [1, 2, 31, 32, 33, 256, 257, 1024, 1025, 20_000, 65535, 65536, 2**18, 2**20 + 1]
)
def test_any_number_of_experts(backend, experts):
    ids = np.random.default_rng(experts).integers(-1, experts, (1667, 3))
    ids[-1] = experts - 1
    check_all_three(backend, ids, experts)


@pytest.mark.parametrize("experts", [7, 2000, sort_cuda.MAX_TABLE_EXPERTS, MANY])
@pytest.mark.parametrize("n", [2**19 + 1, 2 * sort_cpu.MIN_TILE + 33])
def test_order_is_stable_across_blocks_and_threads(backend, n, experts):
    ids = np.random.default_rng(n).integers(-1, experts, (n, 1), dtype=np.int32)
    check_all_three(backend, ids, experts)


@pytest.mark.parametrize("experts", [5, 64, 3000, MANY])
@pytest.mark.parametrize("arrange", ARRANGEMENTS)
def test_any_order_of_the_ids(backend, arrange, experts):
    ids = arrange(2**17 + 2**13, experts + 1) - 1
    backend.check("moe_route", ids.reshape(-1, 2), experts)
    check_all_three(backend, ids.reshape(-1, 2), experts)


@pytest.mark.parametrize("experts", [5, MANY])
@pytest.mark.parametrize(
    "n", [1, 129, 1025, sort_cuda.CHUNK, sort_cuda.CHUNK + 1, sort_cuda.MAX_COUNTED]
)
def test_sizes_at_the_edges_of_warps_tiles_and_one_launch(cuda, n, experts):
    cuda.check("moe_route", np.random.default_rng(n).integers(-1, experts, (n, 1)), experts)


@both_dtypes
def test_ids_that_are_off_the_alignment_of_wide_loads(cuda, dtype):
    ids = np.random.default_rng(0).integers(-1, MANY, (9001, 1), dtype)
    got = opframe.run("moe_route", cuda.tensor(ids).data[1:], MANY)
    assert_same([output.get() for output in got], reference("moe_route", ids[1:], MANY))


@pytest.mark.parametrize("n", [5000, 3 * 2**18 + 5])
def test_slots_too_large_for_the_l2_cache_are_written_window_by_window(cuda, monkeypatch, n):
    monkeypatch.setattr(sort_many_cuda, "MAX_L2_SHARE", 0)
    check_all_three(cuda, np.random.default_rng(0).integers(-1, MANY, (n, 1)), MANY)


@pytest.mark.parametrize("experts", [sort_cuda.MAX_UNCACHED_EXPERTS + more for more in (0, 1)])
def test_either_side_of_the_hand_over_to_the_radix_sort(cuda, monkeypatch, experts):
    monkeypatch.setattr(sort_cuda, "MAX_L2_SHARE", 0)
    check_all_three(cuda, np.random.default_rng(0).integers(-1, experts, (100_003, 1)), experts)


@pytest.mark.parametrize("experts", [7, 2000, MANY])
def test_64_bit_positions(cuda, monkeypatch, experts):
    monkeypatch.setattr(radix_sort, "MAX_NARROW", 0)
    monkeypatch.setattr(sort_many_cuda, "MAX_L2_SHARE", 0)
    check_all_three(cuda, np.random.default_rng(0).integers(-1, experts, (300_001, 1)), experts)


@pytest.mark.parametrize("experts", [7, 300, 2000, MANY])
def test_cursors_carry_over_from_chunk_to_chunk(cuda, monkeypatch, experts):
    monkeypatch.setattr(device.DEVICES[0], "sm_count", 2)
    ids = np.random.default_rng(0).integers(-1, experts, (19 * sort_cuda.CHUNK + 7, 1))
    check_all_three(cuda, ids, experts)


@pytest.mark.parametrize("experts", [3, 1500, MANY])
@pytest.mark.parametrize(
    "ids",
    [
        pytest.param(np.zeros((0, 4), np.int64), id="no tokens"),
        pytest.param(np.zeros((4, 0), np.int64), id="k of 0"),
        pytest.param(np.full((700, 3), 2), id="all on one expert"),
        pytest.param(np.full((700, 3), -1), id="all dropped"),
        pytest.param(np.arange(2100)[None] // 700, id="one sorted token"),
    ],
)
def test_lopsided_routing(backend, ids, experts):
    check_all_three(backend, ids, experts)


@pytest.mark.parametrize("experts", [2, MANY])
@pytest.mark.parametrize("capacity", [0, 2**32, 2**63 - 1])
def test_extreme_capacities(backend, capacity, experts):
    ids = np.array([[1, 0], [1, 1]], np.int32)
    backend.check("moe_route", ids, experts, capacity)
    backend.check("prune_gate_by_capacity", ids, np.full(experts, capacity), experts, 1)


def test_no_experts_and_only_dropped_tokens(backend):
    backend.check("assign_pos", np.full(3, -1), np.zeros(0, np.int64), 2000)
    backend.check("prune_gate_by_capacity", np.full(3, -1), np.zeros(0, np.int64), 0, 1)


@pytest.mark.parametrize("experts", [1024, 1919, 1920, 65536])
def test_48_kib_of_shared_memory(cuda, low_shared_memory, experts):
    check_all_three(cuda, np.random.default_rng(0).integers(-1, experts, (900, 3)), experts)


@pytest.mark.parametrize("experts", [5, 3000, MANY])
def test_every_run_gives_the_same_order(cuda, experts):
    ids = np.random.default_rng(0).zipf(1.3, (40_000, 2)) % experts
    first = cuda.check("moe_route", ids, experts, 5000)
    for _ in range(100):
        assert_same(cuda.run("moe_route", ids, experts, 5000), first)


@pytest.mark.parametrize("experts", [2, 2000, MANY])
@pytest.mark.parametrize("bad", [-2, MANY, 2**32, -(2**63), 2**63 - 1])
def test_an_unknown_expert_is_reported_and_dropped(backend, bad, experts):
    message = rf"moe_route: expert_ids holds {bad}, .* \[0, {experts}\)"
    with pytest.raises(ValueError, match=message), opframe.deferred_checks():
        _, _, order, slots = backend.run("moe_route", np.array([[1, bad, 0]]), experts)
    assert (order.tolist(), slots.tolist()) == ([2, 0, -1], [[1, -1, 0]])


@pytest.mark.parametrize("experts", [2, 2000, MANY])
@pytest.mark.parametrize("bad", [2, 4, -7, 2**32 + 3])
def test_a_cum_count_that_does_not_match_is_reported(backend, bad, experts):
    cum_count = np.full(experts, 3)
    cum_count[0], cum_count[-1] = 1, bad
    message = rf"assign_pos: cum_count\[{experts - 1}\] is {bad}, but x has 3 tokens"
    with pytest.raises(ValueError, match=message), opframe.deferred_checks():
        out = backend.run("assign_pos", np.array([1, 0, 1]), cum_count, 3)
    assert out.tolist() == [1, 0, 2]


@pytest.mark.parametrize("experts", [2, MANY])
def test_a_negative_count_is_reported_and_keeps_nothing(backend, experts):
    limits = np.ones(experts, np.int64)
    limits[1] = -3
    message = r"prune_gate_by_capacity: expert_count\[1\] is -3"
    with pytest.raises(ValueError, match=message), opframe.deferred_checks():
        out = backend.run("prune_gate_by_capacity", np.array([1, 0]), limits, experts, 1)
    assert out.tolist() == [-1, 0]


def test_the_cpu_raises_at_the_call():
    with pytest.raises(ValueError, match="assign_pos: x holds 2"):
        opframe.run("assign_pos", np.array([2]), np.array([0, 0]), 1)


def test_the_gpu_raises_at_synchronize_and_only_once(cuda):
    cuda.run("prune_gate_by_capacity", np.array([2]), np.array([1, 1]), 2, 1)
    with pytest.raises(ValueError, match="prune_gate_by_capacity: gate_idx holds 2"):
        opframe.synchronize()
    check_all_three(cuda, np.array([[1, 0]]), 2)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (("moe_route", [0, 1], 2), ValueError, "expert_ids must be 2-D"),
        (("moe_route", [[0]], 0), ValueError, "num_experts"),
        (("moe_route", [[0]], 1, -1), ValueError, "capacity"),
        (("moe_route", [[0.0]], 1), TypeError, "int32, int64"),
        (("moe_route", np.broadcast_to(np.int32(0), (2**30, 2)), 1), ValueError, "use int64"),
        (("assign_pos", [0], [[1]], 1), ValueError, "cum_count must be 1-D"),
        (("assign_pos", [0], [1], -1), ValueError, "eff_num_len"),
        (("prune_gate_by_capacity", [0], [1, 1, 1], 2, 2), ValueError, r"2 \* 2 elements"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=f"{call[0]}.*{message}"):
        opframe.run(*call)


@pytest.mark.parametrize("size", [2**40, 2**63 - 1])
def test_a_result_that_cannot_fit_is_a_memory_error(backend, size):
    ids = np.array([[1, 0]])
    with pytest.raises(MemoryError, match="moe_route"):
        backend.run("moe_route", ids, size)
    with pytest.raises(MemoryError, match="assign_pos"):
        backend.run("assign_pos", ids, np.array([1, 2]), size)
    check_all_three(backend, ids, 2)


@pytest.mark.large
@pytest.mark.parametrize(
    ("n", "experts"), [(2**31 - 1, 2), (2**31 + 1001, 2), (2**32 + 1001, 2), (2**31 + 1001, MANY)]
)
def test_ranks_up_to_and_past_2_to_the_31(cuda, n, experts):
    import cupy

    ids = cupy.ones(n, "int32")
    ids[-1] = 0
    limits = cupy.ones(experts, "int64")
    limits[1] = n - 4
    out = opframe.run("prune_gate_by_capacity", ids, limits, experts, 1)
    assert out[-6:].tolist() == [1, 1, -1, -1, -1, 0]
    assert (out[n - 5 :: -997].get() == 1).all()


@pytest.mark.large
def test_positions_past_2_to_the_31(cuda):
    import cupy

    x = cupy.full(2**31 + 9, -1, "int64")
    x[5], x[2**31], x[-1] = 1, 0, 1
    out = opframe.run("assign_pos", x, cupy.array([1, 3]), 4)
    opframe.synchronize()
    assert out.tolist() == [2**31, 5, 2**31 + 8, -1]

import secrets
import threading
import tracemalloc

import ml_dtypes
import numpy as np
import pytest

import opframe
from opframe.kernels.mode import cpu, cpu_long, cpu_table
from tests.support import Backend, assert_same

CPU = Backend("cpu")
DTYPES = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64, np.int32, np.int64]
LONG = cpu.MAX_MEDIUM_ROW + 1


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", "3")


def special_values(dtype):
    if np.dtype(dtype).kind == "i":
        limits = np.iinfo(dtype)
        return np.array([limits.min, limits.min + 1, -1, 0, 1, limits.max], dtype)
    limits = ml_dtypes.finfo(dtype)
    tiny, big = float(limits.smallest_subnormal), float(limits.max)
    return np.array([-np.nan, -np.inf, -big, -tiny, -0.0, 0, tiny, big, np.inf, np.nan], dtype)


def draw(shape, distinct, dtype, seed=0):
    """Values out of `distinct` random bit patterns, after the dtype's special values."""
    rng = np.random.default_rng(seed)
    patterns = np.frombuffer(rng.bytes(distinct * np.dtype(dtype).itemsize), dtype)
    with np.errstate(invalid="ignore"):
        values = np.concatenate(
            [special_values(dtype), np.where(patterns == patterns, patterns, 1)]
        )
    return values.astype(dtype)[rng.integers(len(values), size=shape)]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("distinct", [0, 100, 100_000])
def test_rows_on_both_sides_of_each_threshold(dtype, distinct):
    short = cpu.MAX_SHORT_BYTES // np.dtype(dtype).itemsize
    for length in (1, 2, short, short + 1, cpu_table.BLOCK + 1, LONG - 1, LONG):
        CPU.check("mode", draw((37 if length < 1000 else 2, length), distinct, dtype))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int64])
@pytest.mark.parametrize(
    "shape", [(3, 7, 2), (2, 20, 64), (3, 60, 700), (5, 300, 3), (2, 1500, 101), (2, LONG, 2)]
)
def test_an_axis_that_is_not_the_last(dtype, shape):
    CPU.check("mode", draw(shape, 20, dtype), axis=1)


@pytest.mark.parametrize("length", [5, 1000, LONG])
def test_nan_wins_only_a_row_that_holds_nothing_else(length):
    x = np.full((2, length), np.nan, np.float32)
    x[1, 2] = 3
    assert CPU.check("mode", x)[1].tolist() == [length - 1, 2]


@pytest.mark.parametrize("rows", [1, 3 * cpu.MIN_ROWS_PER_TABLE])
@pytest.mark.parametrize("distinct", [50, 10**6])
def test_long_rows_shared_by_threads_or_not(rows, distinct):
    x = draw((rows, 2 * LONG), distinct, np.int32)
    CPU.check("mode", x)
    CPU.check("mode", np.sort(x))


def spy_on(monkeypatch, name):
    """The arguments of each call that cpu_long makes of a function."""
    function, calls = getattr(cpu_long, name), []
    monkeypatch.setattr(cpu_long, name, lambda *args: calls.append(args) or function(*args))
    return calls


@pytest.mark.parametrize(("run", "fits"), [(48, True), (24, False)])
@pytest.mark.parametrize("winner", [0, 1500, 2999])
def test_pieces_that_share_no_key_merge_until_a_table_is_full(monkeypatch, run, fits, winner):
    bucketed = spy_on(monkeypatch, "count_buckets")
    x = np.arange(3000 * 3 * 2 * cpu_long.MIN_ELEMENTS_PER_KEY, dtype=np.int32) // run
    x[[100, -100]] = winner
    assert CPU.check("mode", x)[0] == winner
    assert len(bucketed) == (0 if fits else 1)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int64])
def test_what_a_table_counted_before_it_filled_is_not_counted_again(monkeypatch, dtype, threads):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", str(threads))
    bucketed = spy_on(monkeypatch, "count_buckets")
    bits = np.arange(1, 30_001, dtype=f"i{np.dtype(dtype).itemsize}")
    x = np.concatenate([np.resize(bits[:7], 70_000), bits]).view(dtype)
    x[-2:] = x[4]  # so that it wins only with both its counts
    x[:2] = np.nan if x.dtype.kind == "f" else -1
    assert CPU.check("mode", x)[1] == len(x) - 1
    ((_, rests, *_),) = bucketed
    assert 0 < sum(map(len, rests)) < 0.35 * len(x)


@pytest.mark.parametrize("seed", range(12))
def test_stretches_of_few_and_of_many_values_in_any_order(monkeypatch, seed):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", str(1 + seed % 4))
    rng = np.random.default_rng(seed)
    spreads = rng.choice([3000, 10_000, 40_000], 6)
    stretches = [rng.integers(n, size=25_000) + rng.integers(9000) for n in spreads]
    stretches = [np.sort(s) // 3 if rng.random() < 0.6 else s for s in stretches]
    CPU.check("mode", np.concatenate(stretches).astype(np.int32))


@pytest.mark.parametrize("threads", [1, 2, 7, 64, 1024])
def test_more_threads_do_not_send_a_row_of_few_values_to_buckets(monkeypatch, threads):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", str(threads))
    bucketed, merged = spy_on(monkeypatch, "count_buckets"), spy_on(monkeypatch, "merge")
    CPU.check("mode", draw(2**21, 5000, np.int32))
    assert not bucketed
    assert len(merged) == min(threads, 16) - 1


@pytest.mark.parametrize("threads", [2, 8, 64, 1024])
def test_rows_enough_to_occupy_the_threads_are_not_cut_in_pieces(monkeypatch, threads):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", str(threads))
    counted = spy_on(monkeypatch, "count_row")
    CPU.check("mode", draw((8, 2**18), 1000, np.int32))
    assert len(counted) == 8


@pytest.mark.parametrize(
    ("shape", "axis"), [((1000, 16_000), 0), ((60_000, 160), 0), ((100, 60_000), 1)]
)
def test_the_scratch_of_all_threads_together_is_bounded(monkeypatch, shape, axis):
    """The ranges take turns, and their peaks are added up as if they had all run at once."""
    x = np.random.default_rng(0).integers(0, 50, shape, np.int32)
    expected = CPU.run("mode", x, axis)
    medium_rows, lock, peaks = cpu.medium_rows, threading.Lock(), []

    def weighed(*args):
        with lock:
            tracemalloc.start()
            medium_rows(*args)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()

    monkeypatch.setattr(cpu, "medium_rows", weighed)
    monkeypatch.setenv("OPFRAME_NUM_THREADS", "1024")
    assert_same(CPU.run("mode", x, axis), expected)
    assert len(peaks) > 3
    assert sum(peaks) <= 64 * 2**20


@pytest.mark.parametrize("distinct", [50, 0x7C00])
@pytest.mark.parametrize("shape", [(2**21,), (2**19, 3), (LONG, 64)])
def test_long_rows_take_under_four_times_their_size(monkeypatch, shape, distinct):
    x = np.random.default_rng(0).integers(0, distinct, shape, np.int16).view(np.float16)
    expected = CPU.run("mode", x, 0)
    monkeypatch.setenv("OPFRAME_NUM_THREADS", "1024")
    tracemalloc.start()
    try:
        result = opframe.run("mode", x, 0)
        assert tracemalloc.get_traced_memory()[1] <= 4 * x.nbytes
    finally:
        tracemalloc.stop()
    assert_same(result, expected)


def test_both_zeros_meet_in_one_bucket():
    x = np.arange(1, 2 * LONG, dtype=np.float32)
    x[[5, 6, 7, 100, 200, 300, 400]] = 0.5, 0.5, 0.5, 0.0, -0.0, 0.0, -0.0
    assert CPU.check("mode", x)[1] == 400


def test_a_bucket_with_too_many_keys_makes_it_take_another_hash(monkeypatch):
    monkeypatch.setattr(cpu_long, "BUCKET_MULTIPLIER", 1)
    bucketed = spy_on(monkeypatch, "count_buckets")
    CPU.check("mode", np.arange(LONG, dtype=np.int32))
    assert len(bucketed) == 2


def test_a_call_draws_no_random_numbers(monkeypatch):
    x = np.arange(LONG, dtype=np.int32)
    CPU.check("mode", x)
    monkeypatch.delattr(secrets, "randbits")
    CPU.check("mode", x)
    CPU.check("mode", x[:1000])


def test_a_table_serves_rows_with_many_keys_and_with_few_in_turn():
    rows = [draw(5000, distinct, np.int32, seed) for seed, distinct in enumerate([10**5, 0, 0] * 5)]
    CPU.check("mode", np.stack(rows))


def test_keys_chosen_to_collide_make_the_table_change_its_hash():
    inverse = pow(cpu_table.FIRST_MULTIPLIER, -1, 2**64)
    row = (np.arange(5000, dtype=np.uint64) % np.uint64(4000) * np.uint64(inverse)).view(np.int64)
    CPU.check("mode", row)
    table = cpu_table.new_table(len(row))
    cpu_table.count_row(table, row, 0)
    assert cpu_table.best(table, 0, -1, 0)[0] == 2
    assert table.state[cpu_table.MULTIPLIER] != cpu_table.FIRST_MULTIPLIER


def test_slots_are_wiped_before_their_numbers_wrap():
    table, row = cpu_table.new_table(100), np.arange(100) % 60
    cpu_table.count_row(table, row, 0)
    table.state[cpu_table.BASE] = cpu_table.SLOT_LIMIT - 2 * cpu_table.MIN_SLOTS
    for _ in range(200):
        cpu_table.count_row(table, row, 0)
        assert cpu_table.best(table, 0, -1, 0) == (2, 0)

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


@pytest.mark.parametrize("rows", [1, 3 * cpu.MIN_ROWS_PER_THREAD])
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


@pytest.mark.parametrize("spare", [0, 1])
def test_pieces_that_share_no_key_merge_until_a_table_is_full(monkeypatch, spare):
    bucketed = spy_on(monkeypatch, "count_buckets")
    run = 3 * 2 * cpu_long.MIN_ELEMENTS_PER_KEY
    x = np.arange(3000 * run, dtype=np.int32) // run
    x[-1] += spare  # one key too many
    x[0] = 1500
    CPU.check("mode", x)
    assert len(bucketed) == spare


@pytest.mark.parametrize("threads", [1, 2, 7, 64, 1024])
def test_more_threads_do_not_send_a_row_of_few_values_to_buckets(monkeypatch, threads):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", str(threads))
    bucketed, merged = spy_on(monkeypatch, "count_buckets"), spy_on(monkeypatch, "merge")
    CPU.check("mode", draw(2**21, 5000, np.int32))
    assert not bucketed
    assert len(merged) == min(threads, 16) - 1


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


def test_a_bucket_with_too_many_keys_makes_it_draw_another_hash(monkeypatch):
    draws = iter([0, 0x2545F4914F6CDD1D])
    monkeypatch.setattr(cpu_long, "randbits", lambda bits: next(draws))
    CPU.check("mode", np.arange(LONG, dtype=np.int32))
    assert next(draws, None) is None


def test_a_table_serves_rows_with_many_keys_and_with_few_in_turn():
    rows = [draw(5000, distinct, np.int32, seed) for seed, distinct in enumerate([10**5, 0, 0] * 5)]
    CPU.check("mode", np.stack(rows))


def test_keys_chosen_to_collide_make_the_table_change_its_hash():
    inverse = pow(cpu_table.FIRST_MULTIPLIER, -1, 2**64)
    row = (np.arange(5000, dtype=np.uint64) % np.uint64(4000) * np.uint64(inverse)).view(np.int64)
    CPU.check("mode", row)
    table = cpu_table.new_table(len(row))
    assert cpu_table.best_of_parts(table, row, np.array([0, len(row)]), 0)[0] == 2
    assert table.state[cpu_table.MULTIPLIER] != cpu_table.FIRST_MULTIPLIER


def test_slots_are_wiped_before_their_numbers_wrap():
    table, row = cpu_table.new_table(100), np.arange(100) % 60
    edges = np.array([0, len(row)])
    cpu_table.best_of_parts(table, row, edges, 0)
    table.state[cpu_table.BASE] = cpu_table.SLOT_LIMIT - 2 * cpu_table.MIN_SLOTS
    for _ in range(200):
        assert cpu_table.best_of_parts(table, row, edges, 0) == (2, 0)

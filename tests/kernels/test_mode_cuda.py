"""mode's CUDA algorithms: their thresholds, their hash tables and the largest inputs."""

import ml_dtypes
import numpy as np
import pytest

import opframe
from opframe.backends.cuda import device
from opframe.dispatch import replay
from opframe.kernels.mode import cuda as dispatch
from opframe.kernels.mode import cuda_long, cuda_table
from tests.support import assert_same, reference

DTYPES = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64, np.int32, np.int64]
# Where the registers, the threads or the algorithm for a row change.
THRESHOLDS = [2**power for power in range(1, 18)] + [3 * 2**power for power in range(1, 8)]


@pytest.fixture(autouse=True)
def small_inputs_take_wide_blocks(monkeypatch):
    """As large ones do. test_mode.py has small inputs in their usual, narrow blocks."""
    monkeypatch.setattr(cuda_table, "MIN_VALUES_PER_SM", 0)
    monkeypatch.setattr(cuda_table, "widths_for", cuda_table.widths_for.__wrapped__)


def varied_rows(length, dtype):
    """Few, some and all values distinct; sorted; skewed; each value twice; a late majority."""
    rng = np.random.default_rng(length)
    distinct = rng.permutation(length) - length // 2
    some = rng.integers(0, length // 8 + 2, length)
    skewed = np.minimum(rng.zipf(1.2, length), 60_000)
    late = np.where(np.arange(length) < length * 0.6, distinct, 5)
    rows = [rng.integers(-1, 2, length), some, distinct, np.sort(some), skewed, distinct // 2, late]
    return (np.array(rows) / (16 if np.dtype(dtype).itemsize == 2 else 1)).astype(dtype)


def check_both_axes(cuda, rows):
    cuda.check("mode", rows)
    cuda.check("mode", np.stack([rows.T, rows.T[::-1]]), axis=1)


@pytest.mark.parametrize("past", [0, 1])
@pytest.mark.parametrize("threshold", THRESHOLDS)
def test_both_sides_of_each_threshold_match_the_reference(cuda, threshold, past):
    check_both_axes(cuda, varied_rows(threshold + past, np.float32))
    for scale in (1, 2**31 + 1):  # int64 values that fit in 32 bits, and ones that do not
        check_both_axes(cuda, varied_rows(threshold + past, np.int64) * scale)


def test_the_thresholds_tested_are_those_in_use():
    long = [length for _, length in cuda_long.TABLES_PER_SM_UP_TO_LENGTH]
    assert {dispatch.MAX_SHORT_ROW, dispatch.MAX_SHORT_COLUMN, *long} <= set(THRESHOLDS)


@pytest.mark.parametrize("dtype", [*DTYPES, np.int16, np.int8])
def test_long_rows_overflow_their_tables(cuda, dtype):
    check_both_axes(cuda, varied_rows(100_003, dtype))


@pytest.mark.parametrize("length", [1500, 1984, 1985, 3000, 3009, 9000, 60_000])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_48_kib_of_shared_memory_is_enough(cuda, low_shared_memory, dtype, length):
    check_both_axes(cuda, varied_rows(length, dtype))


@pytest.mark.parametrize("length", [700, 3000, 30_000])
@pytest.mark.parametrize("inner", [2, 3, 5, 9, 17])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int64])
def test_columns_that_share_a_block_are_counted_apart(cuda, dtype, inner, length):
    columns = np.resize(varied_rows(length, dtype), (3, inner, length))
    cuda.check("mode", np.ascontiguousarray(columns.swapaxes(1, 2)), axis=1)


@pytest.mark.parametrize(("sms", "max_cluster"), [(1, 1), (2, 2), (4, 1), (4, 2), (4, 4), (8, 8)])
def test_a_context_may_have_few_multiprocessors(cuda, monkeypatch, sms, max_cluster):
    monkeypatch.setattr(device.DEVICES[0], "sm_count", sms)
    monkeypatch.setattr(device.DEVICES[0], "max_cluster", max_cluster)
    for length in (13, 700, 9000, 150_000):
        check_both_axes(cuda, varied_rows(length, np.float32))
    cuda.check("mode", varied_rows(150_000, np.float32)[3])


@pytest.mark.parametrize("period", [2**21, 132 * 256, 2**14])
def test_patches_of_distinct_values_may_lie_among_a_few(cuda, period):
    positions = np.arange(2**21 - 5, dtype=np.int32)
    cuda.check("mode", np.where(positions % period < period // 50, positions, positions % 3))


@pytest.mark.parametrize("spread", [50, 2**30])
def test_one_row_may_have_more_dumps_than_a_block_has_threads(cuda, low_shared_memory, spread):
    cuda.check("mode", np.random.default_rng(0).integers(0, spread, 1_500_000))


@pytest.mark.parametrize("drift", [0, 3, 1000])
def test_keys_kept_from_earlier_columns_do_not_count(cuda, monkeypatch, drift):
    monkeypatch.setattr(device.DEVICES[0], "sm_count", 4)  # so that a block takes many in turn
    rng = np.random.default_rng(drift)
    values = rng.integers(0, rng.choice([5, 40, 1000], 1001, p=[0.8, 0.15, 0.05]), (600, 1001))
    cuda.check("mode", (values + drift * np.arange(1001)).astype(np.int32), axis=0)


@pytest.mark.parametrize("drift", [0, 3, 1000])
def test_keys_kept_from_earlier_rows_do_not_count(cuda, drift):
    rng = np.random.default_rng(drift)
    values = rng.integers(0, rng.choice([5, 40, 1000], (12_000, 1)), (12_000, 150))
    cuda.check("mode", (values + drift * np.arange(12_000)[:, None]).astype(np.int32))


@pytest.mark.parametrize(
    ("sms", "kib_per_sm", "kib_per_block"),
    [(4, 228, 227), (40, 64, 48), (80, 96, 96), (132, 228, 227)],
)
@pytest.mark.parametrize("inner", [1, 3, 1000])
@pytest.mark.parametrize("itemsize", [2, 4, 8])
def test_scratch_stays_under_four_times_the_input(itemsize, inner, sms, kib_per_sm, kib_per_block):
    limits = sms, 1024 * kib_per_sm, 1024 * kib_per_block
    rng = np.random.default_rng(0)
    for rows, length in (2 ** rng.uniform([0, 11], [14, 33], (300, 2))).astype(int).tolist():
        width = cuda_table.widths_for(rows, length, inner, itemsize, sms, limits[2])[0]
        plan = cuda_long.make_plan(rows, length, inner, width, itemsize, 8, *limits)
        assert plan.scratch_bytes <= max(4 * rows * length * itemsize, 2**20)
        batch = plan.threads // width * plan.items
        assert 0 < batch <= plan.most_kept < plan.slots - batch
        assert length <= plan.parts * plan.part_length and plan.part_length < 2**32


@pytest.mark.parametrize("width", cuda_table.WIDTHS)
@pytest.mark.parametrize("itemsize", [4, 8])
def test_every_medium_row_has_a_block_that_holds_it(itemsize, width):
    least = dispatch.MAX_SHORT_ROW if width == 1 else dispatch.MAX_SHORT_COLUMN
    for length in range(least + 1, 8192 // width + 1):
        plan = dispatch.plan_medium_row(length, itemsize, width, 228 * 1024, 227 * 1024)
        threads, items, slots, _, _ = plan
        assert items in range(5, 9) and 32 * width <= threads <= 1024
        assert threads * items >= length * width and slots >= 2 * length


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("shape", [(500_003, 2), (70_001, 7), (9001, 16), (701, 9)])
def test_padding_does_not_count_as_the_largest_integer(cuda, shape, dtype):
    """It occurs as often as 5 in even columns, and so loses, and once more in odd ones."""
    x = np.full(shape, np.iinfo(dtype).max, dtype)
    x[1::2] = 5
    x[0, ::2] = 0
    cuda.check("mode", np.random.default_rng(0).permuted(x, axis=0), axis=0)


def test_64_bit_counts_merge_like_32_bit_ones(cuda, monkeypatch):
    monkeypatch.setattr(cuda_long, "MAX_NARROW_COUNT", 20_000)
    cuda.check("mode", varied_rows(50_000, np.float32))


def keys_with_hashes(hashes):
    """Undoes hash_of in table.cuh, for the seed 1."""
    bits = 8 * hashes.itemsize
    for _ in range(2):
        hashes = hashes * hashes.dtype.type(pow(0x9E3779B97F4A7C15 >> (64 - bits), -1, 2**bits))
        hashes ^= hashes >> bits // 2
    return hashes.view(f"i{hashes.itemsize}")


@pytest.mark.parametrize("first_hash", [0, -1500])  # the first slot and the last
@pytest.mark.parametrize("length", [1500, 9000])
@pytest.mark.parametrize("dtype", [np.uint32, np.uint64])
def test_keys_that_all_collide_are_counted(cuda, monkeypatch, dtype, length, first_hash):
    monkeypatch.setattr(cuda_table, "COUNT_SEED", 1)
    monkeypatch.setattr(cuda_table, "MERGE_SEED", 1)
    keys = keys_with_hashes((first_hash + np.arange(1500)).astype(dtype))
    cuda.check("mode", np.random.default_rng(0).choice(keys, (2, length)))


@pytest.mark.parametrize("length", [700, 20_000])
def test_the_seed_of_the_hash_changes_no_bit(cuda, monkeypatch, length):
    x = varied_rows(length, np.float32)[:3]
    expected = cuda.run("mode", x)
    for seeds in np.random.default_rng(0).integers(0, 2**63, (100, 2)).tolist():
        monkeypatch.setattr(cuda_table, "COUNT_SEED", 2 * seeds[0] + 1)
        monkeypatch.setattr(cuda_table, "MERGE_SEED", 2 * seeds[1] + 1)
        assert_same(cuda.run("mode", x), expected)


@pytest.mark.parametrize("length", [700, 40_000])
def test_equal_calls_make_equal_launches(cuda, monkeypatch, length):
    launch, numbers = opframe.CUDAContext.launch, []

    def record(ctx, kernel, *arguments, **options):
        for argument in arguments:
            if isinstance(argument, bytes):
                numbers.extend(cuda_long.SCRATCH.unpack(argument)[:-7])  # all but the addresses
            elif isinstance(argument, int):
                numbers.append(argument)
        launch(ctx, kernel, *arguments, **options)

    monkeypatch.setattr(opframe.CUDAContext, "launch", record)
    x = varied_rows(length, np.float32)
    with replay.using("off"):
        for keepdim in (False, True):
            cuda.check("mode", x, keepdim=keepdim)
    assert cuda_table.COUNT_SEED in numbers
    assert numbers[: len(numbers) // 2] == numbers[len(numbers) // 2 :]


@pytest.mark.parametrize("length", [13, 700, 40_000])
def test_a_graph_replays_on_data_of_another_kind(cuda, length):
    import cupy

    rows = varied_rows(length, np.float32)
    x, stream = cupy.asarray(rows[0]), cupy.cuda.Stream(non_blocking=True)
    cupy.cuda.Device().synchronize()
    with stream:
        opframe.run("mode", x)
        stream.begin_capture()
        out, index = opframe.run("mode", x)
        graph = stream.end_capture()
        for row in rows:
            x.set(row)
            graph.launch(stream)
            stream.synchronize()
            assert_same((out.get(), index.get()), reference("mode", row))


@pytest.mark.large
@pytest.mark.parametrize(("length", "axis"), [(2, 1), (100, 1), (1000, 1), (50_000, 1), (20, 0)])
def test_more_than_2_to_the_31_elements_in_many_rows(cuda, length, axis):
    import cupy

    rows = 2**31 // length + 3
    x = cupy.ones((rows, length) if axis else (length, rows), np.float16)
    by_row = x if axis else x.T
    by_row[-1] = 3
    by_row[-1, -1] = 9
    out, indices = opframe.run("mode", x, axis)
    assert (out[-2::-997].get() == 1).all()
    assert (indices[-2::-997].get() == length - 1).all()
    assert (out[-1].item(), indices[-1].item()) == (3, length - 2)


@pytest.mark.large
def test_more_rows_than_a_grid_has_blocks(cuda):
    import cupy

    x = cupy.ones((2**31 + 3, 1), np.float16)
    x[-1] = 3
    out, indices = opframe.run("mode", x)
    assert (out[-2::-997].get() == 1).all() and out[-1].item() == 3
    assert not indices[::-997].get().any()


@pytest.mark.large
def test_a_value_may_occur_more_than_2_to_the_32_times(cuda):
    import cupy

    x = cupy.full(2**32 + 13, 2, np.float16)
    x[-10:] = 1  # more than the 3 that a 32-bit count of the twos would give
    out, index = opframe.run("mode", x)
    assert (out.item(), index.item()) == (2, 2**32 + 2)


@pytest.mark.large
def test_one_row_of_more_than_2_to_the_31_distinct_values(cuda):
    import cupy

    x = cupy.arange(2**31 + 9, dtype=np.uint32).view(np.int32)
    x[2**31 + 4] = 123_456_789
    out, index = opframe.run("mode", x)
    assert (out.item(), index.item()) == (123_456_789, 2**31 + 4)

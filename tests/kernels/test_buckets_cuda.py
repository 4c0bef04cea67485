"""index_add and unsorted segment_pool on inputs that are large enough to go through buckets."""

import itertools

import numpy as np
import pytest

import opframe
from opframe.backends.cuda import device
from opframe.kernels.common.segments.pools import MAX, MEAN, SUM
from opframe.kernels.common.segments.scatter import cuda as scatter
from opframe.kernels.common.segments.scatter.cuda_buckets import LIST_BYTES, MAX_BUCKETS, lay_out
from tests.kernels.arrangements import ARRANGEMENTS
from tests.kernels.test_index_add import inputs, some_ids, whole_numbers
from tests.support import assert_same, reference


@pytest.fixture
def layouts(monkeypatch):
    """Those that the test's calls have used, of which there must be one."""
    used, reduce = [], scatter.reduce_in_buckets

    def noting(ctx, routes, layout, *rest):
        used.append(layout)
        reduce(ctx, routes, layout, *rest)

    monkeypatch.setattr(scatter, "reduce_in_buckets", noting)
    yield used
    assert used


@pytest.mark.parametrize(("dtype", "pool"), [("float64", MEAN), ("int8", SUM), ("float32", MAX)])
@pytest.mark.parametrize("shared", [64 << 10, 99 << 10, 227 << 10])
def test_buckets_cover_the_cells_and_fit_the_gpu(dtype, pool, shared):
    found = 0
    for slots, sm_count in itertools.product(
        [1, 2, 999, 65_537, 3_000_001, 2**24, 2**33], [1, 132]
    ):
        layout = lay_out((1, 5_000_000, 1, 1), slots, np.dtype(dtype), pool, sm_count, shared)
        if layout is None:
            continue
        factor, size, cells, nowhere, count, *_ = layout.sizes
        firsts = [-(-(bucket << 32) // factor) for bucket in range(count + 1)]
        assert firsts[-2] < cells == slots <= firsts[-1] == nowhere < 2**32
        assert max(np.diff(firsts)) <= size < 2**16
        assert count <= MAX_BUCKETS
        assert layout.sums_bytes + LIST_BYTES <= shared
        found += 1
    assert found or (shared == 64 << 10 and dtype != "int8")


@pytest.mark.parametrize("kind", ["uniform", "zipf", "constant"])
@pytest.mark.parametrize(
    ("shape", "axis", "length"),
    [
        ((50_000,), 0, 300_001),
        ((9000, 3), 0, 70_000),
        ((5000, 11), 0, 33_000),
        ((2000, 14), 0, 160_000),
        ((60, 250), 0, 8300),
        ((3, 20_000), 1, 50_001),
        ((3, 7000, 2), 1, 20_000),
        ((100, 1700), 1, 40_000),
    ],
)
@pytest.mark.usefixtures("layouts")
def test_any_shape(cuda, shape, axis, length, kind):
    cuda.check("index_add", *inputs(shape, axis, some_ids(kind, length, shape[axis])), -2)


@pytest.mark.parametrize("arrange", ARRANGEMENTS)
@pytest.mark.usefixtures("layouts")
def test_any_order_of_ids(cuda, arrange):
    cuda.check("index_add", *inputs((30_000,), 0, arrange(200_003, 30_000)))


@pytest.mark.parametrize("kind", ["uniform", "zipf"])
@pytest.mark.parametrize(("slots", "dtype", "items"), [(200_000, "f8", 8), (9_000_000, "f4", 16)])
def test_more_tiles_than_a_block_lists_at_once(cuda, layouts, kind, slots, dtype, items):
    if device.DEVICES[0].shared_memory < 200 << 10:
        pytest.skip("so many cells are sorted on this GPU")
    index = some_ids(kind, 1100 * 1024 * items, slots) % slots
    x, _, value, _ = inputs((slots,), 0, index, dtype)
    expected = x + np.bincount(index, value, slots)
    assert_same(cuda.run("index_add", x, index, value, 0), expected.astype(dtype))
    assert layouts[0].items_per_thread == items


@pytest.mark.parametrize("shift", [0, 1, 2])
def test_values_move_in_pairs_where_they_are_aligned(cuda, layouts, shift):
    import cupy

    x, index, value, _ = call = inputs((9000, 4), 0, some_ids("zipf", 40_000, 9000))
    shifted = cupy.asarray(np.append(np.zeros(shift, "float32"), value))[shift:]
    arrays = cupy.asarray(x), cupy.asarray(index), shifted.reshape(value.shape)
    assert_same(opframe.run("index_add", *arrays, 0).get(), reference("index_add", *call))
    assert layouts[0].values_per_item == 2 - shift % 2


@pytest.mark.parametrize("pooltype", ["SUM", "MEAN", "MAX", "MIN"])
@pytest.mark.usefixtures("layouts")
def test_each_pool(cuda, pooltype):
    x, ids = whole_numbers((80_000, 2)) % 3 - 1, some_ids("zipf", 80_000, 20_000)
    x[::2] *= -1  # Zeros of both signs, of which the first wins.
    cuda.check("segment_pool", x, ids, pooltype, 20_001, sorted=False)


@pytest.mark.parametrize(("dtype", "width"), [("float32", 1), ("float32", 2), ("float64", 1)])
def test_terms_of_very_different_sizes_give_the_same_bits_on_any_gpu(
    cuda, layouts, monkeypatch, dtype, width
):
    """Each cell then has its own unit, on which the blocks that share a bucket must agree."""
    rng, slots = np.random.default_rng(0), 30_000
    index, sizes = some_ids("zipf", 200_000, slots), 10 ** rng.uniform(-25, 25, slots)
    value = (rng.uniform(size=index.size) ** 9 * sizes[index]).astype(dtype)
    value[[5, 99]] = np.inf, np.nan
    x, outs = np.full((slots, width), -0.0, dtype), []
    rows = np.stack([value[::-1], value][-width:], 1)
    for sm_count in 1, 7, device.DEVICES[0].sm_count:
        monkeypatch.setattr(device.DEVICES[0], "sm_count", sm_count)
        outs.append(cuda.run("index_add", x, index, rows, 0))
    assert len({layout.sizes for layout in layouts}) == 3
    assert outs[0].tobytes() == outs[1].tobytes() == outs[2].tobytes()
    out = outs[0][:, -1]
    np.testing.assert_allclose(out, np.bincount(index, value, slots), 1e4 * np.finfo(dtype).eps)
    assert_same(np.signbit(out) & (out == 0), np.bincount(index, minlength=slots) == 0)


@pytest.mark.parametrize("position", [0, 8191, 50_000, -1])
@pytest.mark.parametrize("bad", [30_000, -30_001, 2**32 + 1])
@pytest.mark.usefixtures("layouts")
def test_a_bad_index_anywhere_is_reported_and_skipped(cuda, position, bad):
    x, index, value, _ = inputs((30_000,), 0, some_ids("zipf", 100_000, 30_000))
    expected = x + np.bincount(np.delete(index, position), np.delete(value, position), x.size)
    index[position], message = bad, f"got {bad}"
    with pytest.raises(opframe.DataError, match=message):
        cuda.run("index_add", x, index, value, 0)
    with pytest.raises(opframe.DataError, match=message), opframe.deferred_checks():
        out = cuda.run("index_add", x, index, value, 0)
    assert_same(out, expected.astype("float32"))

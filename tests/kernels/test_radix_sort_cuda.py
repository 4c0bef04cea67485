"""The radix sort and group_by_id, each called from an op of its own."""

import numpy as np
import pytest

import opframe
from opframe.backends.cuda import device
from opframe.kernels.common.group.cuda import group_by_id
from opframe.kernels.common.sort import cuda as sort
from tests.kernels.arrangements import ARRANGEMENTS
from tests.support import assert_same


@pytest.fixture
def on_gpu(cuda, scratch_registry):
    """Calls block(ctx, x) in a kernel, and gives the `items` of its result."""

    def call(block, x):
        results = []

        def kernel(ctx, x):
            results.append(block(ctx, x).items)
            return ctx.output(zero=True)

        meta = lambda x: opframe.TensorMeta((1,), "int32")  # noqa: E731
        opframe.define_op("run_block", inputs=["x"], meta=meta, override=True)
        opframe.register_kernel("run_block", "cuda", [x.dtype], override=True)(kernel)
        cuda.run("run_block", x)
        return results[0].numpy()

    return call


def stable_order(keys):
    return np.argsort(keys, axis=-1, kind="stable")


@pytest.mark.parametrize(
    "shape", [(1, 1), (3, 33), (2, 4096), (2, 4097), (3, 20_001), (300, 4100), (2, 300_001)]
)
@pytest.mark.parametrize("descending", [False, True])
def test_rows_are_sorted_apart_and_ties_keep_their_order(on_gpu, shape, descending):
    x = np.random.default_rng(0).integers(-300, 300, shape).astype("int16")
    items = on_gpu(lambda ctx, x: sort.sort_rows(ctx, x, *shape, descending=descending), x)
    assert_same(items[:, 1], stable_order(-x if descending else x).ravel().astype("uint32"))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("n", [500, 9001])
def test_nan_is_last_and_the_zeros_are_equal(on_gpu, dtype, n):
    values = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1.5, -1.5, 3]
    x = np.random.default_rng(0).choice(values, n)
    items = on_gpu(lambda ctx, x: sort.sort_rows(ctx, x, 1, n), x.astype(dtype))
    np.testing.assert_array_equal(items[:, 1], stable_order(x))


@pytest.mark.parametrize("dtype", ["uint32", "uint64"])
@pytest.mark.parametrize("n", [0, 77, 8192, 8193, 100_003])
def test_keys_alone(on_gpu, dtype, n):
    x = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=n, dtype=dtype, endpoint=True)
    items = on_gpu(lambda ctx, x: sort.sort_rows(ctx, x, 1, n, positions=False), x)
    assert_same(items, np.sort(x)[:, None])


@pytest.mark.parametrize("arrange", ARRANGEMENTS)
@pytest.mark.parametrize("high", [7, 512, 2**27])
def test_keys_alone_in_any_order(on_gpu, arrange, high):
    x, bits = arrange(50_003, high).astype("uint32"), range(27)
    items = on_gpu(lambda ctx, x: sort.sort_rows(ctx, x, 1, x.size, bits=bits, positions=False), x)
    assert_same(items, np.sort(x)[:, None])


@pytest.mark.parametrize("bits", [range(0), range(1), range(3, 14), range(20, 32)], ids=str)
@pytest.mark.parametrize("n", [1000, 10_000])
def test_only_the_given_bits_count(on_gpu, bits, n):
    items = np.random.default_rng(0).integers(2**32, size=(n, 2), dtype="uint32")
    result = on_gpu(lambda ctx, x: sort.sort_items(ctx, x, 1, n, bits), items)
    assert_same(result, items[stable_order(items[:, 0] >> bits.start & (1 << len(bits)) - 1)])


def test_a_base_lets_wide_values_have_narrow_keys(on_gpu):
    x = np.random.default_rng(0).integers(-500, 500, 9000)
    options = {"bits": range(10), "base": 2**63 - 500}
    items = on_gpu(lambda ctx, x: sort.sort_rows(ctx, x, 1, x.size, **options), x)
    assert_same(items, np.stack([np.sort(x) + 500, stable_order(x)], 1).astype("uint32"))


@pytest.mark.parametrize("arrange", ARRANGEMENTS)
@pytest.mark.parametrize("l2_share", [0, 1], ids=["8 bits", "9 bits"])
def test_many_chunks_in_any_order(on_gpu, monkeypatch, arrange, l2_share):
    monkeypatch.setattr(sort, "MAX_L2_SHARE", l2_share)
    monkeypatch.setattr(device.DEVICES[0], "sm_count", 2)
    ids = arrange(50_003, 100_000)
    items = on_gpu(lambda ctx, ids: group_by_id(ctx, ids, 100_000), ids)
    assert_same(items, np.stack([np.sort(ids), stable_order(ids)], 1).astype("uint32"))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "uint32", "int64", "uint64"])
@pytest.mark.parametrize("from_end", [False, True])
@pytest.mark.parametrize("n", [300, 9000])
def test_ids_out_of_range_come_last(on_gpu, dtype, from_end, n):
    ids = np.random.default_rng(0).integers(-128, 128, n).astype(dtype)
    first = -100 if from_end else 0
    keys = np.array([i % 100 if first <= i < 100 else 100 for i in ids.tolist()])
    items = on_gpu(lambda ctx, ids: group_by_id(ctx, ids, 100, from_end=from_end), ids)
    assert_same(items, np.stack([np.sort(keys), stable_order(keys)], 1).astype("uint32"))


@pytest.mark.parametrize("n", [300, 9000])
def test_a_verdict_hears_of_an_id_out_of_range(on_gpu, n):
    def group(ctx, ids):
        return group_by_id(ctx, ids, 100, from_end=True, verdict=ctx.verdict("{0} of {1}"))

    ids = np.full(n, -100, "int32")
    assert not on_gpu(group, ids)[:, 0].any()
    ids[-2] = -101
    with pytest.raises(opframe.OpError, match="-101 of 100"):
        on_gpu(group, ids)

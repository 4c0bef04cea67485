"""The public headers, as a user's kernel includes them."""

import numpy as np
import pytest

import opframe
from opframe.backends.cuda import compiler
from opframe.backends.cuda.compile_only import oldest_arch
from opframe.kernels.common.dtypes import ORDERED
from tests.kernels.test_keys_cpu import edge_values, ranks
from tests.support import assert_same

NUMBERS = ("int32", "uint32", "int64", "float32", "float64")
ROUND_TRIP = opframe.CudaKernel("headers.cu", "round_trip", ORDERED)
REDUCE = opframe.CudaKernel("headers.cu", "reduce", NUMBERS)


def define(kernel, meta, outputs, dtypes):
    opframe.define_op("probe", inputs=["x"], outputs=outputs, meta=meta)
    opframe.register_kernel("probe", "cuda", dtypes)(kernel)


def test_they_compile_for_the_oldest_gpu():
    pytest.importorskip("cuda.bindings.nvrtc")
    for variant in (ROUND_TRIP["bfloat16"], REDUCE["int32"]):
        assert variant.compile(compiler.Target(oldest_arch())).image.startswith(b"\x7fELF")


@pytest.mark.parametrize("dtype", ORDERED)
def test_keys_sort_as_values_do_and_give_them_back(cuda, scratch_registry, dtype):
    def kernel(ctx, x):
        keys, back = ctx.output(0), ctx.output(1)
        ctx.launch(ROUND_TRIP[x.dtype], 1, 64, x, x.size, keys, back)
        return keys, back

    define(kernel, lambda x: (opframe.TensorMeta(x.shape, "uint64"), x), ["keys", "back"], ORDERED)
    x = edge_values(dtype)
    keys, back = cuda.run("probe", x)
    assert_same(np.unique(keys, return_inverse=True)[1], ranks(x))
    assert int(keys.max()) == (1 if dtype == "bool" else 256**x.itemsize - 1)
    assert_same(back, np.where(x == 0, np.zeros_like(x), x))


@pytest.mark.parametrize("threads", [32, 160, 1024])
@pytest.mark.parametrize("dtype", NUMBERS)
def test_reductions_and_prefix_sums(cuda, scratch_registry, dtype, threads):
    def kernel(ctx, x):
        ctx.launch(REDUCE[x.dtype], 1, x.size, x, out := ctx.output())
        return out

    define(kernel, lambda x: opframe.TensorMeta((13, x.size), x.dtype), ["out"], NUMBERS)
    x = np.random.default_rng(0).integers(-999, 999, threads).astype(dtype)

    def over(width):
        rows = x.reshape(-1, width)
        reduced = rows.sum(1, dtype), rows.min(1), rows.max(1)
        return *(values.repeat(width) for values in reduced), rows.cumsum(1, dtype).ravel()

    total, least, most, through = over(threads)
    expected = [*over(32), *over(4), total, least, most, through - x, total]
    assert_same(cuda.run("probe", x), np.array(expected))

"""Kernels assume neither that blocks start in order, nor that many can run at once."""

from pathlib import Path

import numpy as np
import pytest

import opframe
from opframe.kernels.common.compact import cuda as compact
from tests.support import assert_same

LATE_MARKS = opframe.CudaKernel(Path(__file__).with_name("late_marks.cu"), "late_marks")
# What an earlier call posted, under another key.
STALE_POST = -0x1234_5678_9ABC_DEF0
# Allows a part smaller than a cluster. Versions of cuda-bindings name this flag's enum differently.
IGNORE_SM_COSCHEDULING = 1


@pytest.fixture
def four_multiprocessors(cuda):
    """Makes a stream of a green context with four multiprocessors CuPy's current one."""
    import cupy
    from cuda.bindings import driver

    def call(function, *arguments):
        status, *results = function(*arguments)
        assert status == driver.CUresult.CUDA_SUCCESS
        return results[0] if results else None

    cupy.zeros(1)  # A green context is a part of the primary one.
    if call(driver.cuDriverGetVersion) < 12050:
        pytest.skip("needs a driver with green contexts")
    gpu = call(driver.cuDeviceGet, 0)
    kind = driver.CUdevResourceType.CU_DEV_RESOURCE_TYPE_SM
    whole = call(driver.cuDeviceGetDevResource, gpu, kind)
    parts = call(driver.cuDevSmResourceSplitByCount, 1, whole, IGNORE_SM_COSCHEDULING, 4)
    assert parts[0].sm.smCount == 4
    description = call(driver.cuDevResourceGenerateDesc, parts[:1], 1)
    flags = driver.CUgreenCtxCreate_flags.CU_GREEN_CTX_DEFAULT_STREAM
    context = call(driver.cuGreenCtxCreate, description, gpu, flags)
    flags = driver.CUstream_flags.CU_STREAM_NON_BLOCKING
    stream = call(driver.cuGreenCtxStreamCreate, context, flags, 0)
    with cupy.cuda.ExternalStream(int(stream)) as current:
        yield
        current.synchronize()
    cupy.get_default_memory_pool().free_all_blocks(current)
    call(driver.cuStreamDestroy, stream)
    call(driver.cuGreenCtxDestroy, context)


@pytest.mark.usefixtures("four_multiprocessors")
@pytest.mark.parametrize("experts", [7, 40_000])
@pytest.mark.parametrize("n", [5000, 600_000])
def test_routing_on_four_multiprocessors(cuda, n, experts):
    cuda.check("moe_route", np.random.default_rng(0).integers(-1, experts, (n, 1)), experts, 9)


@pytest.mark.usefixtures("four_multiprocessors")
@pytest.mark.parametrize("n", [4 * compact.SPAN, 2**20])
def test_compacting_on_four_multiprocessors(cuda, n):
    cuda.check("unique_consecutive", np.random.default_rng(0).integers(2, size=n), True)


@pytest.mark.usefixtures("four_multiprocessors")
def test_a_look_back_on_four_multiprocessors(cuda, monkeypatch):
    monkeypatch.setattr("opframe.kernels.unique_consecutive.cuda_one_pass.MAX_REREAD", 0)
    cuda.check("unique_consecutive", np.random.default_rng(0).integers(2, size=2**20), True, True)


@pytest.mark.usefixtures("four_multiprocessors")
@pytest.mark.parametrize("width", [1, 24])
def test_segments_and_repeats_on_four_multiprocessors(cuda, width):
    counts = np.random.default_rng(0).integers(4, size=70_000)
    counts[5] = 100_000
    x = (np.arange(counts.size * width, dtype="float32") % 7).reshape(-1, width)
    rows = cuda.check("repeat_interleave_with_tensor_index", x, counts, 0)
    cuda.check("segment_pool", rows, np.repeat(np.arange(counts.size), counts))


@pytest.mark.usefixtures("four_multiprocessors")
def test_moving_rows_on_four_multiprocessors(cuda):
    slots = np.random.default_rng(0).permutation(40_000).reshape(-1, 2)
    x = (np.arange(len(slots) * 24, dtype="float32") % 7).reshape(-1, 24)
    cuda.check("moe_unpermute", cuda.check("moe_permute", x, slots), slots)


@pytest.mark.usefixtures("scratch_registry")
@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize("stale", [0, -1, STALE_POST])
def test_compacting_whose_first_blocks_start_last(cuda, at_once, stale):
    spans = 4 if at_once else 1200
    opframe.define_op("late_ranks", inputs=["x"], meta=lambda x: opframe.TensorMeta((spans,), int))
    posts = cuda.tensor(np.full(spans + 1, stale))

    @opframe.register_kernel("late_ranks", "cuda", ["int64"])
    def late_ranks(ctx, x):
        box, out, words = ctx.mailbox(""), ctx.output(), ctx.empty(spans * 1024, "int32")
        starts = words.ptr + words.nbytes // 2
        marks = compact.MARKS.pack(
            spans * compact.SPAN, words.ptr, starts, posts.ptr, box.key, box.ptr
        )
        ctx.launch(LATE_MARKS, spans, compact.MARK_THREADS, marks, x, out if at_once else None)
        assert ctx.receive(box) == counts.sum()
        return out if at_once else posts.data[:-1]

    counts = np.random.default_rng(0).integers(compact.MARK_THREADS + 1, size=spans)
    assert_same(cuda.run("late_ranks", counts), counts.cumsum() - counts)

"""Bugs of the kinds that kernel writers make, which samples of a few elements do not show."""

import threading

import numpy as np
import pytest

import opframe
from opframe import TensorMeta
from opframe.testing import MustRaise, check_op

pytestmark = [
    pytest.mark.usefixtures("scratch_registry"),
    pytest.mark.filterwarnings("error::UserWarning"),
]

BINS, GRAIN, BAD_ID = 8, 1 << 12, "x must be in [0, 8), got {0}"
CUDA_BUGS = [
    *("none", "plain add", "no grid stride", "block index left out", "short index"),
    *("shared not cleared", "bad id unreported", "bad id written", "first warp only", "no barrier"),
]
COUNT = opframe.CudaKernel("planted.cu", "count", [0])
SUM_ROWS = opframe.CudaKernel("planted.cu", "sum_rows", [0])
TILED = opframe.CudaKernel("planted.cu", "tiled", ["int8", "int64"], [1, 64])
OPS = {
    "count": {
        "meta": lambda x: TensorMeta([BINS], "int64"),
        "reference": lambda x: np.bincount(x, minlength=BINS),
        "samples": [{"x": [3, 1, 7, 0, 5]}, MustRaise({"x": [2, 8]}, match="got 8")],
    },
    "sum_rows": {
        "meta": lambda x: TensorMeta(x.shape[:1], x.dtype),
        "reference": lambda x: x.sum(1),
        "samples": [{"x": [[1, 2, 3], [4, 5, 9]]}],
    },
    "running_sum": {
        "meta": lambda x: x,
        "reference": lambda x: x.cumsum(),
        "samples": [{"x": [3, 1, 7, 0, 5]}],
    },
}


def define(name, backend, kernel, bug, **fields):
    opframe.define_op(name, inputs=["x"], **OPS[name] | fields)
    opframe.register_kernel(name, backend, ["int64"])(lambda ctx, x: kernel(ctx, x, bug))


def count_on_cpu(ctx, x, bug):
    ids, out = x.data, ctx.output(zero=True)
    if (bad := ids[ids >= BINS]).size and bug != "bad id unreported":
        ctx.report(BAD_ID, bad[0])
    dtype = np.uint16 if bug == "narrow counters" else np.int64

    def count(start, stop, shared):
        stop += bug == "ranges overlap" and stop < len(ids)
        start = 0 if bug == "start ignored" else start
        if bug == "tail of the last chunk dropped" and stop - start > 1024:
            stop -= (stop - start) % 1024
        counts = np.bincount(ids[start:stop] % BINS, minlength=BINS).astype(dtype)
        if bug == "one table for all threads":
            shared += counts
        return counts

    tables = ctx.parallel_for(count, x.size, out.data, grain=GRAIN)
    if bug != "one table for all threads":
        out.data[:] = sum(tables[:2] if bug == "two threads assumed" else tables)
    return out


def sum_rows_on_cpu(ctx, x, bug):
    out, scratch = ctx.output(), ctx.empty(x.shape[1], x.dtype)

    def add(start, stop):
        if bug == "one scratch row for all threads" and stop > start:
            scratch.data[:] = x.data[start]
        offset = start if bug == "output indexed from zero" else 0
        out.data[start - offset : stop - offset] = x.data[start:stop].sum(1)

    ctx.parallel_for(add, x.shape[0], grain=GRAIN)
    return out


def running_sum_on_cpu(ctx, x, bug):
    out = ctx.output()

    def scan(start, stop):
        reads_neighbour = bug == "carry read from another range" and start
        carry = out.data[start - 1] if reads_neighbour else x.data[:start].sum()
        out.data[start:stop] = carry + x.data[start:stop].cumsum()

    ctx.parallel_for(scan, x.size, grain=GRAIN)
    return out


def count_on_gpu(ctx, x, bug):
    out, kernel = ctx.output(zero=True), COUNT[CUDA_BUGS.index(bug)]
    ctx.launch(kernel, ctx.blocks(x.size, 256), 256, x, x.size, out, ctx.verdict(BAD_ID))
    return out


def sum_rows_on_gpu(ctx, x, bug):
    out, (rows, width) = ctx.output(), x.shape
    kernel = SUM_ROWS[CUDA_BUGS.index(bug) if bug in CUDA_BUGS else 0]
    blocks = (1, rows) if bug == "rows along the grid's y" else rows
    threads = max(width, 1) if bug == "a thread for each element" else 256
    ctx.launch(kernel, blocks, threads, x, width, out)
    return out


ON_CPU = {"count": count_on_cpu, "sum_rows": sum_rows_on_cpu, "running_sum": running_sum_on_cpu}
ON_GPU = {"count": count_on_gpu, "sum_rows": sum_rows_on_gpu}


@pytest.mark.parametrize("name", ON_CPU)
def test_with_no_bug_the_cpu_kernels_pass(name):
    define(name, "cpu", ON_CPU[name], "none")
    check_op(name)


@pytest.mark.parametrize(
    ("name", "bug", "message"),
    [
        ("count", "ranges overlap", "split into 5 ranges"),
        ("count", "start ignored", "split into 5 ranges"),
        ("count", "two threads assumed", "split into 5 ranges"),
        ("count", "one table for all threads", "split into 5 ranges"),
        ("count", "tail of the last chunk dropped", "grown to 1531"),
        ("count", "narrow counters", "grown to (400009|2000003)"),
        ("count", "bad id unreported", "must raise DataError matching 'got 8', but gave a result"),
        ("sum_rows", "one scratch row for all threads", "an earlier range gives another value"),
        ("sum_rows", "output indexed from zero", "split into 5 ranges"),
        ("running_sum", "carry read from another range", "split into 5 ranges"),
    ],
)
def test_a_bug_in_a_cpu_kernel_is_caught(name, bug, message):
    define(name, "cpu", ON_CPU[name], bug)
    with pytest.raises(AssertionError, match=message):
        check_op(name)


@pytest.mark.parametrize("name", ON_GPU)
def test_with_no_bug_the_cuda_kernels_pass(cuda, name):
    define(name, "cuda", ON_GPU[name], "none")
    check_op(name)


@pytest.mark.parametrize(
    ("name", "bug", "message"),
    [
        ("count", "plain add", "grown to 1531"),
        ("count", "no grid stride", "grown to"),
        ("count", "block index left out", "grown to 1531"),
        ("count", "short index", "grown to 70001"),
        ("count", "bad id unreported", "but gave a result"),
        ("count", "bad id written", "wrote outside its memory"),
        ("sum_rows", "shared not cleared", "elements differ"),
        ("sum_rows", "first warp only", "with its 3 grown to 1531"),
        ("sum_rows", "no barrier", "elements differ"),
        ("sum_rows", "rows along the grid's y", "with its 2 grown to 70001"),
    ],
)
def test_a_bug_in_a_cuda_kernel_is_caught(cuda, name, bug, message):
    define(name, "cuda", ON_GPU[name], bug)
    with pytest.raises(AssertionError, match=message):
        check_op(name)


def test_a_kernel_may_count_on_its_grain():
    def kernel(ctx, x, bug):
        slots = np.zeros((x.size // GRAIN + 1, BINS), np.int64)

        def count(start, stop):
            slots[start // GRAIN] = np.bincount(x.data[start:stop], minlength=BINS)

        ctx.parallel_for(count, x.size, grain=GRAIN)
        return slots.sum(0)

    define("count", "cpu", kernel, None, samples=[{"x": [3, 1, 7, 0, 5]}])
    check_op("count")


def test_a_kernel_that_takes_a_lock_says_so():
    def kernel(ctx, x, bug):
        out, lock = ctx.output(zero=True), threading.Lock()

        def count(start, stop):
            with lock:
                out.data[:] += np.bincount(x.data[start:stop], minlength=BINS)

        ctx.parallel_for(count, x.size, grain=GRAIN)
        return out

    define("count", "cpu", kernel, None, samples=[{"x": [3, 3, 3]}], tags=["synchronized"])
    check_op("count")


def test_a_failure_that_repeated_ids_may_explain_is_only_a_warning():
    def gather(ctx, x, ids):
        assert len(set(ids.tolist())) == ids.size
        return x.data[ids.data]

    fields = {"meta": lambda x, ids: x, "reference": lambda x, ids: x[ids]}
    samples = [{"x": [5, 6, 7], "ids": [2, 0, 1]}]
    opframe.define_op("permute", inputs=["x", "ids"], samples=samples, **fields)
    opframe.register_kernel("permute", "cpu", ["int64"])(gather)
    with pytest.warns(UserWarning, match="perhaps for its repeated ids"):
        check_op("permute")


def launches(*arguments, **options):
    """Launch code that does this only for long inputs, once it has heard from the GPU."""

    def kernel(ctx, x, bug):
        out = ctx.output()
        if x.size > 10**6 and ctx.receive(ctx.mailbox("")) > 1000:
            ctx.launch(arguments[0], 1, 1, *(arguments[1:] or [out]), **options)
        return out

    return kernel


@pytest.mark.parametrize(
    ("kernel", "bug", "message"),
    [
        (sum_rows_on_gpu, "rows along the grid's y", r"with \(1, 70001\) blocks"),
        (sum_rows_on_gpu, "a thread for each element", "with 1531 threads"),
        (launches(TILED["int8", 64]), None, "bytes are not tiled"),
        (launches(TILED["int64", 8192]), None, "declares 65536 bytes of shared memory"),
        (launches(TILED["int64", 64], shared=227 << 10), None, "needs 232960 bytes"),
        (launches(TILED["int64", 64], None, 3), None, "takes 1 arguments, got 2"),
        (lambda ctx, x, bug: x.shape[2], None, r"IndexError.*test_planted_bugs.py:\d+"),
    ],
)
def test_a_bug_in_the_launch_code_is_caught_with_no_gpu_and_can_be_repeated(kernel, bug, message):
    pytest.importorskip("cuda.bindings.nvrtc")
    define("sum_rows", "cuda", kernel, bug)
    with pytest.raises(AssertionError, match=message) as first:
        check_op("sum_rows", stand_in=True)
    with pytest.raises(AssertionError) as again:
        eval(str(first.value).rpartition("repeat: ")[2])
    assert str(again.value) == str(first.value)


def test_launch_code_that_uses_cupy_is_followed_that_far():
    pytest.importorskip("cuda.bindings.nvrtc")
    define("sum_rows", "cuda", lambda ctx, x, bug: sum_rows_on_gpu(ctx, x, bug).data, "none")
    with pytest.warns(UserWarning, match=r"variants compiled: 1\), as the stand-in was asked for"):
        check_op("sum_rows", stand_in=True)

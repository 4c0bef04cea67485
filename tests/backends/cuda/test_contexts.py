"""Calls under a CUDA context that is not the primary one."""

import contextlib
import copy
import threading

import numpy as np
import pytest

import opframe
from opframe.backends.cuda import compiler, driver
from opframe.backends.cuda.device import DEVICES
from opframe.registry import table
from tests.interop.support import BUILTIN_OPS, CuPy, Torch, convert, sample_calls, torch_with_gpu
from tests.support import assert_same, map_arrays, reference

pytestmark = pytest.mark.cuda
# More than it takes for a call to be replayed.
REPEATS = 40
# From cuda.h. The versions of cuda-bindings name its enum differently.
IGNORE_SM_COSCHEDULING = 1


@pytest.fixture
def other_context():
    """A second GPU's context, or a second one on this."""
    primary = DEVICES[0].context
    if driver.call("cuDeviceGetCount") > 1:
        yield DEVICES[1].context
        return
    with driver.current(primary):
        parameters = [None] * (driver.api().CUDA_VERSION >= 13000)
        context = int(driver.call("cuCtxCreate", *parameters, 0, 0))
        driver.call("cuCtxPopCurrent")
    yield context
    driver.call("cuCtxDestroy", context)


@pytest.fixture(scope="module", params=[4, 16])
def green(request):
    """A green context with about this many multiprocessors, and a stream of it."""
    api, device = driver.api(), DEVICES[0]
    whole = driver.call("cuDeviceGetDevResource", 0, api.CUdevResourceType.CU_DEV_RESOURCE_TYPE_SM)
    flags = IGNORE_SM_COSCHEDULING if request.param < 8 else 0
    parts = driver.call("cuDevSmResourceSplitByCount", 1, whole, flags, request.param)[0]
    description = driver.call("cuDevResourceGenerateDesc", parts[:1], 1)
    default = int(api.CUgreenCtxCreate_flags.CU_GREEN_CTX_DEFAULT_STREAM)
    context = driver.call("cuGreenCtxCreate", description, 0, default)
    non_blocking = int(api.CUstream_flags.CU_STREAM_NON_BLOCKING)
    stream = driver.call("cuGreenCtxStreamCreate", context, non_blocking, 0)
    yield int(driver.call("cuCtxFromGreenCtx", context)), int(stream), parts[0].sm.smCount
    device.synchronize()
    driver.call("cuStreamDestroy", stream)
    driver.call("cuGreenCtxDestroy", context)


@pytest.mark.parametrize("kind", [CuPy, Torch])
def test_a_context_that_is_made_current_later_is_left_so(kind, other_context):
    arrays = kind("cuda")
    good, bad = arrays.make(np.int64([1, 1])), arrays.make(np.int64([-1]))
    for _ in range(REPEATS):
        opframe.run("number_count", good, 2)
    with driver.current(other_context):
        results = [opframe.run("number_count", good, 2), opframe.run("bincount", good)]
        with pytest.raises(opframe.DataError):
            opframe.run("bincount", bad)
        with pytest.raises(opframe.DataError), opframe.deferred_checks():
            opframe.run("shard_index", bad, 4, 2, 0)
        assert driver.current_context() == other_context
    assert [arrays.read(result).tolist() for result in results] == [[0, 2]] * 2


def test_a_new_thread_needs_no_context(cuda):
    x, seen = cuda.tensor([1, 1]), []
    thread = threading.Thread(target=lambda: seen.append(opframe.run("number_count", x, 2)))
    thread.start()
    thread.join()
    assert seen[0].tolist() == [0, 2]


@contextlib.contextmanager
def inside(green, how):
    torch, (context, stream, _) = torch_with_gpu(), green
    torch.cuda.synchronize()
    on_stream = torch.cuda.stream(torch.cuda.ExternalStream(stream))
    with on_stream if how == "its stream" else driver.current(context):
        yield
        driver.call("cuStreamSynchronize", stream if how == "its stream" else 0)


@pytest.mark.parametrize("how", ["its stream", "current"])
def test_a_kernel_sees_what_a_green_context_has(green, how, scratch_registry):
    seen = []
    opframe.define_op("look", inputs="x", meta=lambda x: x)

    @opframe.register_kernel("look", "cuda", "int64")
    def look(ctx, x):
        seen.append((ctx.device.sm_count, ctx.device.max_cluster))
        return ctx.output(zero=True)

    ids = Torch("cuda").make(np.arange(5000) % 7)
    with inside(green, how):
        opframe.run("look", ids)
        counts = [opframe.run("number_count", ids, 7) for _ in range(REPEATS)]
    [(sm_count, max_cluster)] = seen
    assert max_cluster <= sm_count == green[2] < DEVICES[0].sm_count
    assert counts[0].tolist() == counts[-1].tolist() == np.bincount(ids.cpu()).tolist()


def check_samples(name, around):
    arrays = Torch("cuda")
    for call in sample_calls(name, "cuda"):
        on_gpu = convert(arrays.make, call)
        with around():
            results = opframe.run(name, **on_gpu)
        assert_same(map_arrays(arrays.read, arrays.type, results), reference(name, **call), 1e-3)


@pytest.mark.parametrize("green", [4], indirect=True)
@pytest.mark.parametrize("name", BUILTIN_OPS)
def test_every_op_runs_on_a_green_contexts_stream(green, name):
    check_samples(name, lambda: inside(green, "its stream"))


@pytest.mark.parametrize("size", [1, 2, 4])
@pytest.mark.parametrize("name", ["bincount", "number_count", "histogram", "moe_route"])
def test_clusters_of_each_size_give_the_same(name, size, monkeypatch):
    if DEVICES[0].max_cluster < size:
        pytest.skip("this GPU has no such clusters")
    limited = copy.copy(DEVICES[0])
    limited.max_cluster = size
    monkeypatch.setitem(DEVICES, 0, limited)
    table.forget_plans()
    check_samples(name, contextlib.nullcontext)
    table.forget_plans()


def test_a_gpu_that_nvrtc_does_not_know_runs_older_ptx(
    cuda, monkeypatch, tmp_path, scratch_registry
):
    older = [arch for arch in compiler.supported_archs() if arch < DEVICES[0].arch]
    monkeypatch.setattr(compiler, "supported_archs", lambda: older)
    (tmp_path / "arch.cu").write_text(
        "__global__ void arch(int64_t* out) { *out = __CUDA_ARCH__; }"
    )
    kernel = opframe.CudaKernel(tmp_path / "arch.cu", "arch")
    opframe.define_op("arch", inputs="x", meta=lambda x: x)

    @opframe.register_kernel("arch", "cuda", "int64")
    def launch(ctx, x):
        ctx.launch(kernel, 1, 1, out := ctx.output())
        return out

    assert cuda.run("arch", np.int64([0])).tolist() == [10 * max(older)]

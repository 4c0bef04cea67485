"""Each test queues a slow producer, so work on a wrong stream would read the zeros before it."""

import gc

import numpy as np
import pytest

import opframe
from opframe.dispatch import guard
from tests.interop.support import CuPy, Jax, Torch, kinds, torch_with_gpu
from tests.support import GUARDED

pytestmark = pytest.mark.cuda

SIZE = 1 << 12
# About 50 ms: far longer than a call takes on the host.
CYCLES = 100_000_000
# The first turn compiles and allocates, which would hide a race.
TURNS = (1, 2, 3)
with_streams = pytest.mark.parametrize("arrays", kinds("Torch-cuda", "CuPy-cuda"), indirect=True)


@pytest.fixture
def torch():
    torch = torch_with_gpu()
    torch.cuda._sleep(1)
    return torch


def side_stream(arrays):
    """A stream that does not wait for the default one, to use in `with`, and its handle."""
    if isinstance(arrays, Torch):
        stream = arrays.module.cuda.Stream()
        return arrays.module.cuda.stream(stream), stream.cuda_stream
    stream = arrays.module.cuda.Stream(non_blocking=True)
    return stream, stream.ptr


def late(torch, x, handle, value):
    """Zero `x` now, and fill it with `value` on a stream once that has slept."""
    view = torch.from_dlpack(x).zero_()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.ExternalStream(handle)):
        torch.cuda._sleep(CYCLES)
        view.fill_(value)
    return x


@with_streams
def test_work_goes_to_the_callers_stream_and_the_host_does_not_wait(torch, arrays):
    x = arrays.make(np.zeros(2 * SIZE, np.float32))
    stream, handle = side_stream(arrays)
    with stream:
        for value in TURNS:
            total = opframe.run("add_n", [late(torch, x, handle, value)[:SIZE], x[::2]])
            assert value == 1 or not torch.cuda.ExternalStream(handle).query()
            assert (arrays.read(total) == 2 * value).all()


@with_streams
def test_a_read_back_waits_for_the_callers_stream(torch, arrays):
    x = arrays.make(np.zeros(SIZE, np.int64))
    stream, handle = side_stream(arrays)
    with stream:
        for value in TURNS:
            counts = opframe.run("bincount", late(torch, x, handle, value))
            assert arrays.read(counts).tolist() == [0] * value + [SIZE]
            assert opframe.to_tensor(late(torch, x, handle, value)).tolist() == [value] * SIZE


@with_streams
def test_a_users_cupy_kernel_runs_on_the_callers_stream(torch, arrays, scratch_registry):
    opframe.define_op("double", inputs="x", meta=lambda x: x)
    opframe.register_kernel("double", "cuda", "float32")(lambda ctx, x: x.data * 2)
    x = arrays.make(np.zeros(SIZE, np.float32))
    stream, handle = side_stream(arrays)
    with stream:
        for value in TURNS:
            doubled = opframe.run("double", late(torch, x, handle, value))
            assert (arrays.read(doubled) == 2 * value).all()


@pytest.mark.parametrize("first", [Torch, CuPy, Jax])
@with_streams
def test_a_second_librarys_stream_is_waited_for(torch, arrays, first):
    caller = first("cuda")
    x, ones = arrays.make(np.zeros(SIZE, np.float32)), caller.make(np.ones(SIZE, np.float32))
    stream, handle = side_stream(arrays)
    with stream:
        for value in TURNS:
            total = opframe.run("add_n", [ones, late(torch, x, handle, value)])
            assert (caller.read(total) == value + 1).all()


@pytest.mark.parametrize("consumer", [Torch, CuPy, Jax])
@with_streams
def test_a_library_that_takes_a_tensor_waits_for_it(torch, arrays, consumer):
    taker, x = consumer("cuda"), arrays.make(np.zeros(SIZE, np.float32))
    stream, handle = side_stream(arrays)
    with stream:
        for value in TURNS:
            taken = taker.take(opframe.to_tensor(late(torch, x, handle, value)))
            assert (taker.read(taken + 0) == value).all()


@pytest.mark.parametrize("protocol", ["dlpack", "interface"])
def test_a_foreign_arrays_stream_is_waited_for(torch, protocol):
    x, stream = torch.zeros(SIZE, device="cuda"), torch.cuda.Stream()

    class Packed:
        __dlpack_device__ = x.__dlpack_device__

        def __dlpack__(self, **options):
            with torch.cuda.stream(stream):
                return x.__dlpack__(**options)

    class Interfaced:
        __cuda_array_interface__ = x.__cuda_array_interface__ | {"stream": stream.cuda_stream}

    for value in TURNS:
        late(torch, x, stream.cuda_stream, value)
        total = opframe.run("add_n", [Packed() if protocol == "dlpack" else Interfaced()])
        assert total.tolist() == [value] * SIZE


def test_a_backward_pass_runs_on_the_stream_of_its_forward_pass(torch):
    x = torch.zeros(SIZE, 1, device="cuda", requires_grad=True)
    grad, stream = torch.zeros(SIZE, device="cuda"), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream), opframe.deferred_checks():
        for value in TURNS:
            late(torch, grad, stream.cuda_stream, value)
            assert (torch.autograd.grad(opframe.run("mode", x)[0], x, grad)[0] == value).all()


@with_streams
def test_outputs_come_from_the_callers_allocator_and_go_back_to_it(torch, arrays):
    import cupy

    def used():
        return np.array(
            [torch.cuda.memory_allocated(), cupy.get_default_memory_pool().used_bytes()]
        )

    x = arrays.make(np.zeros(SIZE, np.float32))
    gc.collect()  # Earlier tests may have left arrays in cycles.
    before = used()
    total = opframe.run("add_n", [x, x])
    size = 4 * SIZE + 2 * guard.BAND_BYTES * (GUARDED and isinstance(arrays, CuPy))
    assert (used() - before).tolist() == [size * isinstance(arrays, k) for k in (Torch, CuPy)]
    del total
    few = x[:8]
    for _ in range(1000 if GUARDED else 100_000):
        opframe.run("mode", few)
    assert (used() == before).all()


@pytest.mark.parametrize("protocol", ["dlpack", "interface", "interface with no stream"])
def test_a_foreign_out_is_ready_on_its_own_stream(torch, protocol):
    x, out = torch.zeros(SIZE, device="cuda"), torch.zeros(SIZE, device="cuda")
    ours, theirs = torch.cuda.Stream(), torch.cuda.Stream()

    class Packed:
        __dlpack_device__, __dlpack__ = out.__dlpack_device__, out.__dlpack__

    class Interfaced:
        __cuda_array_interface__ = out.__cuda_array_interface__ | {
            "stream": theirs.cuda_stream if protocol == "interface" else None
        }

    target = Packed() if protocol == "dlpack" else Interfaced()
    for value in TURNS:
        with torch.cuda.stream(ours):
            opframe.run("add_n", [late(torch, x, ours.cuda_stream, value)], out=target)
        with torch.cuda.stream(theirs):
            assert (out == value).all()


def test_a_foreign_input_is_not_overwritten_before_it_is_read(torch):
    x, foreign = torch.zeros(SIZE, device="cuda"), torch.zeros(SIZE, device="cuda")
    ours, theirs = torch.cuda.Stream(), torch.cuda.Stream()

    class Interfaced:
        __cuda_array_interface__ = foreign.__cuda_array_interface__ | {"stream": theirs.cuda_stream}

    for value in TURNS:
        foreign.fill_(10)
        with torch.cuda.stream(ours):
            total = opframe.run("add_n", [late(torch, x, ours.cuda_stream, value), Interfaced()])
        with torch.cuda.stream(theirs):
            foreign.zero_()
        torch.cuda.synchronize()
        assert (total == value + 10).all()


@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")
def test_a_second_librarys_array_leaves_a_capture_whole(torch):
    import cupy

    x, other = torch.ones(SIZE, device="cuda"), cupy.ones(SIZE, "float32")
    opframe.run("add_n", [x, other])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        with pytest.raises(opframe.BackendError, match=r"add_n: .* stream is being captured"):
            opframe.run("add_n", [other, x])
        total = opframe.run("add_n", [x, other])
        taken = opframe.run("add_n", [x, opframe.to_tensor(other)])
    other += 4
    torch.cuda.synchronize()
    graph.replay()
    assert (total == 6).all() and (taken == 6).all()

"""A replayed call is the same call."""

import inspect
import itertools
import struct
import threading
import traceback

import numpy as np
import pytest

import opframe
from opframe.dispatch import replay
from opframe.registry import lookup
from tests.interop.support import (
    BUILTIN_OPS,
    CuPy,
    Torch,
    convert,
    sample_calls,
    torch_with_gpu,
)
from tests.support import GUARDED, assert_same, map_arrays, reference

pytestmark = pytest.mark.cuda

SOURCE = """
struct Pair { const float* x; int64_t n; };
__global__ void scale(Pair in, double by, float* out, opframe::Verdict* verdict) {
  for (int64_t i = threadIdx.x; i < in.n; i += blockDim.x) {
    if (verdict && in.x[i] < 0) opframe::report(verdict, i);
    out[i] = in.x[i] * by + 0;
  }
}
"""


@pytest.fixture(autouse=True)
def replay_soon():
    with replay.using("always"):
        yield


@pytest.fixture(params=[CuPy, Torch])
def arrays(request):
    return request.param("cuda")


class Scale:
    """An op that counts how often its kernel function runs. It goes by way of scratch."""

    def __init__(self, folder):
        self.file, self.runs = folder / "scale.cu", 0
        self.file.write_text(SOURCE)
        self.kernel = opframe.CudaKernel(self.file, "scale")
        attrs = {
            "by": {"type": "float", "default": 2.0},
            "checked": {"type": "bool", "default": False},
        }
        opframe.define_op("scale", inputs="x", attrs=attrs, meta=lambda x, by, checked: x)
        self.register(self.launch)

    def register(self, function, replay=True):
        opframe.register_kernel("scale", "cuda", "float32", override=True, replay=replay)(function)

    def launch(self, ctx, x, by, checked):
        self.runs += 1
        verdict = ctx.verdict("x[{0}] is negative") if checked else None
        scratch = ctx.zeros(x.size + 3, "float32")
        pair = struct.pack("Pq", x.ptr, x.size)
        ctx.launch(self.kernel, 1, 64, pair, by, scratch.ptr + 12, verdict)
        out, pair = ctx.output(), struct.pack("Pq", scratch.ptr + 12, x.size)
        ctx.launch(self.kernel, (1, 1), 64, pair, 1.0, out, None)
        return out

    def warm(self, *args, **kwargs):
        for _ in range(3):
            opframe.run("scale", *args, **kwargs)
        self.runs = 0


@pytest.fixture
def scale(tmp_path, scratch_registry):
    return Scale(tmp_path)


def ramp(arrays, start=0, n=8):
    return arrays.make(np.arange(start, start + n, dtype=np.float32))


def test_new_arrays_are_read_and_the_function_is_not_run(arrays, scale):
    scale.warm(ramp(arrays))
    results = [opframe.run("scale", ramp(arrays, start)) for start in range(3)]
    for start, result in enumerate(results):
        assert type(result) is arrays.type
        assert_same(arrays.read(result), 2 * np.arange(start, start + 8, dtype=np.float32))
    assert scale.runs == 0


def test_replay_is_never_guessed_and_can_be_turned_off(arrays, scale):
    x = ramp(arrays)
    for mode, declared in (("always", False), ("off", True)):
        scale.register(scale.launch, replay=declared)
        scale.runs = 0
        with replay.using(mode):
            for _ in range(40):
                opframe.run("scale", x)
        assert scale.runs == 40


def test_by_default_only_a_call_that_keeps_coming_is_recorded(arrays, scale):
    x = ramp(arrays)
    with replay.using("on"):
        for _ in range(10):
            opframe.run("scale", x)
        assert scale.runs == 10
        for _ in range(100):
            opframe.run("scale", x)
    assert scale.runs < 40


def test_a_call_that_differs_in_any_way_is_not_taken_for_the_recorded_one(arrays, scale):
    long = ramp(arrays, n=32)
    views = long[:8], long[1:9], long[:16:2], long[:9], long[:8].reshape(2, 4), long[:0]
    for x, by in itertools.product(views, (2.0, 3.0, 2)):
        scale.warm(views[0], by=2.0)
        assert_same(arrays.read(opframe.run("scale", x, by=by)), arrays.read(x) * np.float32(by))
    for args, kwargs in [
        ((arrays.make(np.arange(8)),), {"by": 2.0}),
        ((np.zeros(8, np.float32),), {"by": 2.0}),
        ((None,), {"by": 2.0}),
        ((views[0],), {"by": "2.0"}),
        ((views[0],), {"bye": 2.0}),
    ]:
        with pytest.raises(opframe.OpError, match="scale"):
            opframe.run("scale", *args, **kwargs)


def test_out_is_written(arrays, scale):
    x, out = ramp(arrays), ramp(arrays, 5)
    scale.warm(x)
    assert opframe.run("scale", x, out=out) is out
    assert_same(arrays.read(out), 2 * arrays.read(x))


def test_errors_in_the_data_are_raised_or_deferred(arrays, scale):
    bad = ramp(arrays, -1)
    scale.warm(ramp(arrays), checked=True)
    with pytest.raises(opframe.DataError, match=r"scale: x\[0\] is negative"):
        opframe.run("scale", bad, checked=True)
    done = []
    with pytest.raises(opframe.DataError, match="negative"), opframe.deferred_checks():
        done.append(opframe.run("scale", bad, checked=True))
    opframe.run("scale", ramp(arrays), checked=True)
    assert (len(done), scale.runs) == (1, 0)


def test_a_replaced_kernel_and_an_edited_file_take_effect(arrays, scale):
    x = ramp(arrays)
    scale.warm(x)
    scale.file.write_text(SOURCE.replace("+ 0", "+ 10"))
    for _ in range(3):
        assert_same(arrays.read(opframe.run("scale", x)), 2 * arrays.read(x) + 20)
    scale.register(lambda ctx, x, by, checked: ctx.output(zero=True))
    assert not arrays.read(opframe.run("scale", x)).any()


def test_threads_share_a_replay(arrays, scale):
    scale.warm(ramp(arrays))
    inputs, results = [ramp(arrays, start) for start in range(6)], {}

    def work(start):
        results[start] = [opframe.run("scale", inputs[start]) for _ in range(200)]

    threads = [threading.Thread(target=work, args=(start,)) for start in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for start, x in enumerate(inputs):
        assert all((arrays.read(y) == 2 * arrays.read(x)).all() for y in results[start])


def test_it_runs_on_the_current_stream_and_in_a_graph(scale):
    torch = torch_with_gpu()
    x = torch.zeros(8, device="cuda")
    scale.warm(x, checked=True)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()), opframe.deferred_checks():
        torch.cuda._sleep(100_000_000)
        assert opframe.run("scale", x.fill_(1), checked=True).tolist() == [2] * 8
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        y = opframe.run("scale", x, checked=True)
    x.fill_(-3)
    graph.replay()
    with pytest.raises(opframe.DataError, match="negative"):
        opframe.synchronize()
    assert (y.tolist(), scale.runs) == ([-6] * 8, 0)


def test_torchs_other_tensors_get_no_shortcut(scale):
    torch = torch_with_gpu()
    x = torch.ones(8, device="cuda")
    scale.warm(x)
    assert opframe.run("scale", x.clone().requires_grad_()).requires_grad
    freed = torch.ones(16, device="cuda")[8:]
    freed.untyped_storage().resize_(0)
    nested = torch.nested.nested_tensor([x])
    for odd in (freed, x._neg_view(), x.to_sparse(), nested):
        with pytest.raises(TypeError, match="scale: x"):
            opframe.run("scale", odd)
    with torch.autograd.forward_ad.dual_level(), pytest.raises(NotImplementedError):
        opframe.run("scale", torch.autograd.forward_ad.make_dual(x, x))


@pytest.mark.parametrize(
    "function",
    [
        lambda ctx, x, by, checked: x.data * np.float32(by),
        lambda ctx, x, by, checked: x.data * np.float32(by) if ctx.stream >= 0 else None,
        lambda ctx, x, by, checked: opframe.run("add_n", [x, x]),
    ],
)
def test_a_function_that_cannot_be_recorded_is_run_each_time(arrays, scale, function):
    scale.register(function)
    for start in range(3):
        x = ramp(arrays, start)
        assert_same(arrays.read(opframe.run("scale", x)), 2 * arrays.read(x))


def test_a_function_with_state_is_noticed(arrays, scale):
    scale.register(lambda ctx, x, by, checked: scale.launch(ctx, x, scale.runs + 1.0, checked))
    x = ramp(arrays, 1)
    with pytest.warns(UserWarning, match="scale: .* replay=True, but two runs"):
        opframe.run("scale", x)
    assert arrays.read(opframe.run("scale", x))[0] == scale.runs


def test_too_large_an_allocation_is_our_error(arrays):
    ids = arrays.make(np.int64([1]))
    for _ in range(3):
        with pytest.raises(MemoryError, match=r"number_count: .* GiB"):
            opframe.run("number_count", ids, 2**40)


@pytest.mark.skipif(GUARDED, reason="guarded calls allocate through their context")
def test_its_source_can_be_read_and_shows_in_a_traceback(arrays, scale):
    scale.warm(ramp(arrays), checked=True)
    (plan,) = lookup.find("scale").plans.values()
    assert inspect.getsource(plan.replay).count("# scale") == 2
    with pytest.raises(opframe.DataError) as caught:
        opframe.run("scale", ramp(arrays, -1), checked=True)
    frames = traceback.extract_tb(caught.tb)
    assert any("replay of scale" in frame.filename and frame.line for frame in frames)


@pytest.mark.filterwarnings("error:.*replay=True")
@pytest.mark.parametrize("name", BUILTIN_OPS)
def test_every_op_gives_the_same_when_replayed(arrays, name):
    op = lookup.find(name)
    for call in sample_calls(name, "cuda"):
        expected = reference(name, **call)
        for _ in range(2):
            results = opframe.run(name, **convert(arrays.make, call))
            assert_same(map_arrays(arrays.read, arrays.type, results), expected, 1e-3)
    always_waits = ("masked_select", "segment_pool", "unique", "unique_consecutive")
    waits = name in always_waits or "view" in op.entry.tags
    assert waits or any(plan.replay for plan in op.plans.values())


@pytest.mark.parametrize("count", [2, 40])
def test_an_array_may_be_given_twice(arrays, count):
    a, b = ramp(arrays), ramp(arrays, 100)
    for _ in range(3):
        assert_same(arrays.read(opframe.run("add_n", [a] * count)), count * arrays.read(a))
    op = lookup.find("add_n")
    assert op.shortcuts[0](([b] * count,), {}) is not NotImplemented
    mixed = opframe.run("add_n", [a] * (count - 1) + [b])
    assert_same(arrays.read(mixed), (count - 1) * arrays.read(a) + arrays.read(b))


def test_a_shortcut_records_a_gradient_when_torch_would():
    torch = torch_with_gpu()
    x = torch.tensor([[1.0, 5, 5, 2], [3, 3, 0, 7]], device="cuda", requires_grad=True)
    for _ in range(3):
        opframe.run("mode", x, axis=1)
    shortcut = lookup.find("mode").shortcuts[0]
    with torch.no_grad():
        assert not shortcut((x,), {"axis": 1})[0].requires_grad
    out, indices = shortcut((x,), {"axis": 1})
    assert (out.tolist(), indices.tolist()) == ([5, 3], [2, 1])
    out.sum().backward()
    assert x.grad.tolist() == [[0, 0, 1, 0], [0, 1, 0, 0]]
    assert not opframe.run("mode", x.detach(), axis=1)[0].requires_grad
    columns = x.detach().T.contiguous().T.requires_grad_()
    for _ in range(3):
        assert opframe.run("mode", columns, axis=1)[0].tolist() == [5, 3]

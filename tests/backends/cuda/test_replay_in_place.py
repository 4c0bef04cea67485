"""A call whose `out=` is its first input is replayed too."""

import numpy as np
import pytest

import opframe
from opframe.dispatch import replay
from tests.interop.support import CuPy, Torch, torch_with_gpu

pytestmark = pytest.mark.cuda

SOURCE = """
__global__ void add(const float* x, const float* y, float* out) {
  out[threadIdx.x] = x[threadIdx.x] + y[threadIdx.x];
}
"""


@pytest.fixture(params=[CuPy, Torch])
def arrays(request):
    return request.param("cuda")


class AddTwice:
    """x + 2y, with an allocation between the two additions. It counts its function's runs."""

    def __init__(self, folder):
        (folder / "add.cu").write_text(SOURCE)
        self.kernel, self.runs = opframe.CudaKernel(folder / "add.cu", "add"), 0
        opframe.define_op("add_twice", inputs=["x", "y"], meta=lambda x, y: x, tags=["inplace"])
        opframe.register_kernel("add_twice", "cuda", "float32", replay=True)(self.launch)

    def launch(self, ctx, x, y):
        self.runs += 1
        out = ctx.output()
        ctx.launch(self.kernel, 1, x.size, x, y, out)
        zeros = ctx.zeros(x.size, "float32")
        ctx.launch(self.kernel, 1, x.size, y, zeros, zeros)
        ctx.launch(self.kernel, 1, x.size, out, zeros, out)
        return out

    def __call__(self, x, y, **out):
        return opframe.run("add_twice", x, y, **out or {"out": x})

    def warm(self, x, y):
        for _ in range(3):
            self(x, y)
        self.runs = 0


@pytest.fixture
def add_twice(tmp_path, scratch_registry):
    with replay.using("always"):
        yield AddTwice(tmp_path)


def full(arrays, value, n=4):
    return arrays.make(np.full(n, value, np.float32))


def test_the_input_is_updated_and_the_function_is_not_run(arrays, add_twice):
    add_twice.warm(full(arrays, 0), full(arrays, 0))
    x, y = full(arrays, 1), full(arrays, 10)
    assert add_twice(x, y) is x
    assert add_twice(x, y) is x
    assert (arrays.read(x).tolist(), add_twice.runs) == ([41] * 4, 0)


def test_any_other_out_leaves_the_input_alone(arrays, add_twice):
    x, y, other = full(arrays, 1), full(arrays, 10), full(arrays, 0)
    for out in None, other, None:
        add_twice.warm(full(arrays, 0), y)
        assert arrays.read(add_twice(x, y, out=out)).tolist() == [21] * 4
    assert arrays.read(x).tolist() == [1] * 4


def test_an_input_that_overlaps_is_not_replayed(arrays, add_twice):
    whole = full(arrays, 1, 24)
    add_twice.warm(whole[8:16], whole[16:])
    for start in 4, 12:
        with pytest.raises(ValueError, match="out partly overlaps y"):
            add_twice(whole[8:16], whole[start : start + 8])
    add_twice(whole[8:16], whole[:8])
    assert add_twice.runs == 0
    add_twice(whole[8:16], whole[8:16])
    assert add_twice.runs == 1


def test_a_replay_that_finds_no_memory_has_changed_nothing(add_twice, monkeypatch):
    import cupy

    from opframe.interop.cupy import RawCuPy

    def refuse():
        raise MemoryError

    monkeypatch.setattr(RawCuPy, "allocator", lambda *_: refuse)
    x, y = cupy.zeros(4, "float32"), cupy.ones(4, "float32")
    add_twice.warm(x, y)
    assert x.tolist() == [6] * 4


def test_torch_sees_the_write_and_no_gradient_is_lost(add_twice):
    torch = torch_with_gpu()
    x, y = torch.ones(4, device="cuda", requires_grad=True), torch.ones(4, device="cuda")
    with torch.no_grad():
        add_twice.warm(x, y)
    square = x * x
    with pytest.raises(ValueError, match="out= cannot record a gradient"):
        add_twice(x, y)
    with torch.no_grad():
        add_twice(x, y)
    assert add_twice.runs == 0
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        square.sum().backward()


@pytest.mark.parametrize(
    ("shape", "length"), [((9, 2), 50), ((9, 1), 40_000), ((30_000, 1), 40_000), ((9, 600), 9000)]
)
def test_index_add_by_each_algorithm(arrays, shape, length):
    index, x = np.arange(length) % 5, arrays.make(np.zeros(shape, np.float32))
    good, bad = arrays.make(index), arrays.make(index - 1 - shape[0])
    value = arrays.make(np.ones((length, shape[1]), np.float32))
    with replay.using("always"):
        for _ in range(3):
            opframe.run("index_add", x, good, value, 0, out=x)
        assert arrays.read(x)[:, -1].tolist() == [3 * length / 5] * 5 + [0] * (shape[0] - 5)
        with pytest.raises(opframe.DataError, match=f"got {-1 - shape[0]}"):
            opframe.run("index_add", x, bad, value, 0, out=x)

"""`ctx.trim`, on every library's allocator."""

import numpy as np
import pytest

import opframe
from tests.interop.support import Jax, Paddle
from tests.support import assert_same


@pytest.fixture
def rooms(scratch_registry):
    """The op `start`, which trims a copy of x to n elements. It keeps each copy in this list."""
    copies = []

    def kernel(ctx, x, n):
        copies.append(ctx.empty(x.shape, x.dtype))
        ctx.copy(copies[-1], x)
        return ctx.trim(copies[-1], n)

    def meta(x, n):
        return opframe.TensorMeta([None, *x.shape[1:]], x.dtype)

    opframe.define_op("start", inputs="x", attrs={"n": {"type": "int"}}, meta=meta)
    for backend in ("cpu", "cuda"):
        opframe.register_kernel("start", backend, ["bfloat16", "int64"])(kernel)
    return copies


@pytest.mark.parametrize("dtype", ["bfloat16", "int64"])
@pytest.mark.parametrize("n", [0, 1, 20_000, 100_000])
def test_the_start_comes_back_and_pins_little_more_than_its_size(arrays, rooms, dtype, n):
    values = np.arange(100_000).astype(dtype)
    out = opframe.run("start", arrays.make(values), n)
    assert isinstance(out, arrays.type)
    assert_same(arrays.read(out), values[:n])
    if n:
        views = not isinstance(arrays, (Paddle, Jax))
        assert (arrays.address(out) == rooms[0].ptr) == (n == 100_000 or (n > 1 and views))


@pytest.mark.parametrize("n", [0, 1, 9000])
def test_a_matrix_keeps_its_first_rows(arrays, rooms, n):
    values = np.arange(30_000).reshape(-1, 3)
    assert_same(arrays.read(opframe.run("start", arrays.make(values), n)), values[:n])


@pytest.mark.parametrize(("shape", "n"), [((3,), 4), ((3,), -1), ((2, 2), 3), ((), 0)])
def test_what_is_not_a_start_is_refused(rooms, shape, n):
    with pytest.raises(ValueError, match=f"cannot keep {n} elements"):
        opframe.run("start", np.zeros(shape, "int64"), n)

"""What holds for every library's arrays."""

import gc
import pickle
import sys
import weakref

import numpy as np
import pytest

import opframe
from opframe.core.dtypes import DTYPES, EXTENSIONS
from tests.interop.support import BFLOAT16, Jax, kinds
from tests.support import assert_same

VOTES = np.array([[7, 4, 7, 4, 9], [1, 2, 2, 3, 2]])


@pytest.fixture
def echo(scratch_registry):
    """An op that copies its input, and lists the addresses that its kernel read and wrote."""
    addresses = []

    def kernel(ctx, x):
        out = ctx.output()
        ctx.copy(out, x)
        addresses[:] = x.ptr, out.ptr
        return out

    opframe.define_op("echo", inputs="x", meta=lambda x: x)
    for backend in ("cpu", "cuda"):
        opframe.register_kernel("echo", backend, DTYPES, strided=True)(kernel)
    return addresses


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "float32", "complex64", *EXTENSIONS])
def test_an_array_goes_in_and_comes_out_with_no_copy(arrays, echo, dtype):
    x = arrays.make(VOTES.astype(dtype))
    out = opframe.run("echo", x)
    assert isinstance(out, arrays.type)
    assert echo == [arrays.address(x), arrays.address(out)]
    assert opframe.to_tensor(out).place.backend == arrays.place
    assert_same(arrays.read(out), VOTES.astype(dtype))


def test_a_gpu_tensor_holds_float8_though_cupy_cannot(cuda, scratch_registry):
    values = VOTES.astype("float8_e4m3fn")
    tensor = cuda.tensor(values)
    assert_same(opframe.run("repeat_interleave", tensor, 2).numpy(), values.repeat(2))
    assert_same(tensor.data.get(), values.view("uint8"))

    opframe.define_op("blank", inputs="x", meta=lambda x: opframe.TensorMeta((2,), values.dtype))
    opframe.register_kernel("blank", "cuda", ["uint8"])(lambda ctx, x: ctx.output(zero=True))
    with pytest.raises(TypeError, match="blank: a result is float8_e4m3fn, which CuPy lacks"):
        opframe.run("blank", tensor.data)
    assert_same(
        opframe.run("blank", opframe.to_tensor(tensor.data)).numpy(), np.zeros(2, values.dtype)
    )


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3), (1, 1)])
def test_scalar_and_empty_arrays_cross(arrays, echo, shape):
    values = np.full(shape, 3, np.float32)
    first, second = (opframe.run("echo", arrays.make(values + i)) for i in range(2))
    assert_same(arrays.read(first), values)
    assert_same(arrays.read(second), np.asarray(values + 1))
    assert_same(arrays.read(arrays.take(opframe.to_tensor(values, place=arrays.place))), values)


def test_a_built_in_op_reads_a_strided_view(arrays):
    x = arrays.make(VOTES.astype(np.float32))
    values, indices = opframe.run("mode", x.T[1:], axis=0)
    assert_same(arrays.read(values), np.float32([4, 2]))
    assert_same(arrays.read(indices), np.int64([2, 3]))
    assert_same(opframe.to_tensor(x.T[1:]).numpy(), VOTES.T[1:].astype(np.float32))


def test_each_array_of_a_list_is_looked_at(arrays):
    x = arrays.make(np.float32([[0, 1], [2, 3]]))
    assert arrays.read(opframe.run("add_n", [x, x + 1, x])).tolist() == [[1, 4], [7, 10]]
    assert arrays.read(opframe.run("add_n", [x, x, x.T])).tolist() == [[0, 4], [5, 9]]
    with pytest.raises(TypeError, match=r"inputs\[1\] must be an array .* got str"):
        opframe.run("add_n", [x, "x"])
    for other in (np.float32([0, 1, 2, 3]), np.int32([[0, 1], [2, 3]])):
        with pytest.raises(opframe.OpError, match=r"inputs\[1\] must"):
            opframe.run("add_n", [x, arrays.make(other)])


def test_a_result_of_a_size_that_depends_on_the_data_is_the_callers_kind(arrays):
    counts = opframe.run("bincount", arrays.make(np.int32([1, 2, 1, 4, 5])))
    assert isinstance(counts, arrays.type)
    assert_same(arrays.read(counts), np.int64([0, 2, 1, 0, 1, 1]))


def test_an_array_from_a_kernel_becomes_the_callers_kind(arrays, scratch_registry):
    opframe.define_op("double", inputs="x", meta=lambda x: x)
    opframe.register_kernel("double", arrays.place, "float32")(lambda ctx, x: x.data * 2)
    out = opframe.run("double", arrays.make(np.float32([1, 2])))
    assert isinstance(out, arrays.type)
    assert_same(arrays.read(out), np.float32([2, 4]))


def test_out_is_written_unless_it_is_a_jax_array(arrays):
    x, out = arrays.make(np.float32([1, 2])), arrays.make(np.float32([0, 0]))
    if isinstance(arrays, Jax):
        for target in (out, opframe.to_tensor(out)):
            with pytest.raises(ValueError, match="add_n: out is read-only"):
                opframe.run("add_n", [x, x], out=target)
        assert_same(arrays.read(out), np.float32([0, 0]))
    else:
        assert opframe.run("add_n", [x, x], out=out) is out
        assert_same(arrays.read(out), np.float32([2, 4]))


def test_the_first_input_decides_the_kind_of_the_result(arrays):
    x = arrays.make(np.float32([1, 2]))
    tensor = opframe.to_tensor([10, 20], "float32", arrays.place)
    assert_same(arrays.read(opframe.run("add_n", [x, tensor])), np.float32([11, 22]))
    for inputs in ([tensor, x], [opframe.to_tensor(x), tensor]):
        total = opframe.run("add_n", inputs)
        assert isinstance(total, opframe.Tensor)
        assert total.tolist() == [11, 22]


@pytest.mark.parametrize("dtype", ["int32", "float32", *EXTENSIONS])
def test_each_library_takes_a_tensor_with_no_copy(arrays, dtype):
    # JAX shares only memory that is aligned as its own is.
    memory = np.zeros(128, dtype)
    start = -memory.ctypes.data % 64 // memory.itemsize
    values = memory[start : start + 10].reshape(2, 5)
    values[...] = VOTES
    tensor = opframe.to_tensor(values, place=arrays.place)
    taken = arrays.take(tensor)
    assert arrays.address(taken) == tensor.ptr
    assert_same(arrays.read(taken), values)


@pytest.mark.parametrize("arrays", kinds("NumPy-cpu", "Torch-cpu", "Paddle-cpu"), indirect=True)
def test_memory_lives_as_long_as_any_view_of_it_and_no_longer(arrays):
    owner = np.arange(6, dtype=np.float32)
    alive = weakref.ref(owner)
    view = opframe.to_tensor(arrays.take(opframe.to_tensor(owner[::2]))).data
    del owner
    assert alive() is not None
    assert_same(view, np.float32([0, 2, 4]))
    del view
    assert alive() is None


def test_a_tensor_keeps_an_arrays_memory_after_the_array_is_gone(arrays):
    tensor = opframe.to_tensor(arrays.make(np.full(1000, 7, np.float32)))
    others = [arrays.make(np.zeros(1000, np.float32)) for _ in range(8)]
    assert tensor.ptr not in map(arrays.address, others)
    assert tensor.tolist() == [7] * 1000


def test_calls_leak_nothing_and_leave_no_cycles(arrays):
    x = arrays.make(np.float32([1, 2, 2]))

    def live_blocks(calls):
        for _ in range(calls):
            opframe.run("add_n", [x, opframe.to_tensor(x)])
        return sys.getallocatedblocks()

    gc.disable()
    try:
        before, references = live_blocks(2000), sys.getrefcount(x)
        assert live_blocks(1000) - before < 500
        assert sys.getrefcount(x) == references
    finally:
        gc.enable()


def test_a_pickled_tensor_holds_values(arrays):
    tensor = opframe.to_tensor(arrays.make(VOTES.astype(BFLOAT16)))
    copy = pickle.loads(pickle.dumps(tensor))
    assert copy.place is tensor.place and copy.ptr != tensor.ptr
    assert_same(copy.numpy(), VOTES.astype(BFLOAT16))

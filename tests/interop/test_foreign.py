"""Arrays known only by DLPack or `__cuda_array_interface__`, and a `Tensor`'s side of both."""

import warnings
import weakref

import numpy as np
import pytest

import opframe
from tests.interop.support import BFLOAT16
from tests.support import assert_same


class Packed:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class PackedOfOld(Packed):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


class Interfaced:
    def __init__(self, array, **changes):
        self.array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__ | changes


@pytest.mark.parametrize("disguise", [Packed, PackedOfOld])
def test_a_dlpack_array_goes_in_with_no_copy_and_gives_a_tensor(arrays, disguise):
    x = arrays.make(np.float32([[1, 2], [3, 4]]))
    assert opframe.to_tensor(disguise(x)).ptr == arrays.address(x)
    total = opframe.run("add_n", [disguise(x), disguise(x.T)])
    assert isinstance(total, opframe.Tensor) and total.place.backend == arrays.place
    assert total.tolist() == [[2, 5], [5, 8]]


@pytest.mark.parametrize("view", [np.s_[::-1], np.s_[1:, ::2], np.s_[:0], np.s_[1, 1, ...]])
def test_strides_and_bfloat16_survive_a_round_trip(view):
    values = np.arange(12).reshape(3, 4).astype(BFLOAT16)[view]
    assert_same(opframe.to_tensor(Packed(opframe.to_tensor(values))).numpy(), values)


def test_read_only_memory_stays_read_only():
    frozen = np.float32([1, 2])
    frozen.flags.writeable = False
    tensor = opframe.to_tensor(Packed(frozen))
    assert not tensor.numpy().flags.writeable
    assert not np.from_dlpack(tensor).flags.writeable
    with pytest.raises(BufferError):  # The old protocol has no flag to say so.
        tensor.__dlpack__()
    with pytest.raises(ValueError, match="out is read-only"):
        opframe.run("add_n", [tensor], out=Packed(frozen))
    total = opframe.run("add_n", [tensor, tensor])
    assert opframe.run("add_n", [total, tensor], out=total).tolist() == [3, 6]


def test_a_foreign_arrays_memory_is_let_go_with_the_last_view():
    values = np.float32([1, 2])
    alive, view = weakref.ref(values), opframe.to_tensor(Packed(values)).data
    del values
    assert alive() is not None
    del view
    assert alive() is None


def test_dlpack_copies_only_when_asked(backend):
    tensor = backend.tensor([1, 2], "int32")

    class Copying(Packed):
        def __dlpack__(self, **options):
            return tensor.__dlpack__(copy=True, **options)

    copy = opframe.to_tensor(Copying(tensor))
    assert copy.ptr != tensor.ptr and copy.tolist() == [1, 2]
    with pytest.raises(BufferError, match=r"opframe\.to_tensor"):
        tensor.__dlpack__(dl_device=(2, 7))


def test_what_cannot_be_read_is_refused():
    class Elsewhere(Packed):
        def __dlpack_device__(self):
            return 8, 0

    class Broken(Packed):
        def __dlpack__(self, **options):
            return "capsule"

    values = np.float32([1])
    for array, message in [
        (object(), "must be an array or a list of numbers, got object"),
        (Elsewhere(values), "is on DLPack device type 8"),
        (Broken(values), "must give an unused DLPack capsule"),
        (Packed(values.astype(">f4")), "cannot be shared by DLPack"),
    ]:
        with pytest.raises(TypeError, match=f"mode: x {message}") as caught:
            opframe.run("mode", array)
        assert isinstance(caught.value, opframe.OpError)


def test_the_cuda_array_interface_goes_both_ways_with_no_copy(cuda):
    import cupy

    x = cuda.tensor([[1, 2], [3, 4]], "float32").data
    assert opframe.to_tensor(Interfaced(x)).ptr == x.data.ptr
    total = opframe.run("add_n", [Interfaced(x), Interfaced(x[::-1], stream=None)])
    assert total.tolist() == [[4, 6], [4, 6]]
    assert cupy.asarray(total).data.ptr == total.ptr
    assert opframe.run("add_n", [Interfaced(x[:0])]).shape == (0, 2)
    assert not hasattr(opframe.to_tensor([1]), "__cuda_array_interface__")


def test_the_cuda_array_interfaces_flags_are_heeded(cuda):
    x = cuda.tensor([1, 2], "float32").data
    frozen = Interfaced(x, data=(x.data.ptr, True))
    assert opframe.to_tensor(frozen).__cuda_array_interface__["data"] == (x.data.ptr, True)
    with pytest.raises(ValueError, match="out is read-only"):
        opframe.run("add_n", [x], out=frozen)
    with pytest.raises(TypeError, match="is a masked array"):
        opframe.run("mode", Interfaced(x, mask=x))


def test_a_copy_that_dlpack_made_is_read_but_is_no_out():
    class Copying(Packed):
        def __dlpack__(self, **options):
            return self.array.__dlpack__(**options, copy=True)

    x = Copying(np.float32([1, 2]))
    assert opframe.run("add_n", [x, x]).tolist() == [2, 4]
    with pytest.raises(ValueError, match="add_n: out"):
        opframe.run("add_n", [x, x], out=x)


def test_a_tensor_keeps_its_shape_and_dtype_when_its_array_changes_them():
    array = np.arange(4, dtype=np.int32)
    tensor, result = opframe.to_tensor(array), opframe.run("bincount", [1, 1])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        array.dtype, array.shape = np.int8, (4, 4)
        tensor.data.shape = result.data.shape = (2, -1)
    assert_same(tensor.data, np.arange(4, dtype=np.int32))
    assert opframe.run("bincount", tensor).tolist() == [1] * 4
    assert (tensor.shape, result.tolist()) == ((4,), [0, 2])

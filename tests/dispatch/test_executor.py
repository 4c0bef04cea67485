"""What `opframe.run` does for every op: binding, dispatch, results, `out=` and errors."""

import subprocess
import sys

import numpy as np
import pytest

import opframe
from tests.support import assert_same

pytestmark = pytest.mark.usefixtures("scratch_registry")
X = np.array([1, 2, 2])


def define(kernel, backend="cpu", strided=False, **fields):
    fields = {"inputs": ["x"], "meta": lambda x, **attrs: x} | fields
    opframe.define_op("probe", **fields)
    opframe.register_kernel("probe", backend, ["int64", "float32"], strided=strided)(kernel)


def test_arguments_go_by_position_by_name_or_by_legacy_name():
    w = np.array([1.0, 1.0, 3.0])
    for result in (
        opframe.run("bincount", X, w, 4),
        opframe.run("bincount", minlength=4, weights=w, x=X),
        opframe.run("bincount", X, Weights=w, minlength=np.int32(4)),
        opframe.run("bincount", X=X, Weights=w, minlength=np.array(4)),
    ):
        assert_same(result, [0.0, 1, 4, 0])


def test_the_result_is_the_first_inputs_kind():
    assert type(opframe.run("bincount", X)) is np.ndarray
    assert type(opframe.run("bincount", X, [1.0, 2.0, 3.0])) is np.ndarray
    for x in ([1, 2, 2], (1, 2, 2), opframe.to_tensor(X)):
        result = opframe.run("bincount", x)
        assert (type(result), result.place) == (opframe.Tensor, opframe.CPUPlace())
        assert result.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("args", "kwargs", "error", "message"),
    [
        ((), {}, TypeError, "x is required"),
        ((X,), {"x": X}, TypeError, "x was given twice"),
        ((X, None, 1), {"minlength": 1}, TypeError, "minlength was given twice"),
        ((), {"x": X, "X": X}, TypeError, "x was given twice"),
        ((X, None, 0, None, False, 0, 1), {}, TypeError, "takes at most .* got 7 arguments"),
        ((X,), {"minlen": 1}, TypeError, "has no argument 'minlen'; did you mean 'minlength'"),
        ((X,), {"minlength": 1.0}, TypeError, "minlength must be a valid integer, got 1.0"),
        ((X,), {"minlength": True}, TypeError, "minlength must be a valid integer, got True"),
        ((X,), {"minlength": "3"}, TypeError, "minlength must be a valid integer, got '3'"),
        ((X,), {"minlength": X}, TypeError, "minlength must be a valid integer, got array"),
        ((X,), {"deterministic": 1}, TypeError, "deterministic must be a valid boolean, got 1"),
        (("abc",), {}, TypeError, "x must be an array or a list of numbers, got str"),
        (([[1], [1, 2]],), {}, ValueError, "x must be a regular list of numbers"),
        (([2**70],), {}, TypeError, "x must hold numbers of at most 64 bits"),
        ((X.astype(">i8"),), {}, TypeError, "x has the other byte order"),
        ((np.ma.array(X, mask=[0, 1, 0]),), {}, TypeError, "x is a masked array"),
        (([1, np.ma.masked],), {}, TypeError, "x has an item that is a masked array"),
        (([1, None],), {}, TypeError, "x has an item that must be .* got NoneType"),
        (([0],), {"out": np.int64(0)}, TypeError, "out must be an array, got int64"),
        ((X,), {"out": (None, None)}, TypeError, r"out must have .* each of \(out\), got 2"),
    ],
)
def test_a_bad_call_names_the_op_the_argument_and_the_value(args, kwargs, error, message):
    opframe.run("bincount", X, minlength=1)  # An equal attribute that is valid must not hide it.
    opframe.run("bincount", X, deterministic=True)
    with pytest.raises(error, match=f"^bincount: {message}") as raised:
        opframe.run("bincount", *args, **kwargs)
    assert isinstance(raised.value, opframe.OpError)


def test_a_refused_item_of_a_list_input_is_named():
    with pytest.raises(TypeError, match=r"add_n: inputs\[2\] must be an array .* got NoneType"):
        opframe.run("add_n", [X, X, None, X])


def test_arrays_inside_a_list_of_numbers_are_stacked():
    rows = [X, opframe.to_tensor([5, 5, 1]), [np.int64(3), opframe.to_tensor(4), 3], range(3)]
    assert opframe.run("mode", rows)[0].tolist() == [2, 5, 3, 0]


def test_a_list_of_gpu_arrays_is_not_copied_to_the_host(cuda):
    with pytest.raises(ValueError, match="mode: x is a list of arrays on cuda:0; stack them"):
        opframe.run("mode", [cuda.tensor(X), cuda.tensor(X)])


@pytest.mark.parametrize(
    "data", [[1, None], ["1"], np.array(["a"]), np.array([None]), [np.ma.array(X, mask=[0, 1, 0])]]
)
def test_to_tensor_makes_up_no_numbers(data):
    with pytest.raises(TypeError, match="to_tensor: data "):
        opframe.to_tensor(data, "float32")


def test_to_tensor_names_itself_when_a_cast_does_not_fit_in_memory():
    with pytest.raises(MemoryError, match="to_tensor: "):
        opframe.to_tensor(np.broadcast_to(1.0, 2**59), "float32")


def test_an_unknown_op_gets_a_suggestion():
    with pytest.raises(LookupError, match="no op 'bincont'; did you mean 'bincount'"):
        opframe.run("bincont", X)
    with pytest.raises(TypeError, match="must be an op's name, got ndarray"):
        opframe.run(X)


def test_legacy_op_names_have_their_own_namespace():
    with pytest.raises(TypeError, match="'sum' is this op's legacy name"):
        opframe.run("sum", X)
    opframe.define_op("sum", inputs=["x"], meta=lambda x: opframe.TensorMeta((), x.dtype))
    opframe.register_kernel("sum", "cpu", ["int64"])(lambda ctx, x: x.data.sum())
    assert opframe.run("sum", X) == 5
    assert_same(opframe.run("legacy:sum", X=[X, X]), 2 * X)


def test_a_missing_kernel_lists_those_there_are(backend):
    message = rf"mode has no {backend.name} .* complex64.* int64, .* bool$"
    with pytest.raises(NotImplementedError, match=message):
        backend.run("mode", X.astype("complex64"))


def test_there_is_no_fall_back_to_another_backend():
    define(lambda ctx, x: x, backend="cuda")
    with pytest.raises(NotImplementedError, match=r"no cpu kernel .* cuda kernels for int64, fl"):
        opframe.run("probe", X)


def test_mixed_places_are_an_error(cuda):
    with pytest.raises(ValueError, match="bincount: weights is on cpu but x is on cuda:0"):
        opframe.run("bincount", cuda.tensor(X), np.ones(3))
    with pytest.raises(ValueError, match=r"add_n: inputs\[1\] is on cuda:0 but inputs\[0\] is on"):
        opframe.run("add_n", [X, cuda.tensor(X)])
    with pytest.raises(ValueError, match="add_n: out is on cpu"):
        opframe.run("add_n", [cuda.tensor(X)], out=X.copy())


@pytest.mark.parametrize("strided", [False, True])
def test_kernels_get_contiguous_inputs_unless_they_ask(backend, strided):
    def kernel(ctx, x):
        assert x.strides == ((-3, 2) if strided else (2, 1))
        return x.data + 1

    define(kernel, backend.name, strided)
    x = backend.tensor(np.arange(6).reshape(2, 3)).data[::-1, ::2]
    assert opframe.run("probe", x).tolist() == [[4, 6], [1, 3]]


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (np.zeros(2, "int64"), r"is int64 of shape \(2,\).* gave int64 of shape \(3,\)"),
        (np.zeros(3), "is float64 of shape"),
        (None, "must be an array"),
    ],
)
def test_a_result_that_contradicts_the_meta_function_is_an_error(result, message):
    define(lambda ctx, x: result)
    with pytest.raises(opframe.BackendError, match=f"probe: the kernel's out {message}"):
        opframe.run("probe", X)


@pytest.mark.parametrize("index", [1, (3,)])
def test_asking_for_an_output_that_the_op_lacks_is_explained(index):
    define(lambda ctx, x: ctx.output(index))
    with pytest.raises(ValueError, match=r"probe: ctx.output's index must be in \[0, 1\), got"):
        opframe.run("probe", X)


def test_only_builtin_errors_are_renamed():
    def kernel(ctx, x):
        raise (ValueError("no good") if x.size == 3 else KeyError("mine"))

    define(kernel)
    with pytest.raises(opframe.OpError, match=r"^probe: no good$"):
        opframe.run("probe", X)
    with pytest.raises(KeyError, match="mine"):
        opframe.run("probe", X[:1])


def test_an_op_with_no_inputs_takes_a_place(backend):
    opframe.define_op(
        "blank",
        attrs={"shape": {"type": "list[int]"}, "dtype": {"type": "dtype", "default": "float32"}},
        dispatch="dtype",
        meta=opframe.TensorMeta,
    )
    opframe.register_kernel("blank", backend.name, "int32")(lambda ctx, **_: ctx.output(zero=True))
    result = opframe.run("blank", (1, np.int64(2)), np.int32, place=backend.name)
    assert result.place.backend == backend.name
    assert_same(result.numpy(), np.zeros((1, 2), "int32"))


class TestOut:
    def test_it_is_written_and_returned_whatever_its_strides(self, backend):
        memory = backend.tensor(np.full(6, 9)).data
        view = memory[::-2]
        assert opframe.run("bincount", backend.tensor(X), out=view) is view
        assert memory.tolist() == [9, 2, 9, 1, 9, 0]

    def test_several_outputs_take_a_tuple_with_gaps(self, backend):
        indices = backend.tensor(np.array(0))
        values, returned = opframe.run("mode", backend.tensor(X), out=(None, indices))
        assert (values.tolist(), indices.tolist()) == (2, 2)
        assert returned is indices

    def test_an_op_that_cannot_work_in_place_still_may_overwrite_its_input(self, backend):
        x = backend.tensor(X.copy())
        opframe.run("bincount", x, out=x)
        assert x.tolist() == [0, 1, 2]

    def test_interleaved_views_do_not_overlap(self, backend):
        memory = backend.tensor(np.arange(4)).data
        opframe.run("add_n", [memory[::2], memory[::2]], out=memory[1::2])
        assert memory.tolist() == [0, 0, 2, 4]

    @pytest.mark.parametrize(
        ("out", "error", "message"),
        [
            (np.zeros(3), TypeError, "out must have the dtype int64, got float64"),
            (np.zeros(4, "int64"), ValueError, r"out must have the shape \(3,\), got \(4,\)"),
            (np.zeros((3, 1), "int64"), ValueError, "out must have the shape"),
            (np.frombuffer(bytes(24), "int64"), ValueError, "out is read-only"),
            (np.ndarray(3, "int64", bytearray(8), strides=0), ValueError, "out has elements that"),
            ([0, 0, 0], TypeError, "out must have one array"),
            (5, TypeError, "out must be an array, got int"),
        ],
    )
    def test_a_bad_one_is_refused_and_left_alone(self, out, error, message):
        before = np.array(out)
        with pytest.raises(error, match=f"^bincount: {message}"):
            opframe.run("bincount", X, out=out)
        np.testing.assert_array_equal(out, before)


def test_importing_opframe_loads_no_backend_and_no_array_library():
    heavy = {"cupy", "jax", "numba", "paddle", "pydantic", "torch"}
    code = f"import opframe, sys; print(sorted(sys.modules.keys() & {heavy}))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_an_array_is_handed_on_only_to_an_op_that_takes_it(scratch_registry):
    attrs = {"n": {"type": "int", "if_array": "circle"}}
    opframe.define_op("circle", inputs="x", attrs=attrs, meta=lambda x, n: x)
    with pytest.raises(TypeError, match="circle: n is an array, and circle has no such input"):
        opframe.run("circle", [1], [1, 2])


def test_a_meta_function_that_gives_a_number_for_a_shape_is_told(scratch_registry):
    opframe.define_op("pair", inputs="x", meta=lambda x: opframe.TensorMeta(2, x.dtype))
    with pytest.raises(TypeError, match=r"pair: .*shape must be a sequence of sizes, got 2"):
        opframe.run("pair", [1])

"""Calls share a plan only where nothing that decides it differs."""

import gc
import weakref

import numpy as np
import pydantic
import pytest

import opframe
from opframe.dispatch import plan
from opframe.registry import lookup
from tests.support import assert_same

ONES = np.ones(3)


@pytest.fixture
def probe(scratch_registry):
    """Defines the op `probe`. Returns the attributes that its meta and its kernel get."""

    def define(attrs, inputs="x"):
        planned, ran = [], []

        def meta(x, **attrs):
            planned.append(attrs)
            return x[-1] if isinstance(x, opframe.TensorList) else x

        def kernel(ctx, x, **attrs):
            ran.append(attrs)
            return ctx.output(zero=True)

        opframe.define_op("probe", inputs=inputs, attrs=attrs, meta=meta)
        opframe.register_kernel("probe", "cpu", ["float32", "float64"])(kernel)
        return planned, ran

    return define


def test_meta_runs_once_for_each_kind_of_call(probe):
    planned, _ = probe({"n": {"type": "int"}})
    calls = [(ONES, 1), (ONES, 2), (np.ones(4), 1), (ONES.astype("float32"), 1)]
    for x, n in calls * 3:
        out = opframe.run("probe", x.copy(), n)
        assert (out.shape, out.dtype) == (x.shape, x.dtype)
    opframe.run("probe", np.ones(6)[::2], n=np.int64(1))
    assert len(planned) == len(calls)


def test_a_list_is_planned_by_each_of_its_arrays(probe):
    probe({}, {"x": {"list": True}})
    for sizes in [(2, 2), (2, 3), (2, 2, 2), (2, 2, 4), (2,)] * 2:
        assert opframe.run("probe", [np.ones(size) for size in sizes]).size == sizes[-1]


@pytest.mark.filterwarnings("ignore:probe cannot be torch")
def test_equal_attributes_that_differ_are_kept_apart(probe):
    class Attrs(pydantic.BaseModel):
        value: object

    _, ran = probe(Attrs)
    values = [0.0, -0.0, 0, False, 1, True, 1.0, [0.0], [-0.0]] * 2
    for value in values:
        opframe.run("probe", ONES, value)
    assert repr([attrs["value"] for attrs in ran]) == repr(values)


def test_a_kernel_may_change_a_list_attribute(probe):
    _, ran = probe({"sizes": {"type": "list[int]", "default": [1]}})
    opframe.run("probe", ONES, [1, 2])
    ran[0]["sizes"].clear()
    opframe.run("probe", ONES, [1, 2])
    assert ran[1] == {"sizes": [1, 2]}


def test_a_kernel_may_name_its_attributes_in_any_order(probe):
    probe({"a": {"type": "int"}, "b": {"type": "int"}})
    for kernel in [
        lambda ctx, x, a, b: x.data * (a - b),
        lambda ctx, x, b, a: x.data * (a - b),
        lambda ctx, x, a, *, b: x.data * (a - b),
        lambda ctx, x, spare=0, a=0, b=0: x.data * (a - b),
    ]:
        opframe.register_kernel("probe", "cpu", ["float64"], override=True)(kernel)
        assert opframe.run("probe", ONES, 5, 2).tolist() == [3, 3, 3]


def test_a_replaced_kernel_serves_the_next_call(probe):
    probe({})
    assert not opframe.run("probe", ONES).any()
    opframe.register_kernel("probe", "cpu", ["float64"], override=True)(lambda ctx, x: x.data + 1)
    assert opframe.run("probe", ONES).tolist() == [2, 2, 2]


def test_plans_are_few_and_hold_no_array(probe):
    probe({})
    x = np.ones(5)
    opframe.run("probe", x)
    kept = weakref.ref(x)
    del x
    gc.collect()
    assert kept() is None
    for size in range(2 * plan.REMEMBERED_PLANS):
        assert opframe.run("probe", np.ones(size)).size == size
    assert len(lookup.find("probe").plans) <= plan.REMEMBERED_PLANS


def test_a_meta_function_that_changes_its_input_changes_no_other_call(scratch_registry):
    def meta(x):
        x.shape, x.dtype = (x.size * x.ndim,), "float64"
        return x

    opframe.define_op("careless", inputs="x", meta=meta)
    opframe.register_kernel("careless", "cpu", ["float32"])(lambda ctx, x: ctx.output(zero=True))
    x = np.ones((2, 3), "float32")
    assert_same(opframe.run("careless", x), np.zeros(12))
    assert_same(opframe.run("add_n", [x, x]), 2 * x)


def test_no_call_inherits_an_odd_dtype_from_an_earlier_one():
    marked = np.zeros(12_347, np.dtype("q", metadata={"unit": "m"}))
    opframe.run("add_n", [marked])
    out = opframe.run("add_n", [np.zeros(marked.size, "int64")])
    assert (out.dtype.type, out.dtype.metadata) == (np.int64, None)


def test_a_size_that_is_a_float_is_refused_whatever_came_before(scratch_registry):
    opframe.define_op("half", inputs="x", meta=lambda x: opframe.TensorMeta([x.size / 2], x.dtype))
    opframe.to_tensor(ONES)
    with pytest.raises(TypeError, match=r"half: the meta function gave .*3\.0.*integer"):
        opframe.run("half", np.ones(6))


@pytest.mark.parametrize("shape", [3, np.int8(3), np.array(3), [3], (np.array(3),)])
def test_a_kernel_may_give_a_size_in_any_form(probe, shape):
    probe({})
    opframe.register_kernel("probe", "cpu", ["float64"], override=True)(
        lambda ctx, x: ctx.zeros(shape, x.dtype)
    )
    assert_same(opframe.run("probe", ONES), 0 * ONES)


def test_memory_that_a_context_cannot_give_is_explained(scratch_registry):
    outputs = {"one": {}, "many": {"list": True}}
    opframe.define_op("both", inputs="x", outputs=outputs, meta=lambda x: (x, [x]))
    for kernel, message in [
        (lambda ctx, x: ctx.output(1), "output 1 is a list"),
        (lambda ctx, x: ctx.output(shape=(-2, -3)), "a size is negative"),
    ]:
        opframe.register_kernel("both", "cpu", ["float64"], override=True)(kernel)
        with pytest.raises(ValueError, match=f"both: .*{message}"):
            opframe.run("both", ONES)


def test_a_meta_function_cannot_read_values(scratch_registry):
    opframe.define_op("peek", inputs="x", meta=lambda x: opframe.TensorMeta(x.data, x.dtype))
    with pytest.raises(AttributeError, match="data"):
        opframe.run("peek", np.array([2]))

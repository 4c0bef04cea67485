"""A call that takes a shortcut is the same call."""

import numpy as np
import pytest

import opframe
from opframe.dispatch import replay
from opframe.registry import lookup
from tests.interop.support import CuPy, NumPy, Torch, define
from tests.support import assert_same, map_arrays, reference

CASES = [(NumPy, "cpu"), (Torch, "cpu"), (CuPy, "cuda"), (Torch, "cuda")]


@pytest.fixture(autouse=True)
def shortcuts_at_once():
    with replay.using("always"):
        yield


@pytest.fixture(params=[pytest.param(c, marks=[pytest.mark.cuda] * ("cuda" in c)) for c in CASES])
def arrays(request):
    kind, place = request.param
    return kind(place)


def check(arrays, name, *args, **kwargs):
    result = opframe.run(name, *args, **kwargs)
    assert type(result) is arrays.type
    given, named = map_arrays(arrays.read, arrays.type, (args, list(kwargs.values())))
    assert_same(
        arrays.read(result), reference(name, *given, **dict(zip(kwargs, named, strict=True)))
    )


def test_other_sizes_take_it():
    for _ in range(2):
        opframe.run("bincount", np.arange(5), minlength=7)
    shortcut = lookup.find("bincount").shortcut_to_planning
    assert shortcut((np.array([1, 1]),), {"minlength": 7}).tolist() == [0, 2, 0, 0, 0, 0, 0]
    assert shortcut((np.array([1, 1]),), {"minlength": 3}) is NotImplemented


def test_a_call_that_differs_in_any_way_is_right(arrays):
    ids = arrays.make(np.arange(40) % 7)
    for args, kwargs in [
        ((ids[:9], None), {"minlength": 9}),
        ((ids[1:30], None), {"minlength": 9}),
        ((ids[::2], None), {"minlength": 9}),
        ((ids[:0], None), {"minlength": 9}),
        ((ids, ids), {"minlength": 9}),
        ((ids, None), {"minlength": 10}),
        ((ids, None), {"length": 9}),
        ((arrays.make(np.int32([3, 3])), None), {"minlength": 9}),
    ]:
        for _ in range(2):
            opframe.run("bincount", ids, None, minlength=9)
        check(arrays, "bincount", *args, **kwargs)
    for x, minlength in [(ids, 9.0), (ids, True), ("x", 9), (ids.reshape(2, 20), 9), (-ids, 9)]:
        opframe.run("bincount", ids, None, minlength=9)
        with pytest.raises(opframe.OpError, match=r"^bincount: "):
            opframe.run("bincount", x, None, minlength=minlength)


def test_lists_and_arrays_that_are_given_twice(arrays):
    a, b = arrays.make(np.arange(6.0)), arrays.make(np.ones(6))
    for first in ([a, a], [a, b]):
        for then in ([a, b], [b, b], [a[:2], b[:2]], [a, b[:0]], (a, b), [a, b, a]):
            for _ in range(2):
                opframe.run("add_n", first)
            check(arrays, "add_n", then)


def test_misaligned_memory_is_copied_and_a_replaced_kernel_is_run(scratch_registry):
    define("aligned", lambda x: x * 0 + x.flags.aligned, lambda x: x, inputs="x")
    for x in (np.ones(2), np.ones(2), np.zeros(17, np.uint8)[1:].view(np.float64)):
        assert opframe.run("aligned", x).tolist() == [1, 1]
    opframe.register_kernel("aligned", "cpu", "float64", override=True)(lambda ctx, x: x.data * 5)
    assert opframe.run("aligned", np.ones(2)).tolist() == [5, 5]


def test_a_gradient_is_recorded_after_calls_that_needed_none(backend):
    torch = Torch(backend.name).module
    x = torch.ones(2, 3, device=backend.name, requires_grad=True)
    for _ in range(3):
        with torch.no_grad():
            assert not opframe.run("add_n", [x, x]).requires_grad
        opframe.run("add_n", [x, x]).sum().backward()
    assert x.grad.unique().tolist() == [6]


def test_an_input_by_its_legacy_name_is_not_taken_for_an_absent_one(scratch_registry):
    inputs = {"x": {}, "y": {"optional": True, "legacy": "Y"}}
    define("plus", lambda x, y: x if y is None else x + y, lambda x, y: x, inputs=inputs)
    for _ in range(3):
        assert opframe.run("plus", np.ones(1), Y=2.0).tolist() == [3]

"""The gradients of the selecting ops, on every backend."""

import numpy as np
import pytest

import opframe
from tests.kernels.selecting import FLOAT_DTYPES, INTERPOLATIONS, NAN, f32, orders
from tests.support import assert_same


@pytest.mark.parametrize(
    ("op", "row", "attrs", "expected"),
    [
        ("median", [1, 9, 4, 6], {}, [0, 0, 4, 4]),
        ("median", [1, 9, 4], {}, [0, 0, 8]),
        ("median", [1, 2, 3, 2], {}, [0, 4, 0, 4]),
        ("median", [2, 2, 2, 2], {}, [4, 0, 0, 4]),
        ("median", [2, 2, 2], {}, [8, 0, 0]),
        ("median", [2, 1, 1, 2], {}, [4, 4, 0, 0]),
        ("median", [9, 4, 4, 6], {"mode": "min"}, [0, 8, 0, 0]),
        ("median", [1, NAN, NAN], {}, [0, 8, 0]),
        ("nanmedian", [7, NAN, 2], {}, [4, 0, 4]),
        ("nanmedian", [NAN, NAN], {}, [0, 0]),
        ("quantile", [5, 1], {"q": 0.25}, [2, 6]),
        ("quantile", [5, 1], {"q": 0.25, "interpolation": "midpoint"}, [4, 4]),
        ("quantile", [5, 1], {"q": 0.25, "interpolation": "higher"}, [8, 0]),
        ("nanquantile", [5, NAN, 1], {"q": 0.75}, [6, 0, 2]),
    ],
)
def test_the_values_either_side_share_the_gradient(backend, op, row, attrs, expected):
    assert_same(backend.run(f"{op}_grad", f32(row), f32(8), **attrs), f32(expected))


@pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)
def test_shares_that_meet_are_summed_and_rounded_once(backend, dtype):
    wide = np.promote_types(dtype, np.float32)
    x, out_grad = np.array([1, 2], dtype), np.array([2.0**30, 1, -(2.0**30)], wide)
    x_grad = backend.run("quantile_grad", x, out_grad, [0, 0, 0])
    assert_same(x_grad, np.array([1, 0], dtype))


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
@pytest.mark.parametrize("axis", [0, 1])
def test_long_rows_with_ties(backend, axis, interpolation):
    x = np.ascontiguousarray(np.moveaxis(orders(1500), 1, axis))
    out_grad = f32(np.random.default_rng(0).standard_normal((3, 12)))
    backend.check("quantile_grad", x, out_grad, [0.5, 0.1, 0.5], axis, False, interpolation)


def test_axes_that_are_not_adjacent(backend):
    rng = np.random.default_rng(0)
    x = f32(rng.integers(50, size=(4, 3, 5, 2)))
    backend.check("median_grad", x, f32(rng.standard_normal((3, 2))), axis=[2, 0])


@pytest.mark.parametrize("index", [3, -1, 2**40])
def test_a_bad_index_is_an_error_in_the_data(backend, index):
    x, indices, out_grad = f32([[1, 2, 3]] * 2), np.array([1, index]), f32([5, 7])
    calls = [
        ("topk_grad", x, indices[:, None], out_grad[:, None], 1),
        ("kthvalue_grad", x, indices, out_grad, 1),
        ("median_grad", x, out_grad, indices, 1, False, "min"),
    ]
    for call in calls:
        message = rf"indices holds {index}, outside \[0, 3\)"
        with pytest.raises(ValueError, match=message), opframe.deferred_checks():
            x_grad = backend.run(*call)
        assert_same(x_grad, f32([[0, 5, 0], [0, 0, 0]]))


def test_a_gradient_of_the_wrong_shape_is_refused(backend):
    with pytest.raises(ValueError, match=r"quantile_grad: out_grad .*\(2,\)"):
        backend.run("quantile_grad", f32([1, 2, 3]), f32(1), [0.1, 0.2])


@pytest.mark.parametrize(
    ("op", "arguments"),
    [
        ("topk", (3, 1)),
        ("kthvalue", (3, 0)),
        ("median", (1, False, "min")),
        ("nanmedian", (1, False, "min")),
        ("quantile", (0.3, 1)),
        ("nanquantile", (0.3, 0)),
    ],
)
def test_autograd_agrees_with_torchs_own(op, arguments):
    torch = pytest.importorskip("torch")
    x = torch.randn(6, 8, generator=torch.Generator().manual_seed(0), requires_grad=True)
    grads = []
    for result in (getattr(opframe.ops, op)(x, *arguments), getattr(torch, op)(x, *arguments[:2])):
        out = result[0] if isinstance(result, tuple) else result
        grads += torch.autograd.grad(out.square().sum(), x)
    torch.testing.assert_close(*grads)


@pytest.mark.large
def test_more_than_2_to_the_31_elements(cuda):
    import cupy

    x = cupy.zeros((2, 2**20 + 1, 1024), np.float16)
    x[1, -1] = cupy.arange(1, 1025)
    x_grad = opframe.run("median_grad", x, cupy.ones(x.shape[1], np.float32), axis=[0, 2])
    halves = [[[0, 0], [1, 1023]], [[0, 0], [1, 0]]]  # at the ends of a tie, and at two values
    assert [np.argwhere(x_grad[:, row].get() == 0.5).tolist() for row in (-2, -1)] == halves
    assert x_grad.sum(dtype=np.float64) == x.shape[1]
    del x_grad
    out, indices = opframe.run("topk", x, 1, 1)
    assert cupy.array_equal(opframe.run("topk_grad", x, indices, out, 1, 1), x)

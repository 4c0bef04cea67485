"""Paddle's functions on tensors, as C++ calls them."""

import numpy as np

from tests.support import assert_same

X = np.array([[-3.5, 2, 2], [5, -0.5, 0.25]], np.float32)
Y = np.array([[1, 2, -4], [3, 8, 0.5]], np.float32)
WHOLE = X.astype(np.int32)
EXPECTED = {
    "abs(x)": abs(X),
    "ceil(x)": np.ceil(X),
    "cos(x)": np.cos(X),
    "exp(x)": np.exp(X),
    "floor(x)": np.floor(X),
    "isfinite(log(x))": X > 0,
    "isinf(x / 0)": X != 0,
    "isnan(sqrt(x))": X < 0,
    "relu(x)": abs(X) * (X > 0),
    "rsqrt(square(x))": 1 / abs(X),
    "sigmoid(x)": (np.tanh(X / 2) + 1) / 2,
    "sin(x)": np.sin(X),
    "tanh(x)": np.tanh(X),
    "x - y": X - Y,
    "x / y": X / Y,
    "i / 2": np.int32([[-1, 1, 1], [2, 0, 0]]),
    "equal(x, y)": X == Y,
    "not_equal(x, y)": X != Y,
    "less_than(x, y)": X < Y,
    "less_equal(x, y)": X <= Y,
    "greater_equal(x, y)": X >= Y,
    "maximum(x, y)": np.maximum(X, Y),
    "minimum(x, y)": np.minimum(X, Y),
    "masked_select(x, mask)": np.float32([2, 5]),
    "where(mask, x, y)": np.maximum(X, Y),
    "max(x, {1}, true)": np.float32([[2], [5]]),
    "min(x)": np.float32(-3.5),
    "mean(x, {0})": X.mean(0),
    "sum(i, {-1})": np.int64([1, 5]),
    "argmin(x, 1, true)": np.int64([[0], [1]]),
    "clip(x, -1, 2)": X.clip(-1, 2),
    "concat({x, y}, 1)": np.hstack([X, Y]),
    "stack({x, y}, 1)": np.stack([X, Y], 1),
    "transpose(x, {1, 0})": X.T,
    "gather(x, rows)": X[[1, 0, 0]],
    "matmul(x, y, true)": X.T @ Y,
    "scale(x, 2, 1, false)": 2 * X + 2,
    "assign(x)": X,
    "cumsum(i, 0)": np.int32([[-3, 2, 2], [2, 2, 2]]),
    "cumsum(x, 1, false, true, true)": np.float32([[4, 2, 0], [-0.25, 0.25, 0]]),
    "cumsum(x, 0, true)": X.cumsum(),
    "std::get<0>(argsort(x))": np.sort(X),
    "std::get<1>(argsort(x, 1, true, true))": np.int64([[1, 2, 0], [0, 2, 1]]),
    "reshape(x, {0, -1, 1})": X[..., None],
    "ones_like(i)": np.ones_like(WHOLE),
    "full({2}, 1.5, x.dtype(), x.place())": np.float32([1.5, 1.5]),
    "full({}, (int64_t(1) << 53) + 1, paddle::DataType::INT64, x.place()) - (int64_t(1) << 53)": (
        np.int64(1)
    ),
}


def test_each_function(load, backend):
    load("functions.cc")
    for call, expected in EXPECTED.items():
        values, about = backend.run("evaluate", X, Y, call)
        assert about.tolist() == [*expected.shape, expected.itemsize], call
        assert_same(values, expected.astype(np.float64).ravel(), rtol=1e-5)

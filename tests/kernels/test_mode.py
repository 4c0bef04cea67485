"""What mode means, on every backend."""

import ml_dtypes
import numpy as np
import pytest

import opframe
from tests.support import assert_same

FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
DTYPES = [*FLOATS, np.int32, np.int64]
# A short, a medium and a long row, whichever the backend.
LENGTHS = [13, 700, 20_000]
NAN = np.nan


def extremes(dtype):
    if np.dtype(dtype).kind == "b":
        return np.uint8([0, 0, 1, 255]).view(dtype)  # Any byte but 0 is true.
    if np.dtype(dtype).kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        middle = (low + high) // 2
        return np.array([low, low + 1, middle, middle + 1, middle + 2, high - 1, high], dtype)
    info = ml_dtypes.finfo(dtype)
    tiny = info.smallest_subnormal
    return np.array([-np.inf, info.min, -tiny, -0.0, 0.0, tiny, info.max, np.inf, NAN], dtype)


@pytest.mark.parametrize(
    ("row", "dtype", "value", "index"),
    [
        ([7, 4, 7, 4, 9], np.int64, 4, 3),
        ([6, NAN, 6, NAN, 1, 6, 1], np.float32, 6, 5),
        ([NAN, NAN, NAN, 1, 1], np.float32, 1, 4),
        ([0.0, 5, 0.0, 5, -0.0], np.float32, -0.0, 4),
        ([NAN, 3, NAN, 2, NAN], np.float32, 2, 3),
        ([NAN, NAN, NAN], np.float32, NAN, 2),
    ],
)
def test_a_row_gives_its_mode_and_last_position(backend, row, dtype, value, index):
    out, indices = backend.run("mode", np.array(row, dtype))
    assert_same(out, np.array(value, dtype))
    assert_same(indices, np.array(index, np.int64))


@pytest.mark.parametrize("length", [1, 2, 16, 17, 33, 129, 1025, 8193, 70_001])
def test_a_constant_row_gives_its_last_position(backend, length):
    out, indices = backend.run("mode", np.full((2, length), 7, np.int32))
    assert out.tolist() == [7, 7]
    assert indices.tolist() == [length - 1] * 2


@pytest.mark.parametrize("length", [127, 128, *LENGTHS])
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "uint16", "uint64"])
def test_narrow_and_unsigned_types_keep_their_order(backend, dtype, length):
    values = extremes(dtype)
    rows = [np.resize(values[first:], length) for first in range(len(values))]
    backend.check("mode", np.array([*rows, np.random.default_rng(0).choice(values, length)]))


@pytest.mark.parametrize("keepdim", [False, True])
@pytest.mark.parametrize("axis", [-1, 0])
def test_a_0d_input_is_its_own_mode(backend, axis, keepdim):
    out, indices = backend.run("mode", np.array(2.5, np.float32), axis, keepdim)
    assert_same(out, np.array(2.5, np.float32))
    assert_same(indices, np.array(0, np.int64))


@pytest.mark.parametrize(
    ("shape", "axis", "keepdim", "expected"),
    [
        ((0, 3), -1, False, (0,)),
        ((3, 0), 0, True, (1, 0)),
        ((2, 3, 4), 1, False, (2, 4)),
        ((2, 3, 4), -3, True, (1, 3, 4)),
    ],
)
def test_the_axis_is_dropped_or_kept(backend, shape, axis, keepdim, expected):
    out, indices = backend.run("mode", np.ones(shape, np.float32), axis=axis, keepdim=keepdim)
    assert (out.shape, out.dtype) == (expected, np.float32)
    assert (indices.shape, indices.dtype) == (expected, np.int64)


@pytest.mark.parametrize(
    ("shape", "axis", "message"),
    [
        ((3, 0), -1, r"mode: axis 1 of x must have at least one element, got shape \(3, 0\)"),
        ((0, 0), 0, "mode: axis 0 of x must have at least one element"),
        ((2, 3), 2, r"mode: axis must be in \[-2, 2\) .* got 2"),
        ((2, 3), -3, r"mode: axis must be in \[-2, 2\) .* got -3"),
        ((), 1, r"mode: axis must be in \[-1, 1\) .* got 1"),
    ],
)
def test_an_empty_or_missing_axis_is_an_error(backend, shape, axis, message):
    with pytest.raises(ValueError, match=message):
        backend.run("mode", np.ones(shape, np.float32), axis=axis)


def test_legacy_names_are_accepted():
    out, indices = opframe.run("mode", X=np.array([7, 4, 7, 4, 9]))
    assert (int(out), int(indices)) == (4, 3)


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_each_extreme_value_can_win_tie_and_lose(backend, dtype, length):
    values = extremes(dtype)
    rng = np.random.default_rng(length)
    mixed = rng.choice(values, (len(values), length))
    winners = np.where(rng.random(mixed.shape) < 0.4, values[:, None], mixed)
    constant = np.repeat(values[:, None], length, axis=1)
    ties = rng.permutation(np.resize(values, length))[None]
    backend.check("mode", np.concatenate([winners, constant, ties]))


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_nans_of_any_sign_and_payload_lose_and_keep_their_bits(backend, dtype, length):
    unsigned = np.dtype(f"u{np.dtype(dtype).itemsize}")
    rng = np.random.default_rng(length)
    noise = rng.integers(0, np.iinfo(unsigned).max, (3, length), unsigned, endpoint=True)
    x = (noise | np.array(NAN, dtype).view(unsigned)).view(dtype)
    x[1, length // 2] = np.inf
    x[2, :2] = 0.0, -0.0
    out, indices = backend.run("mode", x)
    assert indices.tolist() == [length - 1, length // 2, 1]
    assert_same(out.view(unsigned), x.view(unsigned)[np.arange(3), indices])


@pytest.mark.parametrize("length", LENGTHS)
def test_wide_values_that_share_half_their_bits_differ(backend, length):
    small = np.random.default_rng(length).integers(-length, length, (2, length))
    backend.check("mode", np.concatenate([small << 32, small + 2**62]))


@pytest.mark.parametrize("edge", [-(2**31) - 1, -(2**31), 2**31 - 1, 2**31])
def test_int64_values_at_the_edge_of_int32_keep_their_order(backend, edge):
    backend.check("mode", np.array([[edge, 0, edge, 0, 1], [edge, edge, 0, 1, 2]]))


def in_many_orders(values):
    """A row for each order: as given, backward, shuffled, sorted, blocked and interleaved."""
    rng, length = np.random.default_rng(len(values)), len(values)
    rising, positions = np.sort(values), np.arange(length)
    blocked = rising[np.argsort(rng.permutation(length)[positions // 64], kind="stable")]
    interleaved = rising[np.argsort(positions % -(-length // 4), kind="stable")]
    rows = values, values[::-1], rng.permutation(values), rising, rising[::-1], blocked, interleaved
    return np.stack(rows)


def check_rows_and_columns(backend, rows):
    expected = backend.check("mode", rows)
    assert_same(backend.run("mode", np.ascontiguousarray(rows.T), axis=0), expected)
    return expected


@pytest.mark.parametrize("period", [1, 3, 32, 1000, 4096, 15_000])
@pytest.mark.parametrize("length", [300, 1024, 9001, 300_000])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_the_order_of_periodic_values_does_not_change_their_mode(backend, dtype, length, period):
    values = (length - 1 - np.arange(length)) % period + 1
    out, _ = check_rows_and_columns(backend, in_many_orders(values.astype(dtype)))
    assert (out == 1).all()


@pytest.mark.parametrize("length", [300, 1024, 9001, 300_000])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_rare_outliers_neither_win_nor_hide_the_mode(backend, dtype, length):
    values = np.arange(length) % 5
    values[::97] = -(2**40) * np.arange(1, len(values[::97]) + 1)
    check_rows_and_columns(backend, in_many_orders(values.astype(dtype)))


@pytest.mark.parametrize("length", [300, 1024, 9001, 300_000])
def test_a_few_values_may_give_way_to_many_and_many_to_a_few(backend, length):
    values = np.arange(length, dtype=np.int32)
    values[: length * 9 // 10] %= 7
    check_rows_and_columns(backend, in_many_orders(values))


@pytest.mark.parametrize("seed", range(36))
def test_random_shapes_and_axes_match_the_reference(backend, seed):
    rng = np.random.default_rng(seed)
    length = int(2 ** rng.uniform(0, 15))
    others = [int(2 ** rng.uniform(0, 2 if length > 1000 else 4)) for _ in range(seed % 3)]
    axis = int(rng.integers(len(others) + 1))
    spread = int(2 ** rng.uniform(0, 15))
    x = rng.integers(-spread, spread, (*others[:axis], length, *others[axis:]))
    x = np.sort(x, axis) if seed % 5 == 0 else x
    backend.check("mode", x.astype(DTYPES[seed // 3 % 6]), axis=axis, keepdim=seed % 2 == 1)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
def test_values_agree_with_paddle_and_so_do_positions_in_short_rows(backend, dtype, axis):
    paddle = pytest.importorskip("paddle")
    x = np.random.default_rng(0).integers(-5, 5, (16, 300)).astype(dtype)
    out, indices = backend.run("mode", x, axis, True)
    theirs, their_indices = (t.numpy() for t in paddle.mode(paddle.to_tensor(x), axis, True))
    assert_same(out, theirs)
    assert_same(np.take_along_axis(x, their_indices, axis), out)
    if x.shape[axis] <= 16:
        assert_same(indices, their_indices)

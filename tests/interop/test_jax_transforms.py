"""Ops under JAX's jit, scan, while_loop, grad and vmap."""

from functools import partial

import numpy as np
import pytest

import opframe
from opframe import run
from opframe.registry import lookup
from tests.interop import plain
from tests.interop.support import Jax, count_kernel_calls, define

jax = pytest.importorskip("jax")
jnp = jax.numpy


@pytest.fixture
def device(backend):
    with jax.default_device(Jax(backend.name).device):
        yield


@pytest.fixture
def host():
    with jax.default_device(jax.devices("cpu")[0]):
        yield


def assert_close(found, wanted):
    for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(wanted), strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", plain.PAIRS)
def test_values_and_two_derivatives_are_those_of_plain_jax(device, name):
    def all_of(function, x):
        gradient = jax.grad(plain.loss(jnp, function))
        second = jax.grad(lambda x: (gradient(x) * jnp.cos(x)).sum())
        # Forward mode over reverse differs from `second` only where the op is not linear.
        forward = jax.jvp(gradient, (x,), (x * x,)) if name == "moe_unpermute" else ()
        return function(jnp, x), gradient(x), second(x), forward

    batch = jnp.asarray(plain.VALUES)
    assert_close(*(jax.jit(jax.vmap(partial(all_of, f)))(batch) for f in plain.PAIRS[name]))


def test_a_size_from_the_data_is_no_obstacle_to_grad_alone(host):
    x = jnp.asarray(plain.VALUES[0])
    assert_close(*(jax.grad(plain.loss(jnp, f))(x) for f in plain.UNSIZED_PAIRS["masked_select"]))


def scanned(function):
    return lambda xs: jax.lax.scan(lambda carry, x: (carry, function(x)), 0, xs)[1]


def summed(function):
    return lambda xs: function(xs).sum()


NESTINGS = {
    "vmap grad": lambda f: jax.vmap(jax.grad(f)),
    "grad vmap jit": lambda f: jax.grad(summed(jax.vmap(jax.jit(f)))),
    "grad scan": lambda f: jax.grad(summed(scanned(f))),
    "jit scan grad": lambda f: jax.jit(scanned(jax.grad(f))),
    "vjp vmap remat": lambda f: lambda x: jax.vjp(jax.vmap(jax.checkpoint(f)), x)[1](jnp.ones(3)),
    "vmap of the last axis": lambda f: jax.vmap(jax.vmap(f), 2, 1),
    "vmap while_loop": lambda f: jax.vmap(
        lambda x: jax.lax.while_loop(lambda x: x.sum() < 30, lambda x: x + 1 + f(x) ** 2, x)
    ),
    "grad cond": lambda f: jax.grad(lambda x: jax.lax.cond(x.sum() > 0, f, jnp.sum, x[0])),
}


@pytest.mark.parametrize("nesting", NESTINGS)
def test_transforms_nest_in_any_order(device, nesting):
    ours, theirs = (plain.loss(jnp, f) for f in plain.PAIRS["median"])
    if "last axis" in nesting:
        ours, theirs = (lambda x: run("topk", x, 1).out[0]), jnp.max
    batch = jnp.asarray(plain.VALUES)
    assert_close(NESTINGS[nesting](ours)(batch), NESTINGS[nesting](theirs)(batch))


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda ids: run("bincount", ids), "bincount: .* give length="),
        (lambda ids: run("nonzero", ids), "nonzero: .* give length="),
        (lambda ids: run("repeat_interleave", ids, ids), "give output_size="),
        (lambda ids: run("segment_pool", ids, ids), "segment_pool: .* give num_segments="),
        (lambda ids: run("unique", ids), "unique: .* no argument fixes it, so call it outside"),
    ],
)
def test_a_size_from_the_data_names_the_argument_that_fixes_it(host, call, advice):
    for transform, ids in [(jax.jit, jnp.arange(3)), (jax.vmap, jnp.ones((2, 3), int))]:
        with pytest.raises(ValueError, match=advice):
            transform(call)(ids)


def test_64_bit_results_are_narrowed_under_a_transform_unless_x64_is_on(device):
    def dtypes(ids):
        return run("mode", ids).indices, run("bincount", ids, ids, length=4)

    ids = jnp.array([1, 3, 3], jnp.int32)
    assert [y.dtype for y in dtypes(ids)] == ["int64", "float64"]
    closed_over, batched = jax.jit(lambda: dtypes(ids))(), jax.vmap(dtypes)(ids[None])
    for results in (jax.jit(dtypes)(ids), closed_over, [y[0] for y in batched]):
        assert_close(results, [np.int32(2), np.float32([0, 1, 0, 6])])
    with jax.enable_x64(True):
        assert [y.dtype for y in jax.jit(dtypes)(ids)] == ["int64", "float64"]


def test_a_backward_op_gets_outputs_as_wide_as_the_kernel_made_them(host, scratch_registry):
    def wide_grad(out, out_grad):
        assert out.dtype == out_grad.dtype == np.float64
        return (out * out_grad).astype(np.float32)

    def meta(dtype):
        return lambda x, *_: opframe.TensorMeta(x.shape, dtype)

    wide = {"inputs": "x", "dtypes": ["float32"], "backward": "wide_grad"}
    define("wide", lambda x: np.exp(x, dtype=np.float64), meta("float64"), **wide)
    define("wide_grad", wide_grad, meta("float32"), inputs=["out", "out_grad"], outputs="x_grad")
    x = jnp.array([0.0, 1.0])
    assert_close(jax.jit(jax.grad(lambda x: run("wide", x).sum()))(x), jnp.exp(x))


def test_an_error_in_the_data_is_quoted_and_the_process_goes_on(device):
    count = jax.jit(lambda ids: run("bincount", ids, length=2))
    for _ in range(2):
        with pytest.raises(Exception, match=r"bincount: x must be in \[0, length\) .* got 7"):
            count(jnp.array([0, 7])).block_until_ready()
        assert count(jnp.array([1, 1])).tolist() == [0, 2]


def test_a_bad_argument_is_refused_while_tracing(host):
    for call, error, message in [
        (lambda x: run("topk", x, 9), ValueError, r"topk: k must be in \[0, 3\]"),
        (lambda x: run("bincount", x, length=3), TypeError, "bincount has no .* for float32"),
        (lambda x: run("add_n", [x], out=np.ones(3)), ValueError, "out= cannot be given with JAX"),
        (lambda x: run("topk", x, x.argmax()), TypeError, "topk: k is an attribute"),
        (lambda x: opframe.to_tensor(x), TypeError, "no plain memory"),
    ]:
        with pytest.raises(error, match=message):
            jax.jit(call)(jnp.ones(3))


def test_other_kinds_of_array_may_stand_beside_a_tracer(host):
    def pooled(x):
        return run("add_n", [np.float32([1, 2]), run("segment_pool", x, [0, 1, 1], num_segments=2)])

    assert jax.jit(pooled)(jnp.ones(3)).tolist() == [2, 4]
    assert jax.grad(lambda x: pooled(x).sum())(np.ones(3)).tolist() == [1, 1, 1]


@pytest.mark.parametrize("dtype", ["bfloat16", "bool", "float8_e4m3fn", "complex64"])
def test_dtypes_and_empty_arrays_cross_into_the_kernel(device, dtype):
    x = jnp.asarray(np.array([[0, 1], [1, 1]]).astype(jnp.dtype(dtype)))
    select = jax.jit(lambda x: [run("nonzero", part, length=2) for part in (x, x[:0])])
    assert [y.tolist() for y in select(x)] == [[[0, 1], [1, 0]], [[-1, -1]] * 2]


def test_a_complex_gradient_follows_jaxs_convention(host, scratch_registry):
    dtypes = ["complex64"]
    define("turn", lambda x: x * 2j, lambda x: x, dtypes, inputs="x", backward="turn_grad")
    define("turn_grad", lambda g: g * -2j, lambda g: g, dtypes, inputs="out_grad", outputs="x_grad")
    z = jnp.array([1 + 2j, 3 - 1j])

    def derivatives(f):
        return jax.grad(lambda z: (f(z) ** 2).real.sum())(z), jax.jvp(f, (z,), (z * z,))

    assert_close(derivatives(partial(run, "turn")), derivatives(lambda z: z * 2j))


def test_a_users_op_needs_no_extra_code(host, user_ops):
    def ours(x, y):
        (first, second), twice = run("scale", [x, run("exp", y, k=2.0)], jnp.float64(3), y)
        return (first * second + twice).sum()

    def theirs(x, y):
        return (9 * x * jnp.exp(2 * y) + 2 * y).sum()

    with jax.enable_x64(True):
        x, y = jnp.asarray(plain.VALUES[:2, :, :2])
        for transform in (
            partial(jax.value_and_grad, argnums=(0, 1)),
            partial(jax.jacfwd, argnums=1),
        ):
            assert_close(
                *(jax.jit(jax.vmap(transform(f), (None, 0)))(x[0], y) for f in (ours, theirs))
            )


def test_a_missing_gradient_is_an_error_only_when_it_is_needed(host):
    def counts(x):
        return run("histogram", jax.lax.stop_gradient(x), x, bins=2)

    x = jnp.array([1.0, 2.0])
    with pytest.raises(NotImplementedError, match=r"histogram: .*stop_gradient\(weight\)"):
        jax.grad(lambda x: counts(x).sum())(x)
    assert jax.grad(lambda x: (x * run("histogram", x, bins=2)).sum())(x).tolist() == [1, 1]


def test_a_declared_batch_is_one_call_of_the_kernel(device, backend):
    with count_kernel_calls("mode", backend.name) as calls:
        jax.block_until_ready(jax.jit(jax.vmap(jax.vmap(partial(run, "mode"))))(plain.VALUES))
    assert len(calls) == 1


def test_a_call_that_keeps_coming_is_replayed_into_xlas_buffers(cuda):
    @jax.jit
    def function(x, index):
        best = jax.value_and_grad(lambda x: run("topk", x, 2).out.sum())(x)
        return best, run("topk", x, 2).indices, run("index_add", x, index, x, 0)

    def expected(x, index):
        order, added = np.argsort(-x)[:2], x.copy()
        np.add.at(added, index, x)
        return (x[order].sum(), np.float32(np.isin(range(len(x)), order))), np.int32(order), added

    rng = np.random.default_rng(0)
    with jax.default_device(Jax("cuda").device):
        for _ in range(40):
            x, index = np.float32(rng.permutation(50)), np.int32(rng.integers(0, 50, 50))
            assert_close(function(x, index), expected(x, index))
        for name in ("topk", "index_add"):
            assert any(plan.replay for plan in lookup.find(name).plans.values())
        with pytest.raises(Exception, match=r"index_add: index must be in .* got 77"):
            jax.block_until_ready(function(x, np.full(50, 77, np.int32)))


def test_an_eager_call_works_under_disable_jit(device):
    with jax.disable_jit():
        assert run("add_n", [jnp.ones(37)] * 2).tolist() == [2] * 37
        assert jax.jit(jax.grad(lambda x: run("median", x).out))(jnp.ones(1)) == 1


def test_a_result_is_committed_only_if_an_input_was(device):
    free = jnp.ones(3)
    committed = jax.device_put(free, free.device)
    assert not run("add_n", [free, free]).committed
    assert not run("bincount", free.astype(int)).committed
    assert run("add_n", [free, committed]).committed
    assert run("add_n", [committed, free]).committed


def test_small_results_that_were_allocated_together_are_apart(device):
    results = [run("add_n", [jnp.full(5, k)]) for k in range(20)]
    assert [y.tolist() for y in results] == [[k] * 5 for k in range(20)]

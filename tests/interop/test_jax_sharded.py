"""Ops on two of JAX's host devices, against one."""

from functools import partial

import numpy as np
import pytest

from opframe import run
from tests.interop import plain

jax = pytest.importorskip("jax")
assert_close = pytest.importorskip("tests.interop.test_jax_transforms").assert_close
jnp, P, AxisType = jax.numpy, jax.P, jax.sharding.AxisType
VALUES = np.float32(plain.VALUES[0])
IDS = np.int32([[0, 1, 1, 3], [2, 2, 0, 1]])


def mesh_of(kind):
    return jax.sharding.Mesh(jax.devices("cpu"), "a", axis_types=(kind,))


@pytest.fixture(params=[AxisType.Auto, AxisType.Explicit], ids=str)
def mesh(request):
    with jax.set_mesh(mesh := mesh_of(request.param)):
        yield mesh


def put(mesh, values, *spec):
    return jax.device_put(values, jax.NamedSharding(mesh, P(*spec)))


def lies_as(array, mesh, *spec):
    return array.sharding.is_equivalent_to(jax.NamedSharding(mesh, P(*spec)), array.ndim)


def test_values_and_gradients_inside_shard_map(mesh):
    @partial(jax.shard_map, in_specs=(P("a"), P()), out_specs=P())
    def total(x, bias):
        rows = run("add_n", [x, jnp.broadcast_to(bias, x.shape)])
        return jax.lax.psum(jax.vmap(lambda row: run("topk", row, 2).out)(rows).sum(), "a")

    found = jax.jit(jax.value_and_grad(total, (0, 1)))(put(mesh, VALUES, "a"), jnp.zeros(6))
    chosen = np.float32(np.sort(VALUES)[:, -2:-1] <= VALUES)
    assert_close(found, ((VALUES * chosen).sum(), (chosen, chosen.sum(0))))


def test_shard_map_needs_no_jit(mesh):
    count = jax.shard_map(
        partial(run, "number_count", upper_range=3), in_specs=P("a"), out_specs=P("a")
    )
    assert count(put(mesh, IDS, "a")).tolist() == [1, 2, 0, 1, 1, 2]


def test_an_eager_call_works_under_set_mesh(mesh):
    counts = run("bincount", jnp.arange(3) % 2)
    assert (counts.tolist(), counts.dtype) == ([2, 1], "int64")
    assert (counts[0] + jnp.ones(2)).tolist() == [3, 3]


def test_an_eager_call_does_each_shard_where_it_lies(mesh):
    found = run("quantile", put(mesh, VALUES, None, "a"), [0.2, 0.5], 0)
    assert_close(found, run("quantile", VALUES, [0.2, 0.5], 0))
    assert lies_as(found, mesh, None, "a")
    counts = run("bincount", put(mesh, IDS, None, "a"), length=4, axis=1)
    assert counts.tolist() == [[1, 2, 0, 1], [1, 1, 2, 0]]
    with pytest.raises(ValueError, match=r"median: x is spread .* needs it as P\w*\(None, None\)"):
        run("median", put(mesh, VALUES, "a"), 0)


def test_an_error_in_one_shard_of_an_eager_count_leaves_no_device_waiting(mesh):
    with pytest.raises(Exception, match=r"bincount: x must be in \[0, length\) .* got 3"):
        run("bincount", put(mesh, IDS[0], "a"), length=3)
    assert run("bincount", put(mesh, IDS[1], "a"), length=3).tolist() == [1, 1, 2]


@pytest.mark.parametrize("spec", [("a", None), (None, "a")])
def test_jit_moves_what_it_must(mesh, spec):
    function = jax.jit(jax.value_and_grad(lambda x: (run("median", x, 0).out ** 2).sum()))
    assert_close(function(put(mesh, VALUES, *spec)), function(put(mesh, VALUES)))


def test_explicit_shards_are_not_gathered_under_jit():
    @jax.jit
    def function(x, ids):
        pooled = run("segment_pool", x, IDS[0], num_segments=4)
        return pooled, run("number_count", ids, 4)

    with jax.set_mesh(mesh := mesh_of(AxisType.Explicit)):
        arrays = put(mesh, VALUES, None, "a"), put(mesh, IDS, "a")
        pooled, counts = function(*arrays)
        assert "all-gather" not in function.lower(*arrays).compile().as_text()
    assert lies_as(pooled, mesh, None, "a")
    assert_close([pooled, counts], [np.float32(plain.POOLING) @ VALUES, np.int32([2, 3, 2, 1])])

import numpy as np
import pytest

import opframe
from tests.interop.support import Jax
from tests.support import assert_same

jax = pytest.importorskip("jax")
jnp = jax.numpy


@pytest.fixture(autouse=True)
def on_the_host():
    with jax.default_device(jax.devices("cpu")[0]):
        yield


def test_pure_callback_runs_an_op_inside_jit():
    def mode(x):
        shape = jax.ShapeDtypeStruct((), x.dtype)
        return jax.pure_callback(lambda x: opframe.run("mode", np.asarray(x))[0], shape, x)

    assert jax.jit(mode)(jnp.array([1.0, 2, 2])) == 2


def test_an_array_that_jit_closes_over_is_no_tracer():
    votes = jnp.array([1.0, 2, 2])
    assert jax.jit(lambda k: k * opframe.run("mode", votes)[0])(3.0) == 6


def test_a_64_bit_result_is_not_narrowed():
    assert not jax.config.jax_enable_x64
    total = opframe.run("bincount", jnp.array([0, 0]), jnp.array([2**31 - 1, 5]))
    assert_same(np.asarray(total), np.float64([2147483652]))


def test_a_result_is_on_its_inputs_device():
    device = jax.devices("cpu")[-1]
    assert device != jax.devices("cpu")[0]
    assert opframe.run("add_n", [jax.device_put(np.float32([1]), device)]).device == device


def test_arrays_with_no_one_buffer_are_refused():
    mesh = jax.sharding.Mesh(jax.devices("cpu"), "a")
    spread = jax.device_put(np.ones(4), jax.NamedSharding(mesh, jax.P("a")))
    deleted = jnp.ones(3)
    deleted.delete()
    for array, message in [
        (spread, "is spread over 2 devices"),
        (deleted, "has been deleted"),
        (jax.random.key(0), "must be an array"),
        (jnp.ones(3, jnp.float8_e4m3fnuz), "has a dtype of 8 bits"),
    ]:
        with pytest.raises(opframe.OpError, match=f"mode: x {message}"):
            opframe.run("mode", array)


def test_an_array_that_is_still_being_computed_is_waited_for(backend):
    size = 4096 if backend.name == "cuda" else 256
    ones = Jax(backend.name).make(np.ones((size, size), np.float32))
    slow = jax.jit(lambda x, k: jax.lax.fori_loop(0, 20, lambda _, y: y @ x / size, x * k))
    for k in (1.0, 2.0, 4.0):  # The first turn compiles.
        total = opframe.run("add_n", [slow(ones, k), ones])
        assert (total == k + 1).all()


def test_a_tensor_keeps_its_values_when_the_array_is_donated():
    x = jnp.ones(1000) + 1
    tensor = opframe.to_tensor(x)
    jax.jit(lambda x: x * 0, donate_argnums=0)(x).block_until_ready()
    assert tensor.tolist() == [2] * 1000


@pytest.mark.parametrize("check", ["debug_nans", "debug_infs"])
def test_results_are_fresh_while_jax_checks_its_own(backend, check):
    arrays = Jax(backend.name)
    with getattr(jax, check)(True):
        for value in (1, 2, 3):
            x = arrays.make(np.full(7, value, np.float32))
            assert np.asarray(opframe.run("add_n", [x, x])).tolist() == [2 * value] * 7


def test_pinned_host_memory_is_read_or_refused(backend):
    x = Jax(backend.name).make(np.int32([1, 1, 3]))
    pinned = jax.device_put(x, x.sharding.with_memory_kind("pinned_host"))
    if backend.name == "cpu":
        assert opframe.run("bincount", pinned).tolist() == [0, 2, 0, 1]
    else:
        with pytest.raises(ValueError, match=r"bincount: x is in pinned_host memory; move it"):
            opframe.run("bincount", pinned)

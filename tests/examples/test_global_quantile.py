import numpy as np
import pytest

import opframe
from tests.interop import support  # noqa: F401  It asks JAX for two devices.

jax = pytest.importorskip("jax")


def test_it_is_the_quantile_of_the_whole_and_gathers_nothing():
    from examples.global_quantile import AXIS, at_ranks, global_quantile

    mesh = jax.sharding.Mesh(jax.devices("cpu"), AXIS)
    rng = np.random.default_rng(0)
    rough = rng.choice(np.float32([-np.inf, -3e38, -1e-45, -0.0, 0, 1e-45, 1, 1, 3e38]), 1000)
    with_nan = np.float32([*range(999), -np.nan])
    for values in (rng.standard_normal(1000, np.float32), rough, with_nan):
        x = jax.device_put(values, jax.NamedSharding(mesh, jax.P(AXIS)))
        for q in (0, 0.123, 0.3, 0.5, 0.6, 1):
            np.testing.assert_equal(global_quantile(x, q), opframe.ops.quantile(values, q) + 0)
    program = at_ranks.lower(x, np.int32([0, 0, 0]), mesh).compile().as_text()
    assert "all-reduce" in program and "all-gather" not in program

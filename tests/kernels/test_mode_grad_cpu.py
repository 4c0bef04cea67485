import numpy as np
import pytest

from opframe.kernels.mode_grad import cpu
from tests.support import Backend

CPU = Backend("cpu")


def test_threads_may_start_in_the_middle_of_a_slab(monkeypatch):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", "3")
    rng, shape = np.random.default_rng(0), (7, cpu.GRAIN // 2)
    x = np.empty((shape[0], 3, shape[1]), np.float32)
    indices, out_grad = rng.integers(3, size=shape), rng.random(shape, np.float32)
    CPU.check("mode_grad", x, indices, out_grad, axis=1)
    indices[-1, -1] = 3
    with pytest.raises(ValueError, match="indices holds 3"):
        CPU.run("mode_grad", x, indices, out_grad, axis=1)

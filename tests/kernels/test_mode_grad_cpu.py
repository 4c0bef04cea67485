import numpy as np
import pytest

from opframe.kernels.mode import cpu_grad as cpu
from tests.support import Backend

CPU = Backend("cpu")
CACHED = cpu.CACHED_BYTES // 4


@pytest.mark.parametrize(
    "shape", [(7, 3, cpu.GRAIN // 2), (200, CACHED, 1), (200, CACHED + 1, 1), (50_001, 5, 3)]
)
def test_slabs_on_both_sides_of_the_threshold_shared_by_threads(shape, monkeypatch):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", "3")
    rng, (outer, length, inner) = np.random.default_rng(0), shape
    x, out_grad = np.ones(shape, np.float32), rng.random((outer, inner), np.float32)
    indices = rng.integers(length, size=(outer, inner))
    CPU.check("mode_grad", x, indices, out_grad, axis=1)
    indices[outer // 2, -1] = length
    with pytest.raises(ValueError, match=f"indices holds {length}"):
        CPU.run("mode_grad", x, indices, out_grad, axis=1)

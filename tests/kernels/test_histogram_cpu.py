import numpy as np
import pytest

from opframe.kernels.common import counting
from opframe.kernels.histogram import cpu
from tests.support import Backend

CPU = Backend("cpu")


@pytest.mark.parametrize("width", [2**31 - 1, 2**31])
@pytest.mark.parametrize("bins", [1001, 2**22 - 1, 2**22 + 1])
def test_integer_edges_on_both_sides_of_what_float64_divides_exactly(width, bins):
    edges = -(-np.linspace(0, bins, 1000).astype(np.int64) * width // bins)
    outside = [-(2**32), 2**32, -(2**63), 2**63 - 1]
    x = np.concatenate([edges - 1, edges, edges + 1, outside])
    CPU.check("histogram", x, bins=bins, min=0, max=width)


@pytest.mark.parametrize("density", [False, True])
def test_many_bins_are_counted_slab_by_slab(density, monkeypatch):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", "5")
    monkeypatch.setattr(cpu, "SLAB", 2 * counting.GRAIN + 1)
    x = np.random.default_rng(0).standard_normal(2 * cpu.SLAB + 100, np.float32).round(3)
    attrs = {"bins": counting.MAX_WIDE_BINS + 1, "min": -2, "max": 2, "density": density}
    CPU.check("histogram", x, rtol=1e-6, **attrs)
    CPU.check("histogram", x, np.arange(x.size), rtol=1e-6, **attrs)

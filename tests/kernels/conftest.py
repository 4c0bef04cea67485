"""Make the GPU use each of an op's algorithms, on inputs of any size."""

import pytest

from opframe.kernels.common.segments.scatter import cuda as scatter
from tests.support import Backend

ON_GPU = [pytest.param(name, marks=pytest.mark.cuda) for name in ("blocks", "table", "sort")]


def forcing(name, monkeypatch):
    """Blocks are for the calls that they can hold, as is a table."""
    if name in ("table", "sort"):
        monkeypatch.setattr(scatter, "share_out", lambda *_: None)
        monkeypatch.setattr(scatter, "MAX_QUICKLY_SORTED", 0 if name == "table" else 2**63)
    return Backend("cpu" if name == "cpu" else "cuda")


@pytest.fixture(params=["cpu", *ON_GPU])
def algorithm(request, monkeypatch):
    return forcing(request.param, monkeypatch)


@pytest.fixture(params=ON_GPU)
def gpu_algorithm(request, monkeypatch):
    return forcing(request.param, monkeypatch)


@pytest.fixture(
    params=[
        "cpu",
        *(pytest.param(way, marks=pytest.mark.cuda) for way in ("cuda", "cuda, in two launches")),
    ]
)
def compacting(request, monkeypatch):
    """A backend, and on the GPU each way to compact: small inputs would all take one."""
    if request.param.endswith("launches"):
        monkeypatch.setattr("opframe.kernels.common.compact.cuda.MAX_ROOM_BYTES", 0)
    return Backend(request.param.partition(",")[0])

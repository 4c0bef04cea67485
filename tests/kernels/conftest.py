"""Make the GPU use each of an op's algorithms, on inputs of any size."""

import pytest

from opframe.kernels.common.segments.scatter import cuda as scatter
from opframe.kernels.common.segments.scatter import cuda_buckets
from tests.support import Backend

FORCED = "table", "buckets", "shared buckets", "sort"
ON_GPU = [pytest.param(name, marks=pytest.mark.cuda) for name in ("blocks", *FORCED)]


def forcing(name, monkeypatch):
    """Each but the sort is for the calls that it can hold."""
    if name in FORCED:
        monkeypatch.setattr(scatter, "share_out", lambda *_: None)
        monkeypatch.setattr(scatter, "MAX_QUICKLY_SORTED", 2**63 if name == "sort" else 0)
    if name.endswith("buckets"):
        monkeypatch.setattr(scatter, "fits_shared", lambda *_: False)
        monkeypatch.setattr(scatter, "lay_out", cuda_buckets.lay_out.__wrapped__)
    if name == "shared buckets":
        monkeypatch.setattr(cuda_buckets, "MIN_JOB", 256)
        monkeypatch.setattr(cuda_buckets, "MAX_LOAD", 0.3)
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

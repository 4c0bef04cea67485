"""What stands in for a reference must equal it, and a peer must do the same work."""

import numpy as np
import pytest

from benchmarks import orders, report, sweep
from benchmarks.checking import compare, run_reference
from benchmarks.data import Data, TorchData, arrays_in, map_arrays, to_numpy, to_torch
from benchmarks.workloads import discover

SMALL = 2**14

pytestmark = pytest.mark.usefixtures("scratch_registry")


def each(workloads):
    return pytest.mark.parametrize("workload", workloads, ids=lambda workload: workload.name)


def test_the_headline_names_real_workloads():
    assert set(report.HEADLINE) <= {workload.name for workload in discover()}


def test_names_are_unique():
    names = [w.name for w in discover()] + [p.name for p in sweep.points("cuda", 2**26)]
    names += [workload.name for workload in orders.points(SMALL)]
    assert len(set(names)) == len(names)


@each(
    [workload for workload in discover() if workload.equivalent]
    + [*sweep.by_elements(1000), *sweep.by_bins(1000, 50), *sweep.by_inputs(1000, 1)]
    + [*sweep.adding_by_slots(1000, 9), *sweep.adding_by_width(1000, 3)]
    + [*sweep.by_row_length(1000, 33, "cuda"), *sweep.selecting_by_row_length(1000, 33)]
    + [*sweep.by_density(2000, 100), *sweep.by_experts(1000, 64)]
    + [*sweep.by_distinct(1000, 50), *sweep.by_slice_length(1000, 3)]
)
def test_the_torch_equivalent_equals_the_reference(workload):
    torch = pytest.importorskip("torch")
    inputs = workload.inputs(TorchData(SMALL, "cpu"))
    result = workload.equivalent(torch, *inputs, **workload.attrs)
    compare(map_arrays(to_numpy, result), run_reference(workload, inputs), workload.tolerance)


@each(
    [w for w in discover() if w.family in ("bincount", "number_count", "shard_index", "mode_grad")]
)
def test_numpy_and_torch_peers_compute_the_op(workload):
    torch = pytest.importorskip("torch")
    inputs = workload.inputs(Data(SMALL))
    (expected,) = arrays_in(run_reference(workload, inputs))
    for peer in workload.peers:
        if peer.library in ("numpy", "cupy"):
            result = peer.function(np, *inputs, **workload.attrs)
        elif peer.library in ("torch", "compile") and not peer.backends:
            result = peer.function(torch, *map_arrays(to_torch, inputs), **workload.attrs)
        else:
            continue
        np.testing.assert_allclose(to_numpy(result)[: len(expected)], expected, rtol=1e-5)


def test_unaligned_data_is_unaligned():
    data = Data(SMALL)
    x = data.integers((5, 3), 100, "int32")
    moved = data.unaligned(x)
    assert moved.ctypes.data % 16 == 4
    np.testing.assert_array_equal(moved, x)

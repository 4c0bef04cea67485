import numpy as np
import pytest

from benchmarks import orders
from benchmarks.checking import compare, run_reference
from benchmarks.cliffs import SHUFFLED
from benchmarks.data import Data, TorchData, map_arrays, to_numpy

SMALL = 2**14
POINTS = {workload.name: workload for workload in orders.points(SMALL)}
SUBJECTS = list(dict.fromkeys(name.rpartition("/")[0] for name in POINTS if SHUFFLED not in name))


@pytest.mark.parametrize("order", orders.ORDERS)
@pytest.mark.parametrize("subject", ["bincount/1000 bins", "mode/rows of 1024"])
def test_a_shuffle_has_each_rows_values_in_another_order(subject, order):
    name = f"{subject}/{order}"
    (ordered,), (shuffled,) = (POINTS[n].inputs(Data(SMALL)) for n in (name, name + SHUFFLED))
    np.testing.assert_array_equal(np.sort(ordered), np.sort(shuffled))
    assert (ordered != shuffled).any()
    assert shuffled.flags.c_contiguous
    assert 0 <= ordered.min() < ordered.max() < 1000


@pytest.mark.parametrize("subject", SUBJECTS)
def test_the_torch_equivalent_equals_the_reference_in_every_order(subject):
    torch = pytest.importorskip("torch")
    for workload in (POINTS[name] for name in POINTS if name.startswith(f"{subject}/")):
        inputs = workload.inputs(TorchData(SMALL, "cpu"))
        result = workload.equivalent(torch, *inputs, **workload.attrs)
        compare(map_arrays(to_numpy, result), run_reference(workload, inputs), workload.tolerance)

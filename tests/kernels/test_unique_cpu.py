"""The CPU's ways of finding distinct values: the sort in pieces, and when a table is given up."""

import numpy as np
import pytest

from opframe.kernels.common.sort import cpu as sort
from opframe.kernels.unique import cpu as unique_cpu
from opframe.kernels.unique import cpu_table
from tests.kernels.test_unique import ALL, check, scattered
from tests.support import Backend

cpu = Backend("cpu")


def mostly_zero(n, share, dtype="int64"):
    return np.where(np.random.default_rng(1).random(n) < share, 0, scattered(n, 10**6, dtype))


@pytest.mark.parametrize("threads", [2, 3, 64])
@pytest.mark.parametrize("share", [0, 0.5, 0.9999])
@pytest.mark.parametrize("dtype", ["int32", "uint64"])
def test_any_number_of_threads_sort_around_a_frequent_key(monkeypatch, dtype, share, threads):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", str(threads))
    monkeypatch.setattr(sort, "GRAIN", 50)
    x = mostly_zero(8000, share, dtype)
    x[0] = 1
    check(cpu, x, return_counts=True)
    check(cpu, x, *ALL)


def test_a_frequent_key_does_not_leave_all_the_others_to_one_thread():
    less, rest = sort.halves(mostly_zero(100_000, 0.6) & 2**62 - 1)
    assert less.max() < rest.min()
    assert np.count_nonzero(less) == pytest.approx(len(rest), rel=0.2)


@pytest.mark.parametrize(("share", "sorts"), [(0.5, True), (0.9, False)])
def test_a_table_is_kept_only_if_the_rest_of_the_values_will_fit(monkeypatch, share, sorts):
    """Beside one frequent value, the others seem few if they are judged by the share of repeats."""
    monkeypatch.setenv("OPFRAME_NUM_THREADS", "1")
    sorted_whole, by_sorting = [], unique_cpu.by_sorting
    fills, fill_table = [], cpu_table.fill_table
    monkeypatch.setattr(
        unique_cpu, "by_sorting", lambda *a: sorted_whole.append(1) or by_sorting(*a)
    )
    monkeypatch.setattr(cpu_table, "fill_table", lambda *a: fills.append(1) or fill_table(*a))
    check(cpu, mostly_zero(300_000, share), return_counts=True)
    assert (bool(sorted_whole), len(fills) == 1) == (sorts, sorts)

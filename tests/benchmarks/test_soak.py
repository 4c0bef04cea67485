import shlex

import numpy as np
import pytest

import opframe
from benchmarks import soak, soak_cases


def test_workers_run_the_cases_asked_for(backend, capsys):
    assert soak.main(["shard_index", "--backend", backend.name, "--cases", "100"]) == 0
    totals = capsys.readouterr().out.splitlines()[-2].split()
    cases, refused = int(totals[2]), int(totals[4])
    assert cases >= 100
    assert 0 < refused < cases


def test_no_op_mismatches(backend):
    batches = [soak_cases.play([op], backend.name, 0, 0, 0) for op in opframe.list_ops()]
    assert [verdict.mismatch for batch in batches for verdict in batch if verdict.mismatch] == []


@pytest.fixture
def wrong_on_extremes(scratch_registry):
    """An op that is right on its samples, so that only a spoilt case can show its fault."""

    def samples(dtype, rng):
        return [{"x": rng.integers(0, 9, 4).astype(dtype)} for _ in range(100)]

    opframe.define_op("same", inputs=["x"], meta=lambda x: x, reference=np.copy, samples=samples)
    opframe.register_kernel("same", "cpu", ["int64"])(lambda ctx, x: x.data.clip(-9, 9))


def test_a_mismatch_fails_with_a_command_that_repeats_it(wrong_on_extremes, capsys):
    assert soak.main(["same", "--seed", "4", "--batch", "2"]) == 1
    first = capsys.readouterr().out.splitlines()[:4]
    assert first[0].startswith("MISMATCH: out[")
    assert "x holds" in first[2]
    assert soak.main(shlex.split(first[3])[4:]) == 1
    assert capsys.readouterr().out.splitlines()[:4] == first


@pytest.mark.parametrize(("bytes_per_report", "status"), [(0, 0), (soak.MAX_GROWTH // 4, 1)])
def test_growing_memory_fails(monkeypatch, bytes_per_report, status):
    def reports(options, ops, tally):
        for n in range(options.cases // 1000):
            yield soak.Report(
                {n: [soak_cases.Verdict("shard_index")] * 1000}, 1, (2**28, n * bytes_per_report)
            )

    monkeypatch.setattr(soak, "reports", reports)
    assert soak.main(["shard_index", "--cases", "20000"]) == status

import os
import time

import pytest

from benchmarks import suites, workers
from benchmarks.__main__ import growing_run, main
from benchmarks.machine import CPU
from benchmarks.results import Run


def test_the_command_runs_what_is_selected_and_saves_it(tmp_path):
    options = ["--backend", "cpu", "--only", "noth*", "--no-peers", "--json-only"]
    assert main([*options, "--compilers", "2", "--out", str(tmp_path)]) == 0
    (row,) = Run.model_validate_json((tmp_path / "cpu-table.json").read_bytes()).rows
    assert (row.name, row.peers) == ("nothing", [])
    assert row.us > 0


def test_a_pattern_that_matches_nothing_is_an_error(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["--backend", "cpu", "--only", "mdoe", "--out", str(tmp_path)])
    assert "mdoe" in capsys.readouterr().err


def misbehave(job, names):
    """Stands in for `suites.measure` in a worker, and does as each name says."""
    empty = Run(backend="cpu", suite="table", device="Card", bandwidth=1, cache_bytes=1)
    yield empty
    for name in names:
        if name == "crash":
            os._exit(7)
        yield Run.model_validate(empty.model_dump() | {"rows": [{"name": name, "us": os.getpid()}]})
        if name == "give up":
            return


def test_a_worker_that_crashes_or_gives_up_loses_no_other_row(monkeypatch):
    monkeypatch.setattr(suites, "measure", misbehave)
    names = ["a", "crash", "b", "give up", "c"]
    *_, run = growing_run(suites.Job("table", "cpu", ()), names)
    assert [row.name for row in run.rows] == names
    assert [row.error for row in run.rows] == ["", "the process ended with status 7", "", "", ""]
    assert len({row.us for row in run.timed}) == 3


def test_a_worker_that_hangs_is_lost():
    pipe, _far_end = workers.SPAWN.Pipe(duplex=False)
    assert workers.receive(pipe, None, limit=0) == workers.Lost("no result after 0 s")


def test_a_worker_that_cannot_start_ends_the_run():
    with pytest.raises(SystemExit, match="did not start"):
        next(workers.supervise(time.sleep, ["not a number"], limit=600))


def test_a_worker_stops_once_its_device_is_unusable(monkeypatch, scratch_registry):
    def dead(machine, result=None):
        raise RuntimeError("an illegal memory access was encountered")

    monkeypatch.setattr(suites, "steady_malloc", lambda: None)
    monkeypatch.setattr(CPU, "bandwidth", 1e9)
    monkeypatch.setattr(CPU, "wait", dead)
    _, only = suites.measure(suites.Job("table", "cpu", ()), ["nothing", "call/add"])
    assert "illegal memory access" in only.rows[0].error

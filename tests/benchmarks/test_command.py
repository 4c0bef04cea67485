import pytest

from benchmarks.__main__ import main
from benchmarks.machine import CPU
from benchmarks.results import Run


@pytest.fixture(autouse=True)
def leave_malloc_alone(monkeypatch):
    monkeypatch.setattr("benchmarks.__main__.steady_malloc", lambda: None)


def test_the_command_runs_what_is_selected_and_saves_it(tmp_path, monkeypatch, scratch_registry):
    monkeypatch.setattr(CPU, "copy_bytes", 2**16)
    monkeypatch.setattr(CPU, "seconds_per_figure", 1e-3)
    options = ["--backend", "cpu", "--only", "noth*", "--no-peers", "--json-only"]
    assert main([*options, "--out", str(tmp_path)]) == 0
    (row,) = Run.model_validate_json((tmp_path / "cpu-table.json").read_bytes()).rows
    assert (row.name, row.peers) == ("nothing", [])
    assert row.us > 0


def test_a_pattern_that_matches_nothing_is_an_error(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["--backend", "cpu", "--only", "mdoe", "--out", str(tmp_path)])
    assert "mdoe" in capsys.readouterr().err

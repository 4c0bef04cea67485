import pytest

torch = pytest.importorskip("torch", minversion="2.10")

from benchmarks import programs, savings  # noqa: E402


def test_every_call_that_the_rules_are_fitted_to_can_be_taken(capsys):
    points = savings.prepare("cpu", [1024], ["*"])
    verdicts = [savings.measure(point, "cpu", budget=0) for point in points]
    assert len(verdicts) > 50
    assert [line for line in verdicts if "cannot" in line] == []


def test_a_program_is_checked_and_timed_each_way():
    pytest.importorskip("transformers")
    times = programs.measure(programs.prepare("moe-training", "cpu", small=True), rounds=1)
    assert list(times) == ["torch", "accelerate", "accelerate and experts"]
    assert programs.summary("moe-training", times).splitlines()[0].endswith("1.00x")


def test_a_way_that_gives_another_result_stops_the_run(monkeypatch):
    results = iter([torch.ones(2), torch.zeros(2)])
    monkeypatch.setitem(programs.PROGRAMS, "drifting", lambda _: programs.Program(results.__next__))
    with pytest.raises(SystemExit, match="the result of accelerate is off by 1"):
        programs.prepare("drifting", "cpu", small=True)

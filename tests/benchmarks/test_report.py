import re
import shutil

import pytest

from benchmarks import report, tables
from benchmarks.cliffs import ELEMENTS, SHUFFLED, find_cliffs
from benchmarks.results import PeerFigure, Position, Row, Run, merge


def make_run(*rows, suite="table", device="Card"):
    return Run(
        backend="cuda", suite=suite, device=device, bandwidth=1e12, cache_bytes=2**25, rows=rows
    )


def point(n, us, peer_us):
    return Row(
        name=str(n),
        us=us,
        bytes=4 * n,
        elements=n,
        peers=[PeerFigure(name="torch", us=peer_us), PeerFigure(name="cupy", skipped="absent")],
        position=Position(op="mode", axis=ELEMENTS, line="few", x=n),
    )


@pytest.mark.parametrize(
    ("points", "cliffs"),
    [
        ([point(2**20, 111, 100)], [str(2**20)]),
        ([point(2**20, 109, 100)], []),
        ([point(2**20 - 1, 500, 100)], []),
        ([point(10**7, 10, 999), point(10**8, 121, 999)], [str(10**8)]),
        ([point(10**7, 10, 999), point(10**8, 119, 999)], []),
        ([point(10**6, 1, 999), point(10**7, 99, 999)], []),  # the first is in the cache
    ],
)
def test_cliffs_are_found_on_the_far_side_of_each_rule(points, cliffs):
    assert [name for name, _ in find_cliffs(make_run(*points, suite="sweep"))] == cliffs


def test_an_order_is_named_if_it_costs_over_half_as_much_again_as_its_shuffle():
    times = {"op/a/sorted": 151, "op/a/ramp": 149, "op/a/blocked": 10}
    rows = [Row(name=name, us=us) for name, us in times.items()]
    rows += [Row(name=name + SHUFFLED, us=100) for name in times]
    rows += [Row(name="op/b/ramp", us=9), Row(name=f"op/b/ramp{SHUFFLED}", error="wrong")]
    run = make_run(*rows, suite="orders")
    assert list(find_cliffs(run)) == [("op/a/sorted", "1.51 times the time of its shuffle")]
    assert "| op/a/sorted | 1.51 times" in tables.details(run)
    assert "| op/a | sorted | 151 | 100 | 1.51 | 151 |" in tables.details(run)


def test_the_headline_spans_an_ops_large_workloads_and_alone_has_the_calls():
    def row(name, us, size):
        peers = [PeerFigure(name="torch", us=60)]
        return Row(name=name, us=us, bytes=size, floor_us=10, peers=peers)

    large = tables.MIN_LARGE_BYTES
    run = make_run(
        row("op/a", 20, large), row("op/b", 30, large), row("op/c", 1, 9), row("call/add", 7, 9)
    )
    assert "| op | 2 | 2.0 to 3.0 | 2.0 to 3.0 |" in tables.headline(run)
    assert "| call/add | 7.0 |  | torch 60.0 |" in tables.headline(run)
    assert "call/add" not in tables.details(run)


def test_a_later_row_replaces_an_earlier_one_with_its_peers():
    old = make_run(Row(name="a", us=1, peers=[PeerFigure(name="torch", us=2)]), Row(name="b", us=3))
    (merged,) = merge([old, make_run(Row(name="a", us=4))])
    assert [(row.name, row.us, row.peers) for row in merged.rows] == [("a", 4, []), ("b", 3, [])]


def test_runs_from_two_devices_are_not_merged():
    with pytest.raises(ValueError, match="Card and Other"):
        merge([make_run(), make_run(device="Other")])


def test_tables_and_charts_are_drawn_from_saved_json(tmp_path):
    missed = Row(name="a", us=20, target_us=10, peers=[PeerFigure(name="jax", skipped="absent")])
    make_run(missed, Row(name="b", error="wrong")).save(tmp_path)
    make_run(point(2**20, 200, 100), suite="sweep").save(tmp_path)
    report.main([*map(str, tmp_path.glob("*.json")), "--out", str(tmp_path / "out")])

    table = (tmp_path / "out/cuda-table.md").read_text(encoding="utf-8")
    for words in ("10.0 (missed)", "b failed", "Skipped jax on a: absent"):
        assert words in table
    assert "2.00 times the time of torch" in (tmp_path / "out/cuda-sweep.md").read_text("utf-8")
    assert {p.stem for p in tmp_path.glob("out/*.png")} == {"cuda-table", "cuda-sweep"}


def sections(docs):
    """The text of each generated section, and under None that of the rest, by page."""
    found = {}
    for page in docs.glob("benchmark*.md"):
        parts = re.split(r"<!-- (\S+) -->(.*?)<!-- end -->", page.read_text("utf-8"), flags=re.S)
        found[page.name, None] = parts[::3]
        found |= {(page.name, n): text for n, text in zip(parts[1::3], parts[2::3], strict=True)}
    return found


@pytest.mark.parametrize("suite", ["table", "sweep", "orders", "startup"])
def test_refreshing_the_docs_replaces_only_that_backend_and_suite(tmp_path, suite, monkeypatch):
    monkeypatch.setattr(report, "save_chart", lambda run, file: None)
    for page in report.DOCS.glob("benchmark*.md"):
        shutil.copy(page, tmp_path)
    before = sections(tmp_path)
    for device in ("First card", "Second card"):
        report.update_docs(make_run(Row(name="a", us=1), suite=suite, device=device), tmp_path)
    changed = {key: text for key, text in sections(tmp_path).items() if text != before[key]}
    pages = ["benchmark-tables.md", *["benchmark.md"] * (suite == "table")]
    assert set(changed) == {(page, f"cuda-{suite}") for page in pages}
    assert all("Second card" in text and "First card" not in text for text in changed.values())

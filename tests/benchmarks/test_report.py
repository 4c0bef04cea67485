import shutil

import pytest

from benchmarks import report
from benchmarks.cliffs import ELEMENTS, find_cliffs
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


def test_refreshing_the_docs_replaces_only_that_section(tmp_path):
    page = tmp_path / "benchmark.md"
    shutil.copy(report.DOCS / page.name, page)
    before = page.read_text(encoding="utf-8")
    for name in ("first-op", "second-op"):
        report.update_docs(make_run(Row(name=name, us=1), suite="startup"), tmp_path)
    after = page.read_text(encoding="utf-8")
    assert "second-op" in after and "first-op" not in after
    assert after.partition("<!-- cuda-startup")[0] == before.partition("<!-- cuda-startup")[0]
    assert after.count("<!-- end -->") == before.count("<!-- end -->")

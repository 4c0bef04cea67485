"""A run as Markdown."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from .cliffs import find_cliffs, group
from .results import Row, Run
from .startup import EMPTY_CACHE_LIMIT_US


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 0.1 else "<0.1"


def against(value: float, limit: float | None, text: str) -> str:
    """The text, marked if the value is over its limit."""
    return f"**{text} (missed)**" if limit and value > limit else text


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A heading that ends in a colon is that of a column of numbers."""
    rule = ["--:" if title.endswith(":") else "---" for title in header]
    lines = [[title.rstrip(":") for title in header], rule, *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def workload_cells(row: Row) -> list[str]:
    best = row.best_peer
    ranked = sorted((peer.us, peer.name) for peer in row.peers if peer.us)
    peers = [f"{name} {number(us)}" for us, name in ranked]
    return [
        row.name,
        number(row.us),
        against(row.us, row.target_us, number(row.target_us)) if row.target_us else "",
        number(row.floor_us) if row.floor_us >= 1 else "",
        f"{best[1] / row.us:.2f}" if best else "",
        ", ".join(peers),
        against(row.scratch, row.scratch_limit, f"{row.scratch / 2**20:.1f}"),
    ]


def workloads(run: Run) -> list[str]:
    header = ["Workload", "opframe, µs:", "Target:", "Floor:", "Speed-up:", "Peers, best first"]
    rows = [workload_cells(row) for row in run.rows if not row.error]
    return [table([*header, "Scratch, MiB:"], rows)]


def sweep(run: Run) -> list[str]:
    count = sum(len(line) for lines in group(run).values() for line in lines.values())
    compared = sum(1 for row in run.rows if row.best_peer)
    faults = list(find_cliffs(run)) + [
        (row.name, f"{row.scratch / 2**20:.0f} MiB of scratch")
        for row in run.rows
        if row.scratch > row.scratch_limit
    ]
    broken = len({name for name, _ in faults})
    summary = f"Points: {count}. With a peer: {compared}. Breaking a rule: {broken}."
    return [summary, table(["Point", "What it takes"], faults)] if faults else [summary]


def startup(run: Run) -> list[str]:
    def seconds(us: float, limit: float | None) -> str:
        return against(us, limit, f"{us / 1e6:.2f}") if us else ""

    rows = [
        [
            row.name,
            seconds(row.empty_cache_us, EMPTY_CACHE_LIMIT_US),
            seconds(row.us, row.target_us),
        ]
        for row in run.rows
        if not row.error
    ]
    return [table(["First result", "Empty cache, s:", "Warm cache, s:"], rows)]


def omissions(run: Run) -> str:
    skipped = defaultdict(list)
    for row in run.rows:
        for peer in row.peers:
            if peer.skipped:
                skipped[peer.name, peer.skipped].append(row.name)
    lines = [f"- **{row.name} failed**: `{row.error}`" for row in run.rows if row.error]
    for (name, reason), rows in skipped.items():
        more = f" and {len(rows) - 1} more" if len(rows) > 1 else ""
        lines.append(f"- Skipped {name} on {rows[0]}{more}: {reason}.")
    return "\n".join(lines)


def markdown(run: Run) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in run.versions.items())
    setting = f"{run.device}, copying {run.bandwidth / 1e9:,.0f} GB/s. With {versions}."
    body = {"table": workloads, "sweep": sweep, "startup": startup}[run.suite](run)
    return "\n\n".join(filter(None, [setting, *body, omissions(run)])) + "\n"

"""A run as Markdown."""

from collections import defaultdict
from collections.abc import Sequence

from .cliffs import beside_shuffles, find_cliffs
from .results import Row, Run
from .startup import EMPTY_CACHE_LIMIT_US
from .workloads import CALLS

# The headline sums up the workloads that move at least this much, and so show the kernels.
MIN_LARGE_BYTES = 2**23


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 0.1 else "<0.1"


def against(value: float, limit: float | None, text: str) -> str:
    """The text, marked if the value is over its limit."""
    return f"**{text} (missed)**" if limit and value > limit else text


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A heading that ends in a colon is that of a column of numbers. No rows, no table."""
    rule = ["--:" if title.endswith(":") else "---" for title in header]
    lines = [[title.rstrip(":") for title in header], rule, *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines) if rows else ""


def target_cell(row: Row) -> str:
    return against(row.us, row.target_us, number(row.target_us)) if row.target_us else ""


def peers_cell(row: Row) -> str:
    ranked = sorted((peer.us, peer.name) for peer in row.peers if peer.us)
    return ", ".join(f"{name} {number(us)}" for us, name in ranked)


def workload_cells(row: Row) -> list[str]:
    best = row.best_peer
    return [
        row.name,
        number(row.us),
        target_cell(row),
        number(row.floor_us) if row.floor_us >= 1 else "",
        f"{best[1] / row.us:.2f}" if best else "",
        peers_cell(row),
        against(row.scratch, row.scratch_limit, f"{row.scratch / 2**20:.1f}"),
    ]


def workloads(run: Run) -> list[str]:
    header = ["Workload", "opframe, µs:", "Target:", "Floor:", "Speed-up:", "Peers, best first"]
    rows = [workload_cells(row) for row in run.timed if row.family != CALLS]
    return [table([*header, "Scratch, MiB:"], rows)]


def calls(run: Run) -> str:
    rows = [
        [row.name, number(row.us), target_cell(row), peers_cell(row)]
        for row in run.timed
        if row.family == CALLS
    ]
    return table(["Way of calling", "opframe, µs:", "Target:", "Peers, best first"], rows)


def span(values: Sequence[float]) -> str:
    ends = (f"{end(values):.1f}" for end in (min, max)) if values else ()
    return " to ".join(dict.fromkeys(ends))


def by_op(run: Run) -> str:
    large = defaultdict(list)
    for row in run.timed:
        if row.bytes >= MIN_LARGE_BYTES:
            large[row.family].append(row)
    rows = [
        [
            op,
            str(len(rows)),
            span([row.best_peer[1] / row.us for row in rows if row.best_peer]),
            span([row.us / row.floor_us for row in rows]),
        ]
        for op, rows in large.items()
    ]
    return table(["Op", "Large workloads:", "Speed-up over the best peer:", "Time / floor:"], rows)


def sweep(run: Run) -> list[str]:
    compared = sum(1 for row in run.rows if row.best_peer)
    faults = list(find_cliffs(run)) + [
        (row.name, f"{row.scratch / 2**20:.0f} MiB of scratch")
        for row in run.rows
        if row.scratch > row.scratch_limit
    ]
    broken = len({name for name, _ in faults})
    summary = f"Points: {len(run.timed)}. With a peer: {compared}. Breaking a rule: {broken}."
    return [summary, table(["Point", "What it takes"], faults)]


def orders(run: Run) -> list[str]:
    """The broken rules, then for each workload the order that costs most beside its shuffle."""
    pairs = defaultdict(list)
    for row, shuffled in beside_shuffles(run):
        workload, _, order = row.name.rpartition("/")
        pairs[workload].append((row.us / shuffled.us, order, row.us, shuffled.us))
    rows = []
    for workload, figures in pairs.items():
        ratio, order, us, shuffled_us = max(figures)
        slowest = max(max(figure[2:]) for figure in figures)
        times = map(number, (us, shuffled_us))
        rows.append([workload, order, *times, f"{ratio:.2f}", number(slowest)])
    header = ["Workload", "Worst order", "µs:", "Shuffled:", "Ratio:", "Slowest of all, µs:"]
    return [*sweep(run), table(header, rows)]


def startup(run: Run) -> list[str]:
    def seconds(us: float, limit: float | None) -> str:
        return against(us, limit, f"{us / 1e6:.2f}") if us else ""

    rows = [
        [
            row.name,
            seconds(row.empty_cache_us, EMPTY_CACHE_LIMIT_US),
            seconds(row.us, row.target_us),
        ]
        for row in run.timed
    ]
    return [table(["First result", "Empty cache, s:", "Warm cache, s:"], rows)]


def omissions(run: Run) -> str:
    skipped = defaultdict(list)
    for row in run.rows:
        for peer in row.peers:
            if peer.skipped:
                skipped[peer.name, peer.skipped].append(row.name)
    lines = [f"- **{row.name} failed**: `{row.error}`" for row in run.rows if row.error]
    lines += [f"- Skipped {row.name}: {row.skipped}." for row in run.rows if row.skipped]
    for (name, reason), rows in skipped.items():
        more = f" and {len(rows) - 1} more" if len(rows) > 1 else ""
        lines.append(f"- Skipped {name} on {rows[0]}{more}: {reason}.")
    return "\n".join(lines)


def setting(run: Run) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in run.versions.items())
    return f"{run.device}, copying {run.bandwidth / 1e9:,.0f} GB/s. With {versions}."


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"


def headline(run: Run) -> str:
    """What a run of the table comes to, and the calls, which `details` leaves out."""
    return paragraphs(setting(run), by_op(run), calls(run))


def details(run: Run) -> str:
    body = {"table": workloads, "sweep": sweep, "orders": orders, "startup": startup}[run.suite]
    return paragraphs(setting(run), *body(run), omissions(run))

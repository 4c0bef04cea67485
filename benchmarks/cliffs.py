"""The rules that the points of the sweeps are held to."""

from collections import defaultdict
from collections.abc import Iterator

from .results import Row, Run

ELEMENTS = "elements"  # the axis along which only the size changes
SHUFFLED = "/shuffled"  # ends the name of the same values in a random order

# From this many elements, opframe takes at most this share of the best eager peer's time.
MIN_COMPARED_ELEMENTS = 2**20
MAX_PEER_RATIO = 1.1
# Past the caches, up to ten times the input costs at most 1.2 times as much per element.
MAX_SIZE_RATIO = 10
MAX_GROWTH = 1.2
# No order of some values costs more than this many times a shuffle of them.
MAX_ORDER_RATIO = 1.5

Lines = dict[str, list[tuple[int, Row]]]


def group(run: Run) -> dict[tuple[str, str], Lines]:
    """The timed points by (op, axis), then by line, as (x, row) in order of x."""
    panels: dict[tuple[str, str], Lines] = defaultdict(lambda: defaultdict(list))
    for row in run.timed:
        if at := row.position:
            line = panels[at.op, at.axis][at.line]
            line.append((at.x, row))
            line.sort(key=lambda point: point[0])
    return dict(sorted(panels.items()))


def beside_shuffles(run: Run) -> list[tuple[Row, Row]]:
    """Each timed order with the shuffle of its values."""
    rows = {row.name: row for row in run.timed}
    return [(row, rows[name + SHUFFLED]) for name, row in rows.items() if name + SHUFFLED in rows]


def find_cliffs(run: Run) -> Iterator[tuple[str, str]]:
    """Each point that breaks a rule, and how."""
    for row, shuffled in beside_shuffles(run):
        if row.us > MAX_ORDER_RATIO * shuffled.us:
            yield row.name, f"{row.us / shuffled.us:.2f} times the time of its shuffle"
    for row in run.rows:
        if row.elements >= MIN_COMPARED_ELEMENTS and row.best_peer:
            peer, us = row.best_peer
            if row.us > MAX_PEER_RATIO * us:
                yield row.name, f"{row.us / us:.2f} times the time of {peer}"
    for (_, axis), lines in group(run).items():
        if axis == ELEMENTS:
            for line in lines.values():
                yield from find_jumps([p for p in line if p[1].bytes > run.cache_bytes])


def find_jumps(line: list[tuple[int, Row]]) -> Iterator[tuple[str, str]]:
    for index, (m, large) in enumerate(line):
        for n, small in line[:index]:
            size, time = m / n, large.us / small.us
            if size <= MAX_SIZE_RATIO and time > MAX_GROWTH * size:
                yield large.name, f"{time:.1f} times the time for {size:.1f} times the input"
                break

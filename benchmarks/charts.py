"""A run as a picture."""

import math
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter

from .cliffs import Lines, find_cliffs, group
from .results import Run

OURS, PEER, FAULT = "#1f6fd0", "#8a8f98", "#d62728"
LINE_COLOURS = [OURS, "#e08a00", "#2a9d5c", "#9457c9", "#17a5b5", "#8c564b", "#d95fa8"]
SWEEP_COLUMNS = 2
DPI = 110


def plain_number(value: float, position: int) -> str:
    return f"{value:,.10g}"


def style(axes: Any) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8e8e8", linewidth=0.8)
    axes.set_axisbelow(True)
    axes.set_xscale("log")
    axes.xaxis.set_minor_formatter(NullFormatter())


def draw_table(run: Run) -> Figure:
    """One line a workload, from the best peer's time to opframe's, with the floor beyond."""
    rows = run.timed
    figure = Figure(figsize=(9, 1.3 + 0.24 * len(rows)), layout="constrained")
    axes = figure.subplots()
    style(axes)
    for y, row in enumerate(rows):
        axes.plot(row.us, y, "o", color=OURS, zorder=3, label="opframe")
        if row.floor_us >= 1:
            axes.plot(row.floor_us, y, "|", color="black", ms=11, zorder=4, label="memory floor")
        if row.best_peer:
            name, us = row.best_peer
            axes.plot([row.us, us], [y, y], color="#c9ced6", linewidth=2)
            axes.plot(us, y, "o", color=PEER, label="best peer, and opframe's speed-up over it")
            axes.annotate(
                f"{us / row.us:.1f}\N{MULTIPLICATION SIGN} {name.split()[0]}",
                (max(us, row.us, row.floor_us), y),
                xytext=(8, -3),
                textcoords="offset points",
                fontsize=8.5,
            )
    axes.set_yticks(range(len(rows)), [row.name for row in rows], fontsize=9)
    axes.set(ylim=(len(rows), -1), xlabel="µs per call (less is better)", title=run.device)
    axes.set_xlim(right=axes.get_xlim()[1] * 3)  # room for the labels
    axes.xaxis.set_major_formatter(plain_number)
    handles, labels = axes.get_legend_handles_labels()
    legend = dict(zip(labels, handles, strict=True))
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=3, frameon=False)
    return figure


def draw_lines(axes: Any, lines: Lines, cliffs: set[str]) -> None:
    for index, (label, line) in enumerate(lines.items()):
        colour = LINE_COLOURS[index % len(LINE_COLOURS)]
        xs = [x for x, _ in line]
        peers = [row.best_peer[1] if row.best_peer else float("nan") for _, row in line]
        axes.plot(xs, [row.us for _, row in line], ".-", color=colour, label=label)
        axes.plot(xs, peers, "--", color=colour, linewidth=1, alpha=0.7)
        for x, row in line:
            if row.name in cliffs:
                axes.plot(x, row.us, "o", color=FAULT, fillstyle="none", ms=10)
    axes.legend(fontsize=7.5, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def draw_sweep(run: Run) -> Figure:
    panels = group(run)
    height = -(-len(panels) // SWEEP_COLUMNS)
    figure = Figure(figsize=(12, 0.8 + 2.7 * height), layout="constrained")
    cliffs = {name for name, _ in find_cliffs(run)}
    for index, ((op, axis), lines) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(height, SWEEP_COLUMNS, index)
        style(axes)
        axes.set(title=op, xlabel=axis, ylabel="µs per call", yscale="log")
        axes.yaxis.set(major_formatter=plain_number, minor_formatter=NullFormatter())
        draw_lines(axes, lines, cliffs)
        axes.set_ylim(bottom=10 ** math.floor(math.log10(axes.get_ylim()[0])))  # for a second tick
    key = [
        Line2D([], [], color="black", marker=".", label="opframe"),
        Line2D([], [], color="black", ls="--", linewidth=1, label="best eager peer"),
        Line2D([], [], color=FAULT, marker="o", fillstyle="none", ls="", label="breaks a rule"),
    ]
    figure.legend(handles=key, loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle(run.device)
    return figure


def save_chart(run: Run, file: Path) -> None:
    draw = {"table": draw_table, "sweep": draw_sweep}.get(run.suite)
    if draw and run.timed:
        draw(run).savefig(file, dpi=DPI)

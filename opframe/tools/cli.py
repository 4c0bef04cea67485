"""The `opframe` command. The backends are imported only by the subcommands that use them."""

import faulthandler
import os
import runpy
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.dtypes import as_dtype
from ..core.errors import OpError
from ..registry import lookup
from ..registry.loader import load_ops
from .accelerate import run_accelerated
from .describe import page, table
from .port.command import port

if TYPE_CHECKING:
    from .check.outcome import Outcome

app = typer.Typer(
    help="List, check, time and port opframe's ops, and run torch programs on them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Sources = Annotated[
    list[Path] | None,
    typer.Option(
        "--ops",
        exists=True,
        metavar="PATH",
        help="Your own ops: a folder with a registry.yaml, or a .py file that defines them.",
    ),
]


def load(sources: list[Path] | None) -> list[str]:
    """The names of the ops that the sources add; with no sources, of all ops."""
    if not sources:
        return lookup.list_ops()
    before = dict(lookup.all_ops())
    for source in sources:
        if source.suffix == ".py":
            sys.path.insert(0, str(source.resolve().parent))  # As Python does for a script.
            runpy.run_path(str(source.resolve()))
        else:
            load_ops(source, override=True)
    added = sorted(name for name, op in lookup.all_ops().items() if before.get(name) is not op)
    if not added:
        raise typer.BadParameter(f"no op is defined in {shlex.join(map(str, sources))}")
    return added


@app.command("list")
def list_command(sources: Sources = None) -> None:
    """List ops, with the dtypes of their kernels on each backend."""
    typer.echo(table([lookup.find(name) for name in load(sources)]))


@app.command()
def show(op: Annotated[str, typer.Argument(metavar="OP")], sources: Sources = None) -> None:
    """Show an op's signature, its declaration and where its kernels are."""
    load(sources)
    typer.echo(page(lookup.find(op)))


@app.command()
def doctor() -> None:
    """Show versions, devices and the cache, try each backend, and say what to install."""
    from .doctor import examine

    healthy = True
    for finding in examine():
        typer.secho(f"{finding.subject:<16}{finding.text}", fg="red" if finding.broken else None)
        healthy = healthy and not finding.broken
    raise typer.Exit(0 if healthy else 1)


@app.command()
def check(
    ops: Annotated[
        list[str] | None,
        typer.Argument(metavar="[OP]...", help="By default, every op of --ops, or else every op."),
    ] = None,
    sources: Sources = None,
    backend: Annotated[list[str] | None, typer.Option(help="Only cpu, or only cuda.")] = None,
    dtype: Annotated[list[str] | None, typer.Option(help="Only this dtype's kernels.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the samples.")] = 0,
    tolerance: Annotated[
        float | None, typer.Option(min=0, help="Relative, for floats; 0 asks for the same bits.")
    ] = None,
    stand_in: Annotated[
        bool, typer.Option("--stand-in", help="Test CUDA kernels as a machine with no GPU does.")
    ] = False,
) -> None:
    """Test each kernel against its op's reference. Exits with 1 if any fails."""
    from .check.checker import check_kernels

    faulthandler.enable(sys.__stderr__ or 2)  # A kernel that crashes the process is named.
    loaded = load(sources)
    names = [lookup.find(name).name for name in ops or loaded]
    if dtype and not ops:  # Ops that were not named need not have this dtype.
        wanted = {str(as_dtype(name)) for name in dtype}
        names = [n for n in names if wanted & {d for _, d in lookup.list_kernels(n)}] or names
    passed = failed = skipped = 0
    for name in names:
        for outcome in check_kernels(name, backend or (), dtype or (), seed, tolerance, stand_in):
            colour = "red" if outcome.failure else "yellow" if outcome.skipped else None
            typer.secho(str(outcome), fg=colour)
            if outcome.failure:
                typer.echo(f"  repeat: {command_to_repeat(outcome, sources or [])}")
            failed += bool(outcome.failure)
            passed += bool(outcome.runs and not outcome.failure)
            skipped += bool(outcome.skipped)
    typer.echo(f"{passed} passed, {failed} failed, {skipped} skipped in whole or in part")
    raise typer.Exit(1 if failed else 0)


@app.command()
def bench(
    ops: Annotated[
        list[str] | None,
        typer.Argument(metavar="[OP]...", help="By default, every op of --ops, or else every op."),
    ] = None,
    sources: Sources = None,
    backend: Annotated[
        list[str] | None, typer.Option(help="By default, each that can run.")
    ] = None,
    dtype: Annotated[list[str] | None, typer.Option(help="By default float32, or int64.")] = None,
    elements: Annotated[
        int | None, typer.Option(min=1, help="In the inputs: 2^23 on the CPU, 2^26 on a GPU.")
    ] = None,
) -> None:
    """Time ops on their samples scaled up. Exits with 1 if one is wrong or cannot be timed."""
    from .bench import report

    loaded = load(sources)
    found = [lookup.find(name) for name in ops or loaded]
    timed = [report(op, backend or (), dtype or (), elements, typer.echo) for op in found]
    raise typer.Exit(0 if all(timed) else 1)


app.command()(port)


@app.command(context_settings={"allow_interspersed_args": False})
def accelerate(
    script: Annotated[Path, typer.Argument(exists=True, dir_okay=False, metavar="SCRIPT")],
    args: Annotated[list[str] | None, typer.Argument(metavar="[ARGS]...")] = None,
    sources: Sources = None,
    always: Annotated[bool, typer.Option("--always", help="Also where torch is quicker.")] = False,
) -> None:
    """Run a Python script with opframe's kernels behind torch's functions, and report at exit."""
    if sources:
        load(sources)
    run_accelerated(script, args or [], always)


def command_to_repeat(outcome: "Outcome", sources: list[Path]) -> str:
    words = ["opframe", "check", outcome.op.name]
    for source in sources:
        words += ["--ops", os.fspath(source)]
    for name, value in outcome.options.items():
        words.append(f"--{name.removesuffix('s').replace('_', '-')}")
        if value is not True:
            words.append(value[0] if isinstance(value, list) else str(value))
    return shlex.join(words)


def main() -> None:
    try:
        app(prog_name="opframe")
    except OpError as error:
        typer.secho(f"error: {error}", fg="red", err=True)
        sys.exit(2)

"""The `opframe port` command."""

import enum
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from ...core.errors import OpError
from ...registry.loader import folder_of
from ...registry.lookup import all_ops
from . import entry, installed, registry_text
from .errors import PortError
from .paddle_files import PaddleFiles, PaddleOp
from .plan import Plan, check_loads


class Reference(enum.StrEnum):
    NUMPY = "numpy"
    PADDLE = "paddle"


def port(
    source: Annotated[
        Path,
        typer.Option("--from", help="Paddle's paddle/phi/ops/yaml folder, or one YAML file."),
    ],
    op: Annotated[str | None, typer.Argument(help="The op's name in Paddle's YAML.")] = None,
    target: Annotated[
        Path | None, typer.Option("--to", help="The folder to get registry.yaml and kernels/.")
    ] = None,
    every_op: Annotated[bool, typer.Option("--all", help="Port every op that can be.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would result.")] = False,
    reference: Annotated[
        Reference, typer.Option(help="Leave a gap in reference.py, or call the installed Paddle.")
    ] = Reference.NUMPY,
) -> None:
    """Write the registry entry and the op folder for an op that Paddle declares."""
    if (op is None) != every_op:
        raise typer.BadParameter("give either the name of an op or --all")
    if target is None and not dry_run:
        raise typer.BadParameter("give --to with the folder to write in, or --dry-run")
    calls_paddle = reference is Reference.PADDLE
    if calls_paddle and not installed.has_paddle():
        raise typer.BadParameter("--reference paddle needs Paddle: pip install '.[paddle]'")
    try:
        files = PaddleFiles(source.expanduser())
        plan = None if target is None else Plan(folder_of(target), calls_paddle)
        lines = plan_all(files, plan) if op is None else plan_one(files.op(op), files, plan)
        if plan is not None and plan.entries:
            lines += carry_out(plan, dry_run)
        elif not dry_run:
            raise PortError("\n".join(["no op could be ported", *lines]))
    except OpError as error:
        typer.echo(f"opframe port: {error}", err=True)
        raise typer.Exit(1) from None
    typer.echo("\n".join(lines))


def translate(op: PaddleOp, files: PaddleFiles) -> entry.Port:
    try:
        result = entry.translate(op, files)
        if installed.has_paddle():
            installed.complete(result)
        check_loads(result)
    except PortError as error:
        raise PortError(f"{op.name}, in {op.path}: {error}") from None
    return result


def plan_one(op: PaddleOp, files: PaddleFiles, plan: Plan | None) -> list[str]:
    result = translate(op, files)
    if plan is not None:
        plan.add(result)
    notes = [*result.notes, *filter(None, [result.lost_backward])]
    if (taken := all_ops().get(result.entries[0].name)) and not taken.gives_way:
        notes.append("opframe has an op of this name; load yours with override=True")
    lines = registry_text.blocks({each.name: each.fields for each in result.entries}, 2, 2)
    return [f"From {op.path}:", *lines, "", *(f"Note: {note}." for note in notes)]


def plan_all(files: PaddleFiles, plan: Plan | None) -> list[str]:
    lines = []
    loading: Counter[Path] = Counter()
    for op in files.ops:
        try:
            if (first := files.op(op.name)) is not op:
                raise PortError(f"{op.name}, in {op.path}: {first.path} has an op of that name")
            result = translate(op, files)
            if result.lost_backward:
                lines.append(f"{op.name}: {result.lost_backward}")
            if plan is not None:
                plan.add(result)
            loading[op.path] += 1
        except PortError as error:
            lines.append(f"skipped: {error}")
    for path, total in Counter(op.path for op in files.ops).items():
        name = path.relative_to(files.source) if files.source.is_dir() else path.name
        lines.append(f"{name}: {loading[path]} of {total} ops give an entry that loads")
    return lines


def carry_out(plan: Plan, dry_run: bool) -> list[str]:
    what = f"{plan.registry} and {len(plan.files)} files under {plan.root / 'kernels'}"
    if dry_run:
        plan.new_registry()
        return [f"Would write {what}."]
    plan.save()
    return [f"Wrote {what}.", f"Fill each TODO(port), then run: opframe check --ops {plan.root}"]

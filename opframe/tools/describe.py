"""Ops as text, for `opframe list` and `opframe show`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..core.backend import BACKEND_NAMES
from ..core.dtypes import DTYPES
from ..registry.op import Op

Row = tuple[str, ...]


def spell(dtypes: Iterable[np.dtype]) -> str:
    """Dtypes in one order, whichever they were declared in."""
    given = set(dtypes)
    return " ".join(name for name, dtype in DTYPES.items() if dtype in given)


def columns(rows: Sequence[Row], indent: str = "") -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def table(ops: Iterable[Op]) -> str:
    """A line for each op, or one for each of its backends where their dtypes differ."""
    rows = [("op", "backends", "dtypes")]
    for op in ops:
        backends: dict[str, list[str]] = {}
        for backend in BACKEND_NAMES:
            if kernels := op.kernels_of(backend):
                backends.setdefault(spell(kernels), []).append(backend)
        lines = [(op.name, " ".join(names), dtypes) for dtypes, names in backends.items()]
        rows += lines or [(op.name, "no kernels", "")]
    return columns(rows)


def signature(op: Op) -> str:
    defaults: dict[str, Any] = {spec.name: None for spec in op.inputs if spec.optional}
    for name, field in op.schema.model.model_fields.items():
        if not field.is_required():
            defaults[name] = field.get_default(call_default_factory=True)
    parameters = [f"{n}={defaults[n]!r}" if n in defaults else n for n in op.schema.names]
    return f"{op.name}({', '.join(parameters)}) -> {', '.join(op.output_names)}"


def declared(specs: Mapping[str, Any]) -> list[Row]:
    return [(name, traits(spec.model_dump(exclude_defaults=True))) for name, spec in specs.items()]


def kernel_rows(op: Op) -> Iterator[Row]:
    for backend in BACKEND_NAMES:
        kernels = op.kernels_of(backend)
        for origin in dict.fromkeys(kernel.origin for kernel in kernels.values()):
            yield backend, spell(d for d, k in kernels.items() if k.origin == origin), origin


def page(op: Op) -> str:
    entry = op.entry
    fields = op.model.model_fields if op.model else {}
    sections = {
        "inputs": declared(entry.inputs),
        "attributes": declared(entry.attrs) or [(n, str(field)) for n, field in fields.items()],
        "outputs": declared(entry.outputs),
        "kernels": list(kernel_rows(op)),
    }
    facts = {
        "dispatch": op.dispatch,
        "tags": ", ".join(entry.tags),
        "backward": entry.backward,
        "legacy name": entry.legacy,
        "declared in": op.origin,
    }
    parts = [f"{signature(op)}\n{entry.doc}".strip()]
    parts += [f"{title}:\n{columns(rows, '  ')}" for title, rows in sections.items() if rows]
    parts.append(columns([(f"{key}:", value) for key, value in facts.items() if value]))
    return "\n\n".join(parts)


def traits(declared: dict[str, object]) -> str:
    """What is declared of an input, attribute or output, its description last."""
    doc = declared.pop("doc", "")
    declared.pop("default", None)
    words = []
    for key, value in declared.items():
        if isinstance(value, tuple):
            words.append(spell(value))
        else:
            words.append(
                key if value is True else str(value) if key == "type" else f"{key} {value}"
            )
    return ". ".join(filter(None, (", ".join(words), str(doc))))

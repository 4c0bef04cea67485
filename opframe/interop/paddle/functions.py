"""An op as a plain Python function, with the signature and the docstring of its declaration."""

import inspect
from collections.abc import Callable
from typing import Any

from ...core.errors import OpTypeError
from ...registry.op import Op
from ..entry import run, without_absent

Parameter = inspect.Parameter
# Paddle's functions take torch's names for these too.
ALIASES = {"input": "x", "dim": "axis"}


def signature(op: Op) -> inspect.Signature:
    kind = Parameter.POSITIONAL_OR_KEYWORD
    parameters = {
        name: Parameter(name, kind, default=None if spec.optional else Parameter.empty)
        for name, spec in op.entry.inputs.items()
    }
    for name, (annotation, field) in op.schema.fields().items():
        required = field.is_required()
        default = Parameter.empty if required else field.get_default(call_default_factory=True)
        parameters[name] = Parameter(name, kind, default=default, annotation=annotation)
    by_position = op.entry.order or list(parameters)
    ordered = [parameters[name] for name in by_position]
    ordered += [
        parameter.replace(kind=Parameter.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        if name not in by_position
    ]
    extras = [
        Parameter("name", kind, default=None, annotation=str | None),
        Parameter("out", Parameter.KEYWORD_ONLY, default=None),
        *([] if op.inputs else [Parameter("place", Parameter.KEYWORD_ONLY, default="cpu")]),
    ]
    ordered += [extra for extra in extras if extra.name not in parameters]
    ordered.sort(key=lambda parameter: parameter.kind)
    # Unlike Python, a declaration may put a required argument after one with a default.
    return inspect.Signature(ordered, __validate_parameters__=False)


def docstring(op: Op) -> str:
    def line(name: str, kind: str, doc: str | None) -> str:
        return f"    {name} ({kind})" + (f": {doc}" if doc else "")

    def array(spec: Any) -> str:
        dtypes = ", ".join(map(str, getattr(spec, "dtypes", None) or ()))
        noun = "list of arrays" if spec.list else "array"
        return f"{'optional ' * spec.optional}{noun}{f' of {dtypes}' if dtypes else ''}"

    lines = [op.entry.doc or f"The op {op.name}.", "", "Args:"]
    lines += [line(name, array(spec), spec.doc) for name, spec in op.entry.inputs.items()]
    for name, (kind, field) in op.schema.fields().items():
        doc = op.entry.attrs[name].doc if name in op.entry.attrs else field.description
        lines.append(line(name, inspect.formatannotation(kind), doc))
    if "name" not in op.schema.names:
        lines.append(line("name", "str | None", "Accepted as Paddle accepts it, and ignored."))
    if "out" not in op.schema.names:
        lines.append(
            line("out", "optional", "An array to write the result to, or a tuple of them.")
        )
    lines += ["", "Returns:"]
    lines += [line(name, array(spec), spec.doc) for name, spec in op.entry.outputs.items()]
    return "\n".join(lines)


def as_function(op: Op) -> Callable[..., Any]:
    op_name, declared = op.name, signature(op)
    positional = tuple(
        name for name, p in declared.parameters.items() if p.kind is not Parameter.KEYWORD_ONLY
    )
    # This many leading arguments mean the same to `run`.
    pairs = list(zip(positional, op.schema.names, strict=False))
    shared = next((i for i, (ours, theirs) in enumerate(pairs) if ours != theirs), len(pairs))
    ignores_name = "name" not in op.schema.names
    names = op.schema.name_set
    aliases = tuple(pair for pair in ALIASES.items() if pair[0] not in names and pair[1] in names)
    other_defaults = tuple(
        (name, attr.default_with_aliases, positional.index(name) if name in positional else None)
        for name, attr in op.entry.attrs.items()
        if attr.default_with_aliases is not None
    )
    outputs = op.output_names
    drops_absent = not op.single_output and any(s.optional for s in op.entry.outputs.values())

    def function(*args: Any, **kwargs: Any) -> Any:
        for alias, name in aliases:
            if alias in kwargs:
                if name in kwargs:
                    raise OpTypeError(f"{op_name}: {name} was given twice, once as {alias}")
                kwargs[name] = kwargs.pop(alias)
                for attr, default, place in other_defaults:
                    if attr not in kwargs and (place is None or len(args) <= place):
                        kwargs[attr] = default
        if len(args) > shared:
            if len(args) > len(positional):
                takes = ", ".join(positional)
                raise OpTypeError(f"{op_name}: takes at most ({takes}), got {len(args)} arguments")
            for index in range(shared, len(args)):
                if positional[index] in kwargs:
                    raise OpTypeError(f"{op_name}: {positional[index]} was given twice")
                kwargs[positional[index]] = args[index]
            args = args[:shared]
        if ignores_name:
            kwargs.pop("name", None)
        result = run(op_name, *args, **kwargs)
        return without_absent(op_name, outputs, result) if drops_absent else result

    # Tracebacks and torch.compile's caches go by the code object, so each op has its own.
    function.__code__ = function.__code__.replace(co_name=op_name, co_qualname=op_name)
    function.__name__ = function.__qualname__ = op_name
    function.__module__, function.__doc__ = "opframe.ops", docstring(op)
    function.__signature__ = declared  # type: ignore[attr-defined]
    return function

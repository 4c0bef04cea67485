"""A call's one path: arrays in, schema, meta, kernel lookup, kernel, arrays out."""

from collections.abc import Sequence
from typing import Any

from ..core.errors import as_op_error, is_plain
from ..core.place import CPU, Place, as_place
from ..core.tensor import Tensor
from ..registry.arguments import Attributes, Redirect
from ..registry.lookup import LEGACY_PREFIX, find
from ..registry.op import Op
from ..registry.table import OPS
from . import in_place, replay
from .inputs import other_streams, readable_inputs, tracking_library, wrap_inputs
from .namespace import leaves
from .outputs import Destinations, as_rows, copy_into, deliver_all
from .plan import Plan, make_plan, split


def call(name: str | Op, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`opframe.run`. What a library's dispatcher calls gives the op itself.

    Then `tuple_if` is ignored, and the library's tracers and the like have had their turn.
    """
    op = (type(name) is str and OPS.get(name)) or find_for_call(name, args)
    try:
        for shortcut in op.shortcuts:
            if (result := shortcut(args, kwargs)) is not NotImplemented:
                return result
        general = op.shortcut_to_planning
        if general and (result := general(args, kwargs)) is not NotImplemented:
            return result
        place = CPU if op.inputs else as_place(kwargs.pop("place", CPU))
        arrays, attrs, out = op.schema.bind(args, kwargs)
        if op.tuple_if and attrs[op.tuple_if]:  # A shortcut would serve both kinds of caller.
            result = execute(op, arrays, attrs, out, place, None, name is op)
            return result if name is op else as_rows(result)
        return execute(op, arrays, attrs, out, place, (args, kwargs), name is op)
    except Redirect as redirect:
        return call(redirected(op, redirect), (), redirect.arguments)
    except Exception as error:
        if not is_plain(error):
            raise
        raise as_op_error(op.name, error) from error.__cause__


def execute(
    op: Op,
    arrays: Sequence[Any],
    attrs: Attributes,
    out: Any = None,
    place: Place = CPU,
    as_written: tuple[tuple[Any, ...], dict[str, Any]] | None = None,
    seen: bool = False,
) -> Any:
    """Run an op on bound arguments.

    `place` is for a call that has no array to take one from. `as_written` are the arguments before
    they were bound, from which a shortcut can be made. `seen` says that whatever watches the
    library's calls has had its turn.
    """
    inputs, outline, caller, plain = wrap_inputs(op, arrays)
    if not seen and (watcher := caller.watcher(op, arrays)):
        return watcher(op, arrays, attrs, out)
    if op.can_be_deterministic and caller.wants_determinism() and attrs["deterministic"] is False:
        attrs = op.schema.share([*{**attrs, "deterministic": True}.values()])
    key = outline, attrs, place, caller
    if not plain and (library := tracking_library(inputs)) is not None:
        if out is not None:
            raise ValueError(f"out= cannot {library.instead_of_out}")
        results = library.differentiate(op, arrays, attrs)  # It comes back here, untracked.
        replay.offer_shortcut(op, op.plans.get(key), as_written)
        return results

    plan = op.plans.get(key) or make_plan(op, inputs, key)
    if out is not None or not plain or plan.mixed:
        over_input = plain and not plan.mixed and inputs and out is arrays[0]
        if over_input and in_place.replayed(op, plan, inputs, as_written):
            return out
        return prepare_and_run(op, plan, inputs, out, plain)
    op.calls += 1
    if op.calls >= replay.period:
        replay.review_op(op, plan, as_written, key, run_plain)
    return run_plain(op, inputs, key, as_written, plan)


def run_plain(op: Op, inputs: list[Any], key: Any, as_written: Any, plan: Any = None) -> Any:
    """The last steps, for contiguous inputs of one library and no `out=`."""
    plan = plan or op.plans.get(key) or make_plan(op, inputs, key)
    plan.calls += 1
    if plan.calls >= replay.period:
        replay.review(op, plan, inputs, as_written)
    if plan.replay and (results := plan.replay(*replay.addresses(inputs))) is not NotImplemented:
        return results
    with plan.backend.context(plan) as ctx:
        return deliver_all(ctx, op, plan.kernel.call(ctx, *inputs, *plan.attrs.in_order))


def prepare_and_run(op: Op, plan: Plan, inputs: list[Any], out: Any, plain: bool) -> Any:
    """The last steps, for a call with `out=`, with strided inputs or with several streams."""
    destinations = None if out is None else Destinations(op, out, plan, inputs)
    outs = [*destinations.tensors.values()] if destinations else []
    streams = other_streams(op, plan, inputs, outs)
    with plan.backend.context(plan) as ctx:
        for stream in streams:
            ctx.join(stream)
        inputs = inputs if plain else readable_inputs(ctx, op, inputs)
        if destinations is None:
            return deliver_all(ctx, op, plan.kernel.call(ctx, *inputs, *plan.attrs.in_order))
        destinations.attach(ctx)
        return destinations.deliver(ctx, op, plan.kernel.call(ctx, *inputs, *plan.attrs.in_order))


def execute_into(op: Op, tensors: list[Any], attrs: Attributes, targets: list[Any]) -> Any:
    """Run an op on a compiler's own contiguous buffers, of which `targets` are the outputs'.

    Returns the key by which `replayed_into` knows calls like this one.
    """
    inputs, outline, caller, _ = wrap_inputs(op, tensors)
    key = outline, attrs, CPU, caller
    plan = op.plans.get(key) or make_plan(op, inputs, key)
    plan.calls += 1
    if plan.calls >= replay.period:
        replay.review(op, plan, inputs, None)
    if plan.replay:
        addresses = *replay.addresses(inputs), *(target.ptr for target in leaves(targets))
        if replayed_into(op, key, addresses):
            return key
    with plan.backend.context(plan) as ctx:
        ctx.targets = {i: target for i, target in enumerate(targets) if type(target) is Tensor}
        results = split(op, plan.kernel.call(ctx, *inputs, *attrs.in_order), "kernel")
        for name, result, target in zip(op.output_names, results, targets, strict=True):
            copy_into(ctx, name, result, target)
    return key


def replayed_into(op: Op, key: Any, addresses: Sequence[int]) -> bool:
    """`execute_into` from the inputs' and the outputs' addresses alone, if it has a replay."""
    plan = op.plans.get(key)
    return bool(plan and plan.replay and plan.replay(*addresses) is not NotImplemented)


def find_for_call(name: str | Op, args: tuple[Any, ...]) -> Op:
    """`find`, except that `run("sum", x)` is no silent `add_n` of one array."""
    if isinstance(name, Op):
        return name
    op = find(name)
    guessed = name != op.name and not name.startswith(LEGACY_PREFIX)
    takes_list = op.inputs and op.inputs[0].is_list
    if guessed and takes_list and args and not isinstance(args[0], (list, tuple)):
        message = f"{name!r} is this op's legacy name, and {op.inputs[0].name} must then be a list"
        raise as_op_error(op.name, TypeError(message))
    return op


def redirected(op: Op, redirect: Redirect) -> str:
    """The name of the op that takes the call over."""
    if redirect.attribute not in find(redirect.op_name).entry.inputs:
        message = f"{redirect.attribute} is an array, and {redirect.op_name} has no such input"
        raise as_op_error(op.name, TypeError(message)) from None
    return redirect.op_name

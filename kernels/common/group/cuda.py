"""Group positions by id on the GPU."""

from typing import NamedTuple

import opframe

from ..sort.cuda import IDS, Source, sort_into, word_for


class Grouped(NamedTuple):
    """`items` holds a (key, position) for each id. `spare` is as large, and free for any use."""

    items: opframe.Tensor
    spare: opframe.Tensor


def group_by_id(
    ctx: opframe.CUDAContext,
    ids: opframe.Tensor,
    groups: int,
    *,
    from_end: bool = False,
    verdict: int | None = None,
    largest: int = 0,
) -> Grouped:
    """Sort the flat positions of `ids` by id, and equal ids by position, as `Item<Word>`.

    With `from_end`, an id in [-groups, 0) stands for id + groups. Any other outside [0, groups)
    gets the key `groups`, and so comes last; `verdict` is then told the id and `groups`. The sort
    also settles it, early on. `Word` holds `largest` too.
    """
    n = ids.size
    items = ctx.empty((n, 2), word_for(max(n, groups, largest)))
    source = Source(IDS, ids, from_end and ids.dtype.kind == "i", groups, verdict)
    items, spare = sort_into(ctx, source, items, 1, n, range(groups.bit_length()))
    return Grouped(items, ctx.empty(items.shape, items.dtype) if spare is None else spare)

"""Reducing the rows that share an id, with the ids in any order.

    reduce_by_id(ctx, routes, values, out, pool, base=None, alpha=1)

fills `out` with each slot's reduction of `values`, and zeros where a slot has no rows. With a
`base`, it is that plus the sum of `alpha * values`. If `base` is `out`, only the slots that have
rows are touched. The bits depend neither on the run nor on the number of threads.
"""

import opframe

reduce_by_id = opframe.per_backend(__package__, "reduce_by_id")

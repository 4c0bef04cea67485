"""The gradient of a reduction by id: each row gets its slot's.

    spread_gradient(ctx, routes, out_grad, values_grad, pool, values, out, alpha=1, counts=None)

A sum's gradient is scaled by `alpha`, and a mean's divided by the slot's rows, whose `counts` may
be given. That of a maximum or a minimum goes to each element of `values` that equals `out`, which
the others do not need. A row with a bad id gets zeros.
"""

import opframe

spread_gradient = opframe.per_backend(__package__, "spread_gradient")

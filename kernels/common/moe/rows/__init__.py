"""Moving tokens' rows to their slots, and back."""

import opframe

gather = opframe.per_backend(__package__, "gather")
scatter = opframe.per_backend(__package__, "scatter")

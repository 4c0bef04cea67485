"""The stable sort of choices by expert that the routing ops share."""

import opframe

sort = opframe.per_backend(__package__, "sort")

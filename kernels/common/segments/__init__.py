"""Reducing runs of rows that have the same id."""

import opframe

reduce_segments = opframe.per_backend(__package__, "reduce_segments")

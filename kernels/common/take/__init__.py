"""Copying slices along an axis."""

import opframe

take = opframe.per_backend(__package__, "take")

"""The ways to reduce a segment. Compiled code knows each by its position."""

POOLS = ("SUM", "MEAN", "MAX", "MIN")
SUM, MEAN, MAX, MIN = range(len(POOLS))

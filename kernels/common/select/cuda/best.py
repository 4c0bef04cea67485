"""Where `top_k` puts its results: see best.cuh."""

import struct
from typing import NamedTuple

from opframe import Tensor

BEST = struct.Struct("PPqqqQ")


class Best(NamedTuple):
    out: Tensor
    indices: Tensor
    k: int
    inner: int
    flip: int

    def packed(self, first_row: int) -> bytes:
        return BEST.pack(self.out.ptr, self.indices.ptr, self.k, self.inner, first_row, self.flip)

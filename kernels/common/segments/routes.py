"""Which row of one array each row of another belongs to."""

from typing import NamedTuple

import opframe


class Routes(NamedTuple):
    """Row j of an (outer, length, width) array belongs to row ids[j] of an (outer, slots, width).

    `width` counts a complex number as two. An id outside the slots is skipped, and reported with
    the message `bad_id`, in which {0} is the id and {1} is `slots`.
    """

    ids: opframe.Tensor
    outer: int
    length: int
    slots: int
    width: int
    bad_id: str
    from_end: bool = False

    @property
    def wrap(self) -> int:
        """What is added to a negative id. Kernels read ids as int64, a huge uint64 too."""
        return self.slots if self.from_end and self.ids.dtype.kind == "i" else 0

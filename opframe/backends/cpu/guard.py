"""The context of calls inside `opframe.testing.guarded`."""

import numpy as np

from ...core.tensor import Tensor
from ...dispatch.guard import BAND, BAND_BYTES, OVERRUN, Guarded
from .context import CPUContext

OVERRUNS: list[str] = []


class GuardedCPUContext(Guarded, CPUContext):
    def fill(self, tensor: Tensor, byte: int) -> None:
        tensor.data.reshape(-1).view(np.uint8).fill(byte)

    def inspect(self, whole: Tensor, tensor: Tensor) -> None:
        for start in (0, BAND_BYTES + tensor.nbytes):
            changed = np.flatnonzero(whole.data[start : start + BAND_BYTES] != BAND)
            if changed.size:
                where = start + changed[0] - BAND_BYTES
                OVERRUNS.append(f"{self.plan.name}: {OVERRUN.format(where, tensor.nbytes)}")

    @staticmethod
    def take_overruns() -> list[str]:
        found, OVERRUNS[:] = OVERRUNS[:], []
        return found

"""The context of calls inside `opframe.testing.guarded`."""

from ...core.tensor import Tensor
from ...dispatch.guard import BAND, BAND_BYTES, OVERRUN, Guarded
from . import pinned
from .context import CUDAContext
from .device import DEVICES
from .kernel import CudaKernel

INSPECT = CudaKernel("bands.cu", "inspect_bands")
INSPECT_THREADS = 256
# By op name.
VERDICTS: dict[str, pinned.Verdict] = {}


class GuardedCUDAContext(Guarded, CUDAContext):
    def fill(self, tensor: Tensor, byte: int) -> None:
        self.launcher.fill(tensor.ptr, byte, tensor.nbytes, self.stream)

    def inspect(self, whole: Tensor, tensor: Tensor) -> None:
        name = self.plan.name
        if name not in VERDICTS:
            VERDICTS.setdefault(name, pinned.acquire_verdict((name, OVERRUN)))
        arguments = whole.ptr + BAND_BYTES, tensor.nbytes, BAND_BYTES, BAND, VERDICTS[name].ptr
        self.launch(INSPECT, 1, INSPECT_THREADS, *arguments)

    @staticmethod
    def take_overruns() -> list[str]:
        for device in list(DEVICES.values()) if VERDICTS else ():
            device.synchronize()  # A sync, to read the verdicts.
        return [str(error) for verdict in list(VERDICTS.values()) if (error := verdict.take())]

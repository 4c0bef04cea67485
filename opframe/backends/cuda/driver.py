"""The calls that opframe makes to the CUDA driver, through cuda-bindings.

Those that every op makes are in `launcher.py`. Handles are plain ints.
"""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...core.errors import BackendError, OpMemoryError
from ...core.first_use import imported

INSTALL = "pip install '.[cuda12]' in opframe's folder, or '.[cuda13]' for CUDA 13"
OUT_OF_MEMORY = 2
# The handles that mean a default stream of whichever context is current. Two are the same stream.
DEFAULT_STREAMS, LEGACY_STREAMS = frozenset((0, 1, 2)), frozenset((0, 1))
FIRST_WITH_GREEN_CONTEXTS = 12040


@functools.cache
def api() -> Any:
    """The bindings, with the driver initialised."""
    bindings = imported("cuda.bindings.driver")
    (status,) = bindings.cuInit(0)
    if status:
        raise failure("cuInit", status)
    return bindings


def failure(what: str, status: int) -> Exception:
    bindings = imported("cuda.bindings.driver")
    text = bindings.cuGetErrorString(bindings.CUresult(status))[1] or b"unknown"
    kind = OpMemoryError if status == OUT_OF_MEMORY else BackendError
    return kind(f"{what} failed with CUDA error {int(status)}: {text.decode()}")


def call(name: str, *arguments: Any) -> Any:
    """Call a function of the driver's. Returns its answer, or a list of them."""
    status, *answers = getattr(api(), name)(*arguments)
    if status:
        raise failure(name, status)
    return answers[0] if len(answers) == 1 else answers


def device_attribute(index: int, name: str) -> int:
    attribute = getattr(api().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
    return call("cuDeviceGetAttribute", attribute, index)


def device_of(address: int) -> int:
    attribute = api().CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return int(call("cuPointerGetAttribute", attribute, address))


def current_context() -> int:
    return int(call("cuCtxGetCurrent"))


def set_context(context: int) -> None:
    call("cuCtxSetCurrent", context)


@contextlib.contextmanager
def current(context: int) -> Iterator[None]:
    previous = current_context()
    set_context(context)
    try:
        yield
    finally:
        set_context(previous)


class Stream(NamedTuple):
    """A stream with its context, without which a default stream's handle says nothing."""

    handle: int
    context: int

    @classmethod
    def find(cls, handle: int, default_context: int) -> "Stream":
        if handle in DEFAULT_STREAMS:
            return cls(0 if handle in LEGACY_STREAMS else handle, default_context)
        with current(default_context):
            return cls(handle, int(call("cuStreamGetCtx", handle)))

    def capture(self) -> int | None:
        """The id of the graph capture that it is in, if any."""
        if not self.handle:
            return None
        with current(self.context):
            if not call("cuStreamIsCapturing", self.handle):
                return None
            return int(call("cuStreamGetCaptureInfo", self.handle)[1])

    def wait_for(self, other: "Stream") -> None:
        """Hold this stream until what is now queued on `other` is done. The host does not wait."""
        with current(other.context):
            event = call("cuEventCreate", api().CUevent_flags.CU_EVENT_DISABLE_TIMING)
            try:
                call("cuEventRecord", event, other.handle)
                set_context(self.context)
                call("cuStreamWaitEvent", self.handle, event, 0)
            finally:
                call("cuEventDestroy", event)

    def green_multiprocessors(self) -> int | None:
        """How many multiprocessors its context has, if that is a green context."""
        if call("cuDriverGetVersion") < FIRST_WITH_GREEN_CONTEXTS:
            return None
        with current(self.context):
            green = call("cuStreamGetGreenCtx", self.handle)
        if not int(green):
            return None
        kind = api().CUdevResourceType.CU_DEV_RESOURCE_TYPE_SM
        return call("cuGreenCtxGetDevResource", green, kind).sm.smCount


@contextlib.contextmanager
def allowed_during_capture() -> Iterator[None]:
    """Permit one-off set-up calls, which would otherwise spoil a graph that is being captured."""
    relaxed = api().CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
    previous = call("cuThreadExchangeStreamCaptureMode", relaxed)
    try:
        yield
    finally:
        call("cuThreadExchangeStreamCaptureMode", previous)


def allocate_pinned(nbytes: int) -> int:
    """Host memory that every GPU can write at the same address. It is never freed."""
    flags = api().CU_MEMHOSTALLOC_PORTABLE | api().CU_MEMHOSTALLOC_DEVICEMAP
    with allowed_during_capture():
        return int(call("cuMemHostAlloc", nbytes, flags))


def load_function(image: bytes, name: str, shared_limit: int) -> tuple[int, int]:
    """Load a kernel into the current context, allowing it `shared_limit` bytes of shared memory.

    Returns its handle, and how many of those bytes it declares statically.
    """
    attributes = api().CUfunction_attribute
    static_bytes = attributes.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES
    dynamic_bytes = attributes.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    with allowed_during_capture():
        function = call("cuModuleGetFunction", call("cuModuleLoadData", image), name.encode())
        static = call("cuFuncGetAttribute", static_bytes, function)
        call("cuFuncSetAttribute", function, dynamic_bytes, shared_limit - static)
    return int(function), static


def largest_cluster(function: int, shared: int, stream: Stream) -> int:
    """The most blocks that a cluster can have on a stream, each with this much shared memory."""
    config = api().CUlaunchConfig()
    config.gridDimX = 16  # A multiple of every size of cluster.
    config.gridDimY = config.gridDimZ = config.blockDimX = config.blockDimY = config.blockDimZ = 1
    config.sharedMemBytes, config.hStream = shared, stream.handle
    with current(stream.context), allowed_during_capture():
        return call("cuOccupancyMaxPotentialClusterSize", function, config)

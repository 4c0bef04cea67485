"""The driver calls that every op makes.

They go through ctypes with arguments packed ahead, because a small op costs little more than its
launch and the general bindings add microseconds to each one.
"""

import ctypes
import functools
import struct
import sys
import threading
from ctypes import byref, c_int, c_size_t, c_void_p

from . import driver

LIBRARY_NAME = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
NOT_READY = 600

# A launch buffer: CUlaunchConfig (grid, block, shared bytes, stream, no attributes), then the size
# of the parameters, then the parameters.
HEADER = "@7IP16xN"
HEADER_BYTES = 64
DIMENSIONS = struct.Struct("@6I")
BUFFER_BYTES = HEADER_BYTES + 4096


class Launcher:
    """One thread's ready-made arguments."""

    def __init__(self) -> None:
        self._api = api = ctypes.CDLL(LIBRARY_NAME)
        api.cuMemsetD8Async.argtypes = c_void_p, ctypes.c_ubyte, c_size_t, c_void_p
        # These return at once, so they need not let go of the GIL.
        quick = ctypes.PyDLL(LIBRARY_NAME)
        self._current_context, self._stream_context = quick.cuCtxGetCurrent, quick.cuStreamGetCtx
        context, self._capture = (ctypes.c_uint64 * 1)(), (c_int * 1)()
        self._context, self._to_context = memoryview(context).cast("B").cast("Q"), byref(context)
        # It takes `config`, a function, None and `extra`.
        self.launch = api.cuLaunchKernelEx
        self.buffer = ctypes.create_string_buffer(BUFFER_BYTES)
        self.config = byref(self.buffer)
        parameters = ctypes.addressof(self.buffer) + HEADER_BYTES
        # CU_LAUNCH_PARAM_BUFFER_POINTER and CU_LAUNCH_PARAM_BUFFER_SIZE, each with its address.
        extra = (c_void_p * 5)(1, parameters, 2, parameters - ctypes.sizeof(c_size_t), 0)
        self.extra = byref(extra)

    def runs_in(self, context: int, stream: int) -> bool:
        """Whether a context is both the current one and the stream's."""
        found = self._context
        self._current_context(self._to_context)
        if stream and found[0] == context:
            self._stream_context(c_void_p(stream), self._to_context)
        return found[0] == context

    def is_capturing(self, stream: int) -> bool:
        if stream in driver.LEGACY_STREAMS:
            return False
        if status := self._api.cuStreamIsCapturing(c_void_p(stream), self._capture):
            raise driver.failure("cuStreamIsCapturing", status)
        return self._capture[0] != 0

    def is_busy(self, stream: int) -> bool:
        return self._api.cuStreamQuery(c_void_p(stream) if stream else None) == NOT_READY

    def synchronize(self, stream: int) -> None:
        if status := self._api.cuStreamSynchronize(c_void_p(stream) if stream else None):
            raise driver.failure("cuStreamSynchronize", status)

    def fill(self, address: int, byte: int, nbytes: int, stream: int) -> None:
        if status := self._api.cuMemsetD8Async(address, byte, nbytes, stream):
            raise driver.failure("cuMemsetD8Async", status)


class ThreadState(threading.local):
    @functools.cached_property
    def launcher(self) -> Launcher:
        return Launcher()


THREAD = ThreadState()

"""DLPack capsules, read and written in place: NumPy's own carry neither bfloat16 nor GPU memory."""

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple

import numpy as np

from .dtypes import DTYPES, bits_of
from .memory import host_view
from .place import CPU, CPUPlace, CUDAPlace, Place

# Values of DLDeviceType.
HOST, CUDA, CUDA_PINNED, CUDA_MANAGED = 1, 2, 3, 13
VERSION = (1, 0)
DEVICE_TYPES: dict[type, int] = {CPUPlace: HOST, CUDAPlace: CUDA}
# What is written to a copy would be lost, so it counts as read-only.
READ_ONLY_FLAG, IS_COPIED_FLAG = 1, 2
# The protocol's names for CUDA's default stream, and for "do not order anything".
DEFAULT_STREAM, NO_STREAM = 1, -1

# DLDataTypeCode, for each of NumPy's kinds and for each dtype that NumPy lacks.
KIND_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
EXTENSION_CODES = {"bfloat16": 4, "float8_e4m3fn": 10, "float8_e5m2": 12}
CODES = {d: EXTENSION_CODES.get(name) or KIND_CODES[d.kind] for name, d in DTYPES.items()}
DTYPE_OF = {(code, 8 * dtype.itemsize, 1): dtype for dtype, code in CODES.items()}

is_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
capsule_address = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class DLManagedTensorVersioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", DLTensor),
    )


class Contents(NamedTuple):
    """Where an array lies. `strides` are in bytes, and may be None if it is contiguous."""

    place: Place
    shape: tuple[int, ...]
    dtype: np.dtype
    ptr: int
    strides: tuple[int, ...] | None
    read_only: bool


def open_capsule(capsule: Any) -> tuple[DLTensor, int]:
    """The struct inside a capsule, and its flags."""
    if is_capsule(capsule, b"dltensor"):
        return DLTensor.from_address(capsule_address(capsule, b"dltensor")), 0
    if not is_capsule(capsule, b"dltensor_versioned"):
        raise TypeError(f"must give an unused DLPack capsule, got {capsule!r}")
    managed = DLManagedTensorVersioned.from_address(capsule_address(capsule, b"dltensor_versioned"))
    if managed.major != VERSION[0]:
        raise TypeError(f"uses DLPack {managed.major}; opframe reads DLPack {VERSION[0]}")
    return managed.tensor, managed.flags


def place_of(device_type: int, index: int) -> Place:
    if device_type in (HOST, CUDA_PINNED):
        return CPU
    if device_type in (CUDA, CUDA_MANAGED):
        return CUDAPlace(index)
    raise TypeError(f"is on DLPack device type {int(device_type)}; opframe runs on cpu and cuda")


def device_of(place: Place) -> tuple[int, int]:
    return DEVICE_TYPES[type(place)], place.index


def request(array: Any, stream: int | None) -> Any:
    """An array's capsule, with its producer's work ordered before `stream` if that is given.

    We leave it unconsumed, so the memory is held for just as long as the capsule is.
    """
    options = {} if stream is None else {"stream": stream or DEFAULT_STREAM}
    try:
        try:
            return array.__dlpack__(max_version=VERSION, **options)
        except TypeError:  # The producer is older than DLPack 1.
            return array.__dlpack__(**options)
    except (BufferError, RuntimeError) as error:
        raise TypeError(f"cannot be shared by DLPack: {error}") from None


def read(capsule: Any) -> Contents:
    struct, flags = open_capsule(capsule)
    dtype = DTYPE_OF.get((struct.code, struct.bits, struct.lanes))
    if dtype is None:
        raise TypeError(
            f"has a dtype of {struct.bits} bits with DLPack code {struct.code}; "
            f"opframe knows {', '.join(DTYPES)}"
        )
    steps = struct.strides[: struct.ndim] if struct.strides else None
    return Contents(
        place_of(struct.device_type, struct.device_id),
        tuple(struct.shape[: struct.ndim]) if struct.ndim else (),
        dtype,
        (struct.data or 0) + struct.byte_offset,
        None if steps is None else tuple(step * dtype.itemsize for step in steps),
        bool(flags & (READ_ONLY_FLAG | IS_COPIED_FLAG)),
    )


def export(tensor: Any, max_version: tuple[int, int] | None) -> Any:
    """NumPy's capsule for the tensor's addresses, corrected to the true dtype and device."""
    bits = host_view(tensor).view(bits_of(tensor.dtype))
    capsule = bits.__dlpack__(max_version=max_version)
    struct, _ = open_capsule(capsule)
    struct.code = CODES[tensor.dtype]
    struct.device_type, struct.device_id = device_of(tensor.place)
    if struct.device_type != HOST and not tensor.size:
        struct.data = None
    return capsule

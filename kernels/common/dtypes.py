"""The sets of dtypes that several ops take."""

IDS = ("int32", "int64")
FLOATS = ("float16", "bfloat16", "float32", "float64")
INEXACT = (*FLOATS, "complex64", "complex128")
REALS = FLOATS + IDS
INTEGERS = (*IDS, "int8", "int16", "uint8", "uint16", "uint32", "uint64")
# What has a bin of its own.
COUNTABLE = (*INTEGERS, "bool")
# What an op takes if it compares or counts, if it adds, and if it only moves elements.
ORDERED = (*FLOATS, *INTEGERS, "bool")
SUMMABLE = (*ORDERED, "complex64", "complex128")
MOVABLE = (*SUMMABLE, "float8_e4m3fn", "float8_e5m2")
# A complex number is two of these.
PARTS = {"complex64": "float32", "complex128": "float64"}

INT32_MAX = 2**31 - 1

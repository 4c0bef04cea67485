"""float16 and bfloat16 in Numba kernels, so that one loop serves every dtype.

`view`, `load`, `store` and `accumulator` are for loops. The others emit LLVM code, for intrinsics.
"""

from .backends.cpu.half import accumulator, address, kind, load, narrow, store, view, widen

__all__ = ["accumulator", "address", "kind", "load", "narrow", "store", "view", "widen"]

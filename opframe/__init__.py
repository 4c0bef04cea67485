"""opframe: fast and exact kernels for Paddle's ops, on the arrays you already have."""

import os
import sys
from typing import TYPE_CHECKING, Any

from .core import VERSION, convert, errors, place, results
from .core.convert import to_tensor
from .core.errors import BackendError, CompileError, DataError, OpError
from .core.first_use import imported
from .core.place import CPUPlace, CUDAPlace, Place
from .core.tensor import Tensor, TensorList, TensorMeta
from .dispatch.context import DeviceContext
from .dispatch.deferred_errors import deferred_checks, synchronize
from .interop.entry import run
from .registry.folder import per_backend
from .registry.lookup import list_kernels, list_ops, register_kernel
from .registry.stand_ins import StandIn

if TYPE_CHECKING:
    from . import half, ops
    from .backends.cpu.context import CPUContext
    from .backends.cpu.jit import jit
    from .backends.cuda.context import CUDAContext
    from .backends.cuda.kernel import CudaKernel
    from .paddle_ops.load import load_paddle_ops
    from .registry.loader import define_op, load_ops

__all__ = [
    "BackendError",
    "CPUContext",
    "CPUPlace",
    "CUDAContext",
    "CUDAPlace",
    "CompileError",
    "CudaKernel",
    "DataError",
    "DeviceContext",
    "OpError",
    "Place",
    "StandIn",
    "Tensor",
    "TensorList",
    "TensorMeta",
    "deferred_checks",
    "define_op",
    "half",
    "jit",
    "list_kernels",
    "list_ops",
    "load_ops",
    "load_paddle_ops",
    "ops",
    "per_backend",
    "register_kernel",
    "run",
    "synchronize",
    "to_tensor",
]
__version__ = VERSION

# Imported on first use, so that `import opframe` loads no compiler and no pydantic.
_LAZY = {
    "CPUContext": "backends.cpu.context",
    "CUDAContext": "backends.cuda.context",
    "CudaKernel": "backends.cuda.kernel",
    "define_op": "registry.loader",
    "jit": "backends.cpu.jit",
    "load_ops": "registry.loader",
    "load_paddle_ops": "paddle_ops.load",
}

# Pickles name these modules' members as `opframe.convert.to_tensor` and so on, in every release.
for _module in (convert, errors, place, results):
    _stored_as = _module.__name__.replace(".core.", ".")
    sys.modules[_stored_as] = _module
    for _member in vars(_module).values():
        if callable(_member) and getattr(_member, "__module__", None) == _module.__name__:
            _member.__module__ = _stored_as
# They name these two by the package alone, and those of 0.1 by a module of it.
TensorMeta.__module__ = run.__module__ = __name__
sys.modules["opframe.tensor"] = sys.modules["opframe.executor"] = sys.modules[__name__]

# In a checkout `kernels/` lies beside this package, and this makes it `opframe.kernels`.
if not os.path.isfile(os.path.join(__path__[0], "registry.yaml")):
    __path__.append(os.path.dirname(__path__[0]))


def __getattr__(name: str) -> Any:
    if name in ("half", "ops"):
        return imported(f"opframe.{name}")
    if name not in _LAZY:
        raise AttributeError(f"module 'opframe' has no attribute {name!r}")
    value = globals()[name] = getattr(imported(f"opframe.{_LAZY[name]}"), name)
    return value

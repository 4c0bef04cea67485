import opframe

from ..add_n.meta import DTYPES
from .share import add_n_grad

opframe.register_kernel("add_n_grad", backend="cpu", dtypes=DTYPES, strided=True)(add_n_grad)

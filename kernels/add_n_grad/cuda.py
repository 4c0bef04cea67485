import opframe

from .share import DTYPES, add_n_grad

opframe.register_kernel("add_n_grad", backend="cuda", dtypes=DTYPES, strided=True)(add_n_grad)

"""The CPU kernel of repeat_interleave_with_tensor_index_grad."""

import opframe

from ..repeat_interleave_with_tensor_index.cpu import STEPS

DTYPES = ["float16", "bfloat16", "float32", "float64"]
opframe.register_kernel("repeat_interleave_with_tensor_index_grad", "cpu", DTYPES)(STEPS.gradient)

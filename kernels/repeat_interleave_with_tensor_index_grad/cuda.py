"""The CUDA kernel of repeat_interleave_with_tensor_index_grad."""

import opframe

from ..common.dtypes import FLOATS
from ..repeat_interleave_with_tensor_index.cuda import STEPS

opframe.register_kernel("repeat_interleave_with_tensor_index_grad", "cuda", FLOATS, replay=True)(
    STEPS.gradient
)

"""Valid calls of repeat_interleave_with_tensor_index_grad, for `opframe check`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..repeat_interleave_grad.samples import with_gradients
from ..repeat_interleave_with_tensor_index.samples import repeat_interleave_with_tensor_index


def repeat_interleave_with_tensor_index_grad(
    dtype: np.dtype, rng: np.random.Generator
) -> Iterator[dict[str, Any]]:
    return with_gradients(repeat_interleave_with_tensor_index(dtype, rng), rng)

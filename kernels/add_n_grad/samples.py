from collections.abc import Iterator
from typing import Any

import numpy as np

from ..add_n import reference, samples


def add_n_grad(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for forward in samples.add_n(dtype, rng):
        yield forward | {"out_grad": reference.add_n(**forward)}

"""Seeded inputs, made where they are used: NumPy arrays on the CPU, torch tensors on the GPU."""

from collections.abc import Callable, Iterator
from typing import Any

import ml_dtypes
import numpy as np

from opframe.core.dtypes import EXTENSIONS

Shape = int | tuple[int, ...]

# The length of a large input.
LARGE = {"cuda": 2**26, "cpu": 2**23}


class Data:
    """Makes NumPy arrays. `xp` is the array module, for what NumPy and torch spell alike."""

    xp: Any = np

    def __init__(self, large: int) -> None:
        self.N = large
        self.M = large // 4
        self.rng = np.random.default_rng(0)

    def integers(self, shape: Shape, high: int, dtype: str = "int64", low: int = 0) -> Any:
        return self.rng.integers(low, high, shape, dtype=np.dtype(dtype))

    def uniform(self, shape: Shape, dtype: str = "float32") -> Any:
        return self.cast(self.rng.random(shape), dtype)

    def normal(self, shape: Shape, dtype: str = "float32") -> Any:
        return self.cast(self.rng.standard_normal(shape, np.float32), dtype)

    def scaled(self, count: int) -> int:
        """A count that is given for the GPU, in proportion to the size of a large input here."""
        return max(1, count * self.N // LARGE["cuda"])

    def arange(self, n: int) -> Any:
        return np.arange(n)

    def permutation(self, n: int) -> Any:
        return self.rng.permutation(n)

    def repeat(self, x: Any, counts: Any) -> Any:
        return np.repeat(x, counts)

    def contiguous(self, x: Any) -> Any:
        return np.ascontiguousarray(x)

    def array(self, values: np.ndarray) -> Any:
        """A small array made on the host, as an input."""
        return values

    def cast(self, x: Any, dtype: str) -> Any:
        return x.astype(dtype, copy=False)

    def sort(self, x: Any) -> Any:
        return np.sort(x)

    def unaligned(self, x: Any) -> Any:
        """The same values, one element into their allocation."""
        flat = x.reshape(-1)
        return self.xp.concatenate([flat[:1], flat])[1:].reshape(x.shape)


class TorchData(Data):
    """Makes torch tensors on a device."""

    def __init__(self, large: int, device: str) -> None:
        import torch

        super().__init__(large)
        self.xp = torch
        self.device = device
        self.source = {"device": device, "generator": torch.Generator(device).manual_seed(0)}

    def integers(self, shape: Shape, high: int, dtype: str = "int64", low: int = 0) -> Any:
        size = (shape,) if isinstance(shape, int) else shape
        return self.xp.randint(low, high, size, dtype=getattr(self.xp, dtype), **self.source)

    def uniform(self, shape: Shape, dtype: str = "float32") -> Any:
        return self.xp.rand(shape, dtype=getattr(self.xp, dtype), **self.source)

    def normal(self, shape: Shape, dtype: str = "float32") -> Any:
        return self.xp.randn(shape, dtype=getattr(self.xp, dtype), **self.source)

    def arange(self, n: int) -> Any:
        return self.xp.arange(n, device=self.device)

    def permutation(self, n: int) -> Any:
        return self.xp.randperm(n, **self.source)

    def repeat(self, x: Any, counts: Any) -> Any:
        return x.repeat_interleave(counts)

    def contiguous(self, x: Any) -> Any:
        return x.contiguous()

    def array(self, values: np.ndarray) -> Any:
        return to_torch(values).to(self.device)

    def cast(self, x: Any, dtype: str) -> Any:
        return x.to(getattr(self.xp, dtype))

    def sort(self, x: Any) -> Any:
        return x.sort().values


def make_data(backend: str, large: int) -> Data:
    return Data(large) if backend == "cpu" else TorchData(large, backend)


def arrays_in(value: Any) -> Iterator[Any]:
    """The arrays among arguments or results, those in lists too."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from arrays_in(item)
    elif hasattr(value, "shape"):
        yield value


def map_arrays(convert: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [map_arrays(convert, item) for item in value]
    return convert(value) if hasattr(value, "shape") else value


def count_bytes(value: Any) -> int:
    return sum(array.nbytes for array in arrays_in(value))


def to_torch(x: Any) -> Any:
    import torch

    if isinstance(x, torch.Tensor):
        return x
    if not isinstance(x, np.ndarray):  # JAX
        return torch.from_dlpack(x)
    if x.dtype in EXTENSIONS:
        return torch.from_numpy(x.view(f"i{x.itemsize}")).view(getattr(torch, x.dtype.name))
    return torch.from_numpy(x)


def to_numpy(x: Any) -> np.ndarray:
    if hasattr(x, "get"):  # CuPy
        return x.get()
    if not hasattr(x, "detach"):
        return np.asarray(x)
    import torch

    x = x.detach().cpu()
    if x.dtype == torch.bfloat16:
        return x.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return x.numpy()

"""What every built-in op is held to, on its own samples."""

import itertools

import numpy as np
import pytest

import opframe
from opframe.registry import lookup
from opframe.testing import check_op
from opframe.tools.check.compare import compare, leaves, tolerance_for
from opframe.tools.check.samples import draw_samples, generator, repeat_first_row
from tests.support import assert_same

every_op = pytest.mark.parametrize("name", opframe.list_ops())

REPEATS = 100
# A broadcast first input would contradict these ops' other inputs.
NOT_BROADCAST = {"assign_pos"}


def samples_of(name, backend):
    """An op's samples in one dtype, float32 where it has that."""
    op = lookup.find(name)
    dtype = max(op.kernels_of(backend), key=lambda dtype: (dtype == "float32", str(dtype)))
    return draw_samples(op, dtype, generator(op, dtype, seed=1))


@every_op
@pytest.mark.filterwarnings("error:.*SKIPPED")
def test_passes_check_bit_for_bit(backend, name):
    check_op(name, backends=[backend.name], tolerance=0)


@every_op
def test_takes_integers_with_zero_strides_beside_other_layouts(backend, name):
    for call in samples_of(name, backend.name):
        if name not in NOT_BROADCAST:
            _, first = next(leaves(call.inputs))
            call = call.map(lambda x, first=first: repeat_first_row(x) if x is first else x)
        results = call.run(backend.name, ["broadcast", "reversed", "one byte off alignment"])
        compare(results, call.reference(), tolerance_for(call.op, call.dtype(), 0), poison=0)


@every_op
def test_takes_read_only_memory_mapped_inputs(name, tmp_path):
    files = (tmp_path / f"{number}.bin" for number in itertools.count())

    def mapped(array):
        file = next(files)
        file.write_bytes(b"header.." + array.tobytes() + b".")
        return np.memmap(file, array.dtype, "r", offset=8, shape=array.shape)

    for call in samples_of(name, "cpu"):
        results = opframe.run(name, **call.map(mapped).inputs, **call.attrs)
        assert_same(results, opframe.run(name, **call.inputs, **call.attrs))


def can_repeat(name):
    entry = lookup.find(name).entry
    return "nondeterministic" not in entry.tags or "deterministic" in entry.attrs


@pytest.mark.parametrize("name", list(filter(can_repeat, opframe.list_ops())))
def test_gives_the_same_bits_every_time(backend, name):
    calls = [c for c in samples_of(name, backend.name) if c.attrs.get("deterministic", True)]
    rng = np.random.default_rng(0)

    def rough(array):
        """Samples may add up exactly in any order, which would hide a race. These do not."""
        if array.dtype.kind in "biu":
            return array
        return np.asarray(array * rng.lognormal(0, 2, array.shape).clip(max=30)).astype(array.dtype)

    def bits(value):
        if isinstance(value, (tuple, list)):
            return tuple(map(bits, value))
        return None if value is None else value.numpy().tobytes()

    call = max(calls, key=lambda call: sum(x.size for _, x in leaves(call.inputs)))
    inputs = call.map(rough).map(backend.tensor).inputs
    results = [opframe.run(name, **inputs, **call.attrs) for _ in range(REPEATS)]
    assert len(set(map(bits, results))) == 1
